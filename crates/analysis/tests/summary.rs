//! Summaries of profiles whose times are known.

use std::time::Instant;

use tracewright_analysis::Summary;
use tracewright_xplane::SpaceBuilder;

fn summarise(fill: impl FnOnce(&mut SpaceBuilder)) -> Summary {
    let mut builder = SpaceBuilder::new(Instant::now());
    fill(&mut builder);
    Summary::of(&builder.finish(Instant::now()))
}

#[test]
fn the_table_adds_up_threads_by_path() {
    let summary = summarise(|builder| {
        for thread in 0..2 {
            let mut line = builder.host_plane().line(thread, "worker");
            line.add_event("layer", 0..1_000_000, []);
            line.add_event("norm", 0..100_000, []);
            line.add_event("matmul", 100_000..700_000, []);
            line.add_event("miss", 200_000..200_000, []);
        }
        builder.host_plane().line(0, "").add_event("matmul", 1_000_000..1_500_000, []);
        builder.device_plane("npu").line(0, "stream").add_event("gemm", 0..2_000_000_000, []);
        builder.add_lost_events(3);
        builder.set_clock("os");
        builder.add_warning("mind the gap");
    });
    let expected = "\
events: 10 kept, 3 lost, 0 clipped; clock: os
warning: mind the gap

/host:CPU
    count      total       self  share  path
        2    2.00 ms  600.00 µs  24.0%  layer
        2    1.20 ms    1.20 ms  48.0%    matmul
        2       0 ns       0 ns   0.0%      miss
        2  200.00 µs  200.00 µs   8.0%    norm
        1  500.00 µs  500.00 µs  20.0%  matmul

/device:CUSTOM:npu
    count      total       self  share  path
        1    2.00 s     2.00 s  100.0%  gemm";
    assert_eq!(summary.to_string(), expected);
    assert_eq!(summary.planes()[0].rows().nth(2).unwrap().path(), ["layer", "matmul", "miss"]);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let name = "a\u{1b}[2J\nb\0\u{202e}🦀";
    let summary = summarise(|builder| builder.host_plane().line(0, "t").add_event(name, 0..1, []));
    assert!(summary.to_string().ends_with(r"  a\u{1b}[2J\nb\0\u{202e}🦀"), "{summary}");
    assert_eq!(summary.planes()[0].rows().next().unwrap().name(), name);
}

#[test]
fn deep_nesting_is_all_in_the_rows_and_cut_in_the_table() {
    let summary = summarise(|builder| {
        (0..100_000).for_each(|depth| builder.host_plane().line(0, "t").add_event("f", depth..200_000 - depth, []));
    });
    assert_eq!(summary.planes()[0].rows().last().unwrap().path().len(), 100_000);
    assert!(summary.to_string().ends_with("99.9%  (99900 shorter paths)"));
}

#[test]
fn overlapping_siblings_keep_their_parent_and_activities_take_no_share() {
    let summary = summarise(|builder| {
        let mut line = builder.host_plane().line(0, "t");
        line.add_event("parent", 0..100, []);
        for nanos in [0..41, 40..61, 60..90] {
            line.add_event("phase", nanos, []);
        }
        for _ in 0..3 {
            builder.host_plane().flat_line(0, "waits").add_event("queued", 0..100, []);
        }
    });
    let rows = "
        1     100 ns      10 ns   9.8%  parent
        3      92 ns      92 ns  90.2%    phase
        3     300 ns        (activity)  queued";
    assert!(summary.to_string().ends_with(rows), "{summary}");
}
