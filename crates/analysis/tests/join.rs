//! Joining profiles, on made-up ones whose truth is known. Real frameworks are in the checks against other tools.

use std::ops::Range;
use std::time::{Duration, Instant, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_analysis::Summary;
use tracewright_analysis::internal::{Family, Member, Misfit};
use tracewright_xplane::internal::{set_thread_id, tally};
use tracewright_xplane::{Space, SpaceBuilder, Value};

/// 2027-01-02T19:00:00Z.
const START_NS: u64 = 1_798_916_400_000_000_000;
const PROCESS: u64 = 4000;

type Spans = Vec<(&'static str, Range<u64>)>;

/// A profile of one thread, which is ours if its facts have a `name`.
fn profile(facts: &[(&str, &str)], thread: u64, start_ns: Option<u64>, spans: &Spans) -> Space {
    let mut builder = SpaceBuilder::new(Instant::now());
    let mut line = builder.host_plane().line(0, "main");
    set_thread_id(&mut line, Some(thread));
    for (name, nanos) in spans {
        line.add_event(name, nanos.clone(), []);
    }
    tally(&mut builder).program = facts.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let (at, end_ns) =
        (|nanos| UNIX_EPOCH + Duration::from_nanos(nanos), spans.iter().map(|(_, nanos)| nanos.end).max());
    builder.finish_imported(start_ns.map(|start_ns| at(start_ns)..at(start_ns + end_ns.unwrap())))
}

fn member(file_name: &str, space: Space) -> Member {
    Member { file_name: file_name.into(), space }
}

fn ours(spans: &Spans) -> Family {
    let space = profile(&[("name", "python"), ("process", "4000.1")], PROCESS, Some(START_NS), spans);
    Family::of(vec![member("ours", space)])
}

fn theirs(file_name: &str, start_ns: Option<u64>, spans: &Spans) -> Member {
    member(file_name, profile(&[("process", "4000")], PROCESS, start_ns, spans))
}

fn counts(family: Family) -> Vec<(String, u64)> {
    let mut file = Vec::new();
    family.into_one().unwrap().write_to(&mut file).unwrap();
    let summary = Summary::of(&Space::decode(file).unwrap());
    let mut rows: Vec<_> = summary.planes[0].rows.iter().map(|row| (row.path.to_string(), row.count)).collect();
    rows.sort();
    rows
}

/// Our `prepare` and `infer`, and their `model_run` in each `infer`, counted from `origin_ns`.
fn requests(calls: &[(u64, u64)], origin_ns: u64) -> (Spans, Spans) {
    let (mut own, mut other, mut now) = (Vec::new(), Vec::new(), origin_ns);
    for &(prepare_ns, run_ns) in calls {
        let infer = now + prepare_ns + 100..now + prepare_ns + run_ns + 20_100;
        other.push(("model_run", infer.start + 10_000 - origin_ns..infer.end - 10_000 - origin_ns));
        own.extend([("prepare", now..now + prepare_ns), ("infer", infer.clone())]);
        now = infer.end + 5000;
    }
    (own, other)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn a_trace_without_an_origin_is_fitted_into_its_callers(
        calls in prop::collection::vec((2_000_000..3_000_000_u64, 100_000..900_000_u64), 4..200),
        origin_ns in 0..5_000_000_000_u64,
    ) {
        let (own, other) = requests(&calls, origin_ns);
        let mut family = ours(&own);
        family.add_trace(theirs("trace.json", None, &other)).unwrap();
        prop_assert!(family.notes()[0].contains("by fitting its spans to ours"));
        prop_assert!(counts(family).contains(&("infer > model_run".into(), calls.len() as u64)));
    }

    #[test]
    fn short_spans_nest_although_the_clocks_differ_by_more_than_their_room(
        calls in prop::collection::vec((30..400_u64, 150..4000_u64), 200..400),
        error_ns in 0..240_u64,
    ) {
        let (mut own, mut other, mut now) = (Vec::new(), vec![("<module>", 0..10_000_000)], 1000);
        for &(span_ns, pause_ns) in &calls {
            own.push(("encode", now + 40..now + 40 + span_ns));
            other.push(("call", now..now + span_ns + 80));
            now += span_ns + 80 + pause_ns;
        }
        let mut family = ours(&own);
        family.add_trace(theirs("trace.json", Some(START_NS - 120 + error_ns), &other)).unwrap();
        prop_assert!(counts(family).contains(&("<module> > call > encode".into(), calls.len() as u64)));
    }
}

#[test]
fn a_trace_that_fits_in_several_places_is_placed_by_its_name_or_refused() {
    let (own, other) = requests(&[(20_000_000, 10_000_000); 20], 64_000_000);
    let other = other[..5].to_vec();
    assert!(matches!(ours(&own).add_trace(theirs("trace.json", None, &other)), Err(Misfit::NoOrigin)));

    // The name has the local time, five and a half hours from UTC.
    let mut family = ours(&own);
    family.add_trace(theirs("ort_2027-01-03_00-30-00_064.json", None, &other)).unwrap();
    assert!(counts(family).contains(&("infer > model_run".into(), 5)));
}

#[test]
fn a_trace_of_another_process_or_time_is_refused() {
    let spans = vec![("span", 0..1000)];
    let stranger = member("x", profile(&[("process", "9")], 9, Some(START_NS), &spans));
    assert!(matches!(ours(&spans).add_trace(stranger), Err(Misfit::OtherProcess)));
    assert!(matches!(ours(&spans).add_trace(theirs("x", Some(START_NS + 5000), &spans)), Err(Misfit::OtherTime)));
}

#[test]
fn each_process_keeps_its_own_links_requests_and_counters() {
    let process = |id: u64| {
        let mut builder = SpaceBuilder::new(Instant::now());
        let plane = builder.host_plane();
        let link = |key| [(key, Value::Uint(1))];
        plane.line(0, "main").add_event("request", 0..1000 * id, [("_r", Value::Int(1))].into_iter().chain(link("_p")));
        plane.line(1, "worker").add_event("work", 100..200, link("_c"));
        plane.add_sample("tokens", 0, "count", id as f64);
        tally(&mut builder).program = vec![("name".into(), "server".into()), ("process".into(), format!("{id}.1"))];
        let start = UNIX_EPOCH + Duration::from_nanos(START_NS);
        member("x", builder.finish_imported(Some(start..start)))
    };
    let joined = Family::of(vec![process(7), process(8)]).into_one().unwrap();
    let mut trace = Vec::new();
    tracewright_analysis::convert::chrome([&joined], &mut trace).unwrap();
    // Two arrows, where shared ids would make four or join the wrong ends.
    assert_eq!(String::from_utf8(trace).unwrap().matches(r#""ph":"s""#).count(), 2);
    let counters: Vec<_> =
        Summary::of(&joined).counters.iter().map(|counter| (counter.name.clone(), counter.max.unwrap())).collect();
    assert_eq!(counters, [("tokens".into(), 7.0), ("tokens (process 8)".into(), 8.0)]);
    let lines: Vec<_> =
        joined.planes()[0].lines().map(|line| line.name()).filter(|name| name.contains("main")).collect();
    assert_eq!(lines, ["process 7: main", "process 8: main"]);
}
