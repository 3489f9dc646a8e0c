//! Counters and statistics in a session's profile.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tracewright::counters::{CounterRegistry, CounterSpec};
use tracewright::stats_export::{Aggregator, StatsExporter};
use tracewright::xplane::Value;
use tracewright::{CounterTracks, Profile, Session, stats};
use tracewright_tests::turn;

/// With only the samples at start and at stop.
fn capture(tracks: CounterTracks, work: impl FnOnce()) -> Profile {
    let session = Session::builder().profiler(tracks.period(Duration::from_secs(3600))).start().unwrap();
    work();
    session.stop().unwrap()
}

fn tracks(profile: &Profile) -> Vec<String> {
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for event in profile.space().planes()[0].lines().flat_map(|line| line.events()) {
        let [(units, Value::Float(value))] = event.arguments().collect::<Vec<_>>()[..] else { panic!("not a sample") };
        tracks.entry((event.name(), units)).or_default().push(value);
    }
    tracks.iter().map(|((name, units), values)| format!("{name} in {units}: {values:?}")).collect()
}

#[test]
fn totals_start_from_zero_and_levels_are_as_they_are() {
    let (_turn, registry) = (turn(), CounterRegistry::new());
    registry.register_category("Npu").unwrap();
    let busy = registry.register_counter(CounterSpec::delta("Npu", "Busy", "d").cores(2).units("cycles")).unwrap();
    let depth = registry.register_counter(CounterSpec::absolute("Npu", "Depth", "d").multiplier(0.5)).unwrap();
    busy.add(1000);
    depth.set(4);
    stats().increment_counter("before", 1);

    let profile = capture(CounterTracks::new().counters(&registry), || {
        busy.add(7);
        depth.subtract(5);
        registry.register_counter(CounterSpec::delta("Npu", "Late", "d")).unwrap().add(2);
        stats().increment_counter("k", -3);
        [1.0, f64::NAN, 2.0].into_iter().for_each(|value| stats().add_time_series_value("k", value));
    });
    let expected = [
        "Npu/Busy (core 0) in cycles: [0.0, 7.0]",
        "Npu/Busy (core 1) in cycles: [0.0, 0.0]",
        "Npu/Depth in value: [2.0, -0.5]",
        "Npu/Late in value: [2.0]",
        "k in value: [-3.0]",
        "k' in mean: [1.5]",
    ];
    assert_eq!(tracks(&profile), expected);
    assert!(matches!(profile.warnings(), [only] if only.ends_with("not a number: 1.")));
    assert_eq!((profile.summary().counters.len(), stats().has_exporters()), (6, false));
}

#[test]
fn a_given_aggregator_keeps_its_levels_and_reports_its_overflow() {
    let (_turn, aggregator) = (turn(), Arc::new(Aggregator::with_max_keys(3)));
    aggregator.set_counter("level", 5);
    aggregator.increment_counter("total", 5);
    aggregator.add_time_series_value("series", 100.0);
    let profile = capture(CounterTracks::new().statistics(aggregator.clone()), || {
        ["level", "total", "one too many"].into_iter().for_each(|key| aggregator.increment_counter(key, 1));
        aggregator.add_time_series_value("series", 2.0);
    });
    assert_eq!(tracks(&profile), ["level in value: [5.0, 6.0]", "series in mean: [2.0]", "total in value: [0.0, 1.0]"]);
    assert!(matches!(profile.warnings(), [only] if only.starts_with("Statistics dropped for their keys: 1.")));
}

#[test]
fn a_dropped_session_leaves_no_exporter() {
    let _turn = turn();
    let session = Session::builder().profiler(CounterTracks::new()).start().unwrap();
    assert!(stats().has_exporters());
    drop(session);
    assert!(!stats().has_exporters());
}
