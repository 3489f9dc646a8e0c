//! A real file of each format version, which every later release must open whole.
//! The files in profiles/ are never regenerated.

use tracewright::Summary;
use tracewright::analysis::Slowest;
use tracewright::analysis::slowest::Relation;
use tracewright::xplane::Space;
use tracewright_tests::outline;

#[test]
fn format_1_opens_whole() {
    let space = Space::decode(include_bytes!("../profiles/format-1.xplane.pb").to_vec()).unwrap();
    let expected = [
        r#"main: typed int=-7 uint=18446744073709551615u float=0.25 flag=1 text="007""#,
        r#"main: layer 3 early=1 late="added""#,
        r#"main: conv k=3 shape="[1,2]""#,
        "main: moment n=1",
        "main: first",
        "main: unfinished open_at_stop=1",
        "main (2): second",
        "worker: on worker",
        "worker (activities): queued request=9",
    ];
    assert_eq!(outline(&space), expected);
    assert_eq!(
        (space.lost_events(), space.clipped_spans(), space.clock(), space.warnings().len()),
        (0, 1, Some("tsc"), 1)
    );
    assert!(space.planes()[0].lines().map(|line| line.is_sibling()).eq([false, true, false, false]));
    let rows = Summary::of(&space).planes.remove(0).rows;
    assert!(rows.iter().filter(|row| row.is_activity).map(|row| row.path.name()).eq(["queued"]));
}

#[test]
fn format_1_keeps_what_the_kernel_counted() {
    let space = Space::decode(include_bytes!("../profiles/format-1-usage.xplane.pb").to_vec()).unwrap();
    let slowest = Slowest::of(&space).unwrap();
    let (usage, thread) = (slowest.slowest[0].usage.unwrap(), &slowest.threads[0]);
    assert_eq!((usage.cpu_ps, usage.minor_faults, usage.involuntary_switches), (1_843_817_000, 25, 0));
    assert_eq!((&*thread.name, thread.cpu_ps, thread.has_spans), ("main", 18_039_927_000, true));
}

#[test]
fn format_1_keeps_counter_tracks() {
    let space = Space::decode(include_bytes!("../profiles/format-1-counters.xplane.pb").to_vec()).unwrap();
    let tracks = Summary::of(&space).counters;
    let most = |name| tracks.iter().find(|track| track.name == name).and_then(|track| track.max);
    assert_eq!(
        (tracks.len(), most("Npu/Busy (core 1)"), most("queue"), most("seconds")),
        (9, Some(7.0), Some(-3.0), Some(0.25))
    );
}

#[test]
fn format_1_keeps_a_snapshots_trigger_and_history() {
    let space = Space::decode(include_bytes!("../profiles/format-1-snapshot.xplane.pb").to_vec()).unwrap();
    let (events, first) = (outline(&space), Slowest::of(&space).unwrap().slowest.remove(0));
    assert_eq!((events.len(), space.overwritten_events()), (23, 178));
    assert_eq!(events[0], "main: serve open_at_stop=1 partly_overwritten=1");
    assert!(first.is_trigger && first.arguments == [("id".into(), "99".into())]);
    assert!(
        events[1].contains(" _produced_after_ns=")
            && first.paths_with(Relation::QueueWait).next().unwrap().path.name() == "layer"
    );
}

#[test]
fn an_arm_capture_file_opens_whole() {
    let space = tracewright::arm::import::read(&include_bytes!("../profiles/arm-capture-1.bin")[..]).unwrap();
    let summary = Summary::of(&space);
    let rows: Vec<_> = summary.planes[0].rows.iter().map(|row| (row.path.name(), row.count)).collect();
    assert_eq!(rows, [("net", 2), ("注意", 2), ("load", 1), ("unload", 1)]);
    let busy = summary.counters.iter().find(|track| track.name == "Npu/Busy (core 1)").unwrap();
    assert_eq!((summary.counters.len(), busy.max, space.warnings().len()), (7, Some(7.0), 0));
}
