//! What the page says, and how the listener serves it.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_counters::{CounterRegistry, CounterSpec};
use tracewright_prometheus::ScrapePage;
use tracewright_stats_export::{Aggregator, StatsExporter};

fn page() -> (ScrapePage, CounterRegistry, Arc<Aggregator>) {
    let (counters, statistics) = (CounterRegistry::new(), Arc::new(Aggregator::with_max_keys(40)));
    (ScrapePage::new().counters(&counters).statistics(statistics.clone()), counters, statistics)
}

fn series(page: &ScrapePage) -> Vec<String> {
    page.render()
        .split_terminator('\n')
        .filter(|line| !line.starts_with('#') && !line.starts_with("tracewright_"))
        .map(Into::into)
        .collect()
}

#[test]
fn a_lowered_statistic_gains_a_gauge_and_its_counter_does_not_fall() {
    let (page, _, statistics) = page();
    statistics.increment_counter("devices", 3);
    statistics.set_counter("memory.total", 8);
    assert_eq!(series(&page), ["devices_total 3", r#"memory_total_value{key="memory.total"} 8"#]);
    statistics.increment_counter("devices", -5);
    assert_eq!(series(&page)[..2], ["devices -2", "devices_total 3"]);
}

#[test]
fn registry_counters_have_their_multiplier_and_cores_and_never_fall() {
    let (page, counters, _) = page();
    counters.register_category("Npu").unwrap();
    let busy = counters.register_counter(CounterSpec::delta("Npu", "Busy", "a\nb").cores(2).units("cycles")).unwrap();
    counters.register_counter(CounterSpec::absolute("Npu", "Depth", "d").multiplier(0.5)).unwrap().subtract(3);
    counters.declare_counter(CounterSpec::delta("Npu", "Elsewhere", "d")).unwrap();
    busy.add(10);
    assert!(page.render().contains("# HELP npu_busy_total a\\nb (cycles)\n"));
    busy.subtract(4);
    page.render();
    busy.add(1);
    assert_eq!(
        series(&page),
        [
            r#"npu_busy{category="Npu",counter="Busy",core="0"} 7"#,
            r#"npu_busy_total{category="Npu",counter="Busy",core="0"} 11"#,
            r#"npu_busy_total{category="Npu",counter="Busy",core="1"} 0"#,
            r#"npu_depth{category="Npu",counter="Depth"} -1.5"#,
        ]
    );
}

#[test]
fn keys_that_clean_up_alike_stay_apart_and_stay_text() {
    let (page, _, statistics) = page();
    for (key, amount) in ["a_b", "a.b", "a\"\n\\b", "a_b_total"].into_iter().zip(1..) {
        statistics.increment_counter(key, amount);
    }
    let expected = [r#"{key="a\"\n\\b"} 3"#, r#"{key="a.b"} 2"#, " 1", r#"{key="a_b_total"} 4"#];
    assert_eq!(series(&page), expected.map(|rest| format!("a_b_total{rest}")));
}

#[test]
fn a_histograms_bounds_are_fixed_and_losses_show() {
    let (page, _, statistics) = page();
    [-1.0, 1.0, 1.1, 9e15, f64::NAN].into_iter().for_each(|value| statistics.add_time_series_value("t", value));
    assert_eq!(series(&page).len(), 65 + 3);
    let page = page.histogram_range(1.0..=1.5);
    let buckets =
        [r#""1"} 2"#, r#""1.25"} 3"#, r#""1.5"} 3"#, r#""+Inf"} 4"#].map(|rest| format!("t_bucket{{le={rest}"));
    assert_eq!(series(&page)[..4], buckets);

    (0..41).for_each(|key| statistics.set_counter(&key.to_string(), 0));
    assert!(
        page.render().contains("{reason=\"key\"} 2\ntracewright_statistics_dropped_total{reason=\"not_finite\"} 1\n")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_series_is_valid_and_there_once(
        calls in prop::collection::hash_set(("(a|A|_|[.]|1|é|\n|_total|_count|_value|unnamed){0,3}", 0..3), 0..40)
    ) {
        let (page, _, statistics) = page();
        for (key, kind) in &calls {
            match kind {
                0 => statistics.increment_counter(key, 1),
                1 => statistics.set_counter(key, 1),
                _ => statistics.add_time_series_value(key, 1.0),
            }
        }
        let lines = series(&page.histogram_range(0.0..=0.0));
        // An empty label is the same as none.
        let names: HashSet<_> = lines.iter().map(|line| line.rsplit_once(' ').unwrap().0.replace("{key=\"\"}", "")).collect();
        prop_assert_eq!(names.len(), calls.iter().map(|(_, kind)| if *kind == 2 { 3 } else { 1 }).sum::<usize>());
        for name in names.iter().map(|name| name.split('{').next().unwrap()) {
            prop_assert!(name.starts_with(|first: char| !first.is_ascii_digit()));
            prop_assert!(name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')));
        }
    }
}

fn ask(address: SocketAddr, pieces: &[&str]) -> String {
    let (mut client, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    pieces.iter().for_each(|piece| client.write_all(piece.as_bytes()).unwrap());
    client.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn the_listener_answers_on_loopback_past_a_silent_client_and_frees_its_port() {
    let (served, _, statistics) = page();
    statistics.increment_counter("requests", 7);
    let listener = served.listen(0).unwrap();
    let address = listener.address();
    assert!(address.ip().is_loopback());
    let _silent = TcpStream::connect(address).unwrap();

    let answer = ask(address, &["GET /metr", "ics?a=b HTTP/1.1\r\nHost: x\r\n", "\r\n"]);
    assert!(answer.starts_with("HTTP/1.1 200 OK\r\n") && answer.contains("\nrequests_total 7\n"), "{answer}");
    assert!(ask(address, &["HEAD /metrics HTTP/1.0\r\n\r\n"]).ends_with("close\r\n\r\n"));
    let endless = format!("GET /{}", "x".repeat(8192 - 5));
    for (request, status) in [
        ("GET / HTTP/1.1\r\n\r\n", "404"),
        ("GET http://host:9464/metrics?a=b HTTP/1.1\r\n\r\n", "200"),
        ("GET http://metrics HTTP/1.1\r\n\r\n", "404"),
        ("GET /to/http://host/metrics HTTP/1.1\r\n\r\n", "404"),
        ("PUT /metrics HTTP/1.1\r\n\r\n", "405"),
        ("\0\r\n", "400"),
        (&endless, "431"),
    ] {
        assert_eq!(&ask(address, &[request])[9..12], status);
    }

    let refusal = page().0.listen(address.port()).unwrap_err().to_string();
    assert!(refusal.contains(&address.to_string()), "{refusal}");
    drop(listener);
    TcpListener::bind(address).unwrap();
}
