//! Summaries of profiles whose times are known.

mod common;

use common::*;
use proptest::prelude::*;
use tracewright_analysis::summary::{GroupBy, SortBy, SummaryOptions};
use tracewright_analysis::{RunSummary, SelectionError, Summary, TextStyle};
use tracewright_xplane::{Space, Value};

fn summarise(space: &Space, choose: impl FnOnce(&mut SummaryOptions)) -> Result<Summary, SelectionError> {
    let mut options = SummaryOptions::default();
    choose(&mut options);
    Summary::with_options(space, &options)
}

/// Each row as `path count total self`, in nanoseconds.
fn outline(space: &Space, choose: impl FnOnce(&mut SummaryOptions)) -> Vec<String> {
    let rows = summarise(space, choose).unwrap().planes.into_iter().flat_map(|plane| plane.rows);
    rows.map(|row| format!("{} {} {} {}", row.path, row.count, row.total_ps / 1000, row.self_ps / 1000)).collect()
}

/// Loading, then four steps of two layers, the first slower. Each hands a copy to a worker, which does it after the step.
fn model() -> Space {
    build(|builder| {
        builder.host_plane().line(0, "main").add_event("load", 0..500, []);
        for n in 0..4 {
            let (at, layer) = (1000 * (n + 1), if n == 0 { 300 } else { 100 });
            let mut main = builder.host_plane().line(0, "main");
            main.add_event("infer", at..at + 2 * layer + 50, step(10 + n));
            main.add_event("layer", at..at + layer, []);
            main.add_event("matmul", at..at + 60, produces(n));
            main.add_event("layer", at + layer..at + 2 * layer + 10, []);
            builder.host_plane().line(1, "worker").add_event("copy", at + 1100..at + 1120 + n, consumes(n));
            builder.host_plane().line(2, "_counters_").add_event("depth", at..at, [("v", Value::Uint(n * n))]);
        }
    })
}

#[test]
fn the_text_has_findings_rows_steps_and_counters() {
    let expected = "\
time: Of the 1.99 µs in the host's spans, 50.4% went to layer, 25.2% to load and 12.1% to matmul.
latency: infer ran 4 times, and took 250 ns at the median and 650 ns at most.

/host:CPU
count  /step    total     self  share     mean      p50      p99      max  path
    4      1  1.40 µs   160 ns   8.1%   350 ns   250 ns   650 ns   650 ns  infer
    8      2  1.24 µs  1.00 µs  50.4%   155 ns   110 ns   310 ns   310 ns    layer
    4      1   240 ns   240 ns  12.1%  60.0 ns  60.0 ns  60.0 ns  60.0 ns      matmul
    1          500 ns   500 ns  25.2%   500 ns   500 ns   500 ns   500 ns  load
    4      1  86.0 ns  86.0 ns   4.3%  21.5 ns  21.0 ns  23.0 ns  23.0 ns  copy

steps
count    mean     p50     p99     max  name
    4  350 ns  250 ns  650 ns  650 ns  infer
slowest: infer 10 (650 ns), infer 13 (250 ns), infer 12 (250 ns)

counters of /host:CPU
samples  min  mean  max  name
      4    0  3.50    9  depth

events: 25 kept, 0 lost, 0 clipped";
    assert_eq!(Summary::of(&model()).to_string(), expected);
}

#[test]
fn losses_and_warnings_come_first() {
    let summary = Summary::of(&build(|builder| {
        builder.device_plane("npu").line(0, "stream").add_event("gemm", 0..9, []);
        builder.add_lost_events(3);
        tracewright_xplane::internal::tally(builder).clock = Some("os".into());
        builder.add_warning("mind the gap");
    }));
    let text = summary.to_string();
    assert!(text.starts_with("losses: The profile lacks 3 lost events, so its figures are too low.\n"), "{text}");
    assert!(text.contains("\nwarning: mind the gap\n\n/device:CUSTOM:npu\n"), "{text}");
    assert!(text.ends_with("events: 1 kept, 3 lost, 0 clipped; clock: os"), "{text}");
}

#[test]
fn percentiles_are_by_nearest_rank() {
    let space = foreign(vec![(1..=200).rev().map(|length| event(0, 1000 * length, length)).collect()]);
    let row = Summary::of(&space).planes.remove(0).rows.remove(0);
    assert_eq!([row.mean_ps, row.p50_ps, row.p99_ps, row.max_ps], [100, 100, 198, 200].map(Some));
}

#[test]
fn rows_can_be_grouped_numbered_sorted_cut_and_filtered() {
    let space = model();
    assert_eq!(
        outline(&space, |options| (options.by, options.sort, options.top) = (GroupBy::Name, SortBy::SelfTime, Some(2))),
        ["layer 8 1240 1000", "load 1 500 500"]
    );
    assert_eq!(
        outline(&space, |options| (options.numbered, options.name) = (true, Some("layer".into()))),
        ["infer 4 1400 160", "infer > layer[1] 4 640 640", "infer > layer[0] 4 600 360"]
    );
    assert_eq!(outline(&space, |options| options.thread = Some("work".into())), ["copy 4 86 86"]);
    let first = summarise(&space, |options| (options.sort, options.top) = (SortBy::Count, Some(1))).unwrap();
    assert!(first.planes[0].rows.iter().map(|row| row.path.name()).eq(["infer", "layer"]));
    assert!(first.planes[0].omitted_rows == 3 && first.to_string().contains("(3 more)"));
}

#[test]
fn a_step_has_its_linked_work_and_not_what_merely_ran_beside_it() {
    assert_eq!(
        outline(&model(), |options| options.steps = Some(11..=11)),
        ["infer 1 250 40", "infer > layer 2 210 150", "infer > layer > matmul 1 60 60", "copy 1 21 21"]
    );
}

#[test]
fn warm_up_is_left_out_or_set_beside() {
    let steady = ["infer 3 750 120", "infer > layer 6 630 450", "infer > layer > matmul 3 180 180", "copy 3 66 66"];
    assert_eq!(outline(&model(), |options| options.warmup = 1), steady);

    let beside = summarise(&model(), |options| (options.warmup, options.show_warmup) = (1, true)).unwrap();
    let warmup = |name| beside.planes[0].rows.iter().find(|row| row.path.name() == name).unwrap().warmup.unwrap();
    assert_eq!((warmup("layer").count, warmup("layer").mean_ps, warmup("load").mean_ps), (2, 305_000, 500_000));
    assert_eq!((beside.steps[0].mean_ps, beside.steps[0].warmup.unwrap().mean_ps), (250_000, 650_000));
    assert_eq!(beside.counters[0].min, Some(1.0));
}

#[test]
fn any_span_can_be_the_step_and_each_name_of_step_has_its_own_count() {
    let layers = summarise(&model(), |options| options.root = Some("layer".into())).unwrap();
    assert_eq!((layers.steps[0].count, layers.steps[0].slowest[0].number), (8, 1));

    let summary = Summary::of(&build(|builder| {
        for (name, n) in ["prefill", "decode", "decode", "decode"].into_iter().zip(0..) {
            let mut line = builder.host_plane().line(0, "t");
            line.add_event(name, 10 * n..10 * n + 9, step(n));
            (0..2).for_each(|call| line.add_event("gemm", 10 * n + call..10 * n + call + 1, []));
        }
    }));
    assert!(summary.planes[0].rows.iter().map(|row| row.calls_per_step).eq([1.0, 2.0, 1.0, 2.0].map(Some)));
}

#[test]
fn operations_look_through_other_spans() {
    let space = build(|builder| {
        for (name, nanos) in [("block:Block", 0..100), ("glue", 10..90), ("dense:MatMul", 20..50)] {
            builder.host_plane().line(0, "t").add_event(name, nanos, []);
        }
    });
    let expected = ["block:Block 1 100 70", "block:Block > dense:MatMul 1 30 30"];
    assert_eq!(outline(&space, |options| options.operations = true), expected);
}

#[test]
fn options_that_select_nothing_say_why() {
    let refusal = |space: &Space, choose: fn(&mut SummaryOptions)| summarise(space, choose).unwrap_err();
    let none_left = refusal(&model(), |options| options.warmup = 4).to_string();
    assert!(none_left.starts_with("none of its 4 steps is selected; their numbers go from 10 to 13"), "{none_left}");
    assert_eq!(refusal(&model(), |options| options.operations = true), SelectionError::NoOperations);
    assert_eq!(refusal(&model(), |options| options.root = Some("x".into())), SelectionError::NoSuchRoot("x".into()));
    let no_thread = refusal(&model(), |options| options.thread = Some("x".into())).to_string();
    assert!(no_thread.contains(r#"contains "x"; the first names are [""#), "{no_thread}");
    assert_eq!(refusal(&model(), |options| options.name = Some("x".into())), SelectionError::NothingSelected);
    assert_eq!(refusal(&build(|_| ()), |options| options.warmup = 1), SelectionError::NoSteps);
}

#[test]
fn what_cannot_nest_is_counted_and_said() {
    let space = foreign(vec![
        vec![event(1, 2000, 3000), event(2, 8000, 5000), event(0, 0, 10_000), aggregated(2, 7, 70_000)],
        vec![asynchronous(event(1, 0, 9000)), event(3, 1000, 1000), event(1, 5000, -4)],
    ]);
    assert_eq!(outline(&space, |_| ()), ["c 8 75 75", "a 2 11 8", "a > b 1 3 3", "b 1 0 0", "b 1 9 0"]);
    assert_eq!(outline(&space, |options| options.by = GroupBy::Name), ["c 8 75 75", "b 3 12 3", "a 2 11 8"]);
    let warnings = Summary::of(&space).health.warnings;
    assert!(warnings[0].starts_with("How many events were lost is not known"), "{warnings:?}");
    assert!(warnings.len() == 5 && warnings[1..].iter().all(|warning| warning.contains(": 1.")), "{warnings:?}");
}

#[test]
fn overlapping_siblings_keep_their_parent_and_activities_take_no_share() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "t");
        line.add_event("parent", 0..100, []);
        for nanos in [0..41, 40..61, 60..90] {
            line.add_event("phase", nanos, []);
        }
        (0..3).for_each(|_| builder.host_plane().activity_line(0, "waits").add_event("queued", 0..100, []));
    });
    assert_eq!(outline(&space, |_| ()), ["parent 1 100 10", "parent > phase 3 92 92", "queued 3 300 0"]);
    assert!(Summary::of(&space).to_string().contains("300 ns  activity"));
}

#[test]
fn a_span_that_calls_itself_shows_the_time_that_passed() {
    let space = build(|builder| {
        for (thread, at) in [(0, 0), (0, 100), (1, 0)] {
            (0..10).for_each(|depth| builder.host_plane().line(thread, "t").add_event("fib", at + depth..at + 100, []));
        }
        builder.host_plane().line(2, "t").add_event("flat", 0..500, []);
    });
    let summary = summarise(&space, |options| options.by = GroupBy::Name).unwrap();
    let row = &summary.planes[0].rows[1];
    assert_eq!((row.path.name(), row.count, row.total_ps, row.outermost_ps), ("fib", 30, 2_865_000, 300_000));
    assert!(summary.to_string().contains("30  300 ns  300 ns"), "{summary}");
    assert!(Summary::of(&space).planes[0].rows.iter().all(|row| row.outermost_ps == row.total_ps));
}

#[test]
fn the_straggler_has_the_longest_steps_or_else_the_most_time() {
    let host = |name: &str, nanos: u64, has_steps: bool| {
        let stats = step(0).into_iter().filter(move |_| has_steps);
        (
            name.into(),
            Summary::of(&build(|builder| builder.host_plane().line(0, "t").add_event("infer", 0..nanos, stats))),
        )
    };
    let run =
        RunSummary::new([host("a", 10, true), host("b", 15, true), host("c", 11, true), host("loader", 99, false)]);
    assert!(
        run.to_string().starts_with("straggler: Of 4 hosts, b lags: its mean infer takes 15.0 ns, against 10.0 ns on")
    );
    assert_eq!(run.to_string().matches("\n/host:CPU\n").count(), 4);
    assert_eq!(RunSummary::new([host("a", 10, true), host("b", 15, false)]).straggler.unwrap().host, "b");
    assert_eq!(RunSummary::new([host("a", 10, true)]).straggler, None);
    assert_eq!(RunSummary::new([host("a", 1000, true), host("b", 1001, true)]).straggler, None);
}

#[test]
fn among_hosts_that_keep_in_step_the_straggler_waits_least() {
    let host = |name: &str, works: u64| {
        let space = build(|builder| {
            builder.host_plane().line(0, "t").add_event("train", 0..100, step(0));
            builder.host_plane().line(0, "t").add_event("%all-reduce.1 = f32[8]", works..100, []);
        });
        (name.into(), Summary::of(&space))
    };
    let straggler = RunSummary::new([host("a", 95), host("b", 50)]).straggler.unwrap();
    assert_eq!((&*straggler.host, straggler.step, straggler.time_ps), ("a", None, 95_000));
}

#[test]
fn steps_inside_a_step_can_be_selected_and_each_name_has_its_warm_up() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "t");
        (0..50).for_each(|n| line.add_event("gemm", n..n + 1, []));
        line.add_event("generate", 100..900, step(9));
        line.add_event("prefill", 100..150, step(9));
        for n in 0..3 {
            line.add_event("token", 200 + 100 * n..290 + 100 * n, step(n));
            line.add_event("gemm", 200 + 100 * n..210 + 101 * n, []);
        }
    });
    let by_name = |choose: fn(&mut SummaryOptions)| {
        outline(&space, |options| (options.by, ()) = (GroupBy::Name, choose(options)))
    };
    assert_eq!(by_name(|options| options.steps = Some(2..=2)), ["token 1 90 78", "gemm 1 12 12"]);
    assert_eq!(by_name(|options| options.warmup = 1), ["generate 1 800 480", "token 2 180 157", "gemm 2 23 23"]);
    let rows = summarise(&space, |options| options.by = GroupBy::Name).unwrap().planes.remove(0).rows;
    assert_eq!(rows.iter().find(|row| row.count == 53).unwrap().calls_per_step, Some(1.0));
}

#[test]
fn a_devices_kernels_are_numbered_within_their_step() {
    let space = build(|builder| {
        for n in 0..3 {
            builder.host_plane().line(0, "t").add_event("infer", 100 * n..100 * n + 90, step(n));
            for start in [0, 40] {
                builder.device_plane("npu").line(0, "s").add_event("gemm", 100 * n + start..100 * n + 30 + start, []);
            }
        }
    });
    assert_eq!(outline(&space, |options| options.numbered = true)[1..], ["gemm[0] 3 90 90", "gemm[1] 3 90 90"]);
}

#[test]
fn text_fits_any_width_and_names_cannot_drive_the_terminal() {
    let name = format!("a\u{1b}[2J\nb\0\u{202e}{}", "🦀".repeat(60));
    let summary = Summary::of(&build(|builder| {
        (0..50).for_each(|depth| builder.host_plane().line(0, &name).add_event(&name, depth..100 - depth, step(depth)));
        builder.add_warning(&name);
    }));
    assert_eq!(summary.planes[0].rows[0].path.name(), name);
    assert!(summary.to_string().contains(r"  a\u{1b}[2J\nb\u{0}\u{202e}🦀"));
    for width in [10, 40, 80, 200] {
        let mut style = TextStyle::default();
        style.width = Some(width);
        for line in summary.to_text(style).split('\n') {
            let columns: usize = line.chars().map(|character| if character == '🦀' { 2 } else { 1 }).sum();
            assert!(columns <= width && !line.contains(char::is_control), "{width}: {line}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    /// Against a count of each instant: it is the self time of the innermost span over it.
    #[test]
    fn self_times_of_nested_spans_divide_the_time_among_them(spans in prop::collection::vec((0..3_usize, 0..40_i64, 0..20_i64), 1..30)) {
        let mut nested: Vec<(usize, i64, i64)> = Vec::new();
        for (name, start, length) in spans {
            let crosses = |&(_, a, b): &(_, i64, i64)| (a < start && start < b && b < start + length) || (start < a && a < start + length && start + length < b);
            if !nested.iter().any(crosses) {
                nested.push((name, start, start + length));
            }
        }
        let space = foreign(vec![nested.iter().map(|&(name, start, end)| event(name, start, end - start)).collect()]);
        let mut expected = [0; 3];
        for instant in 0..60 {
            let over = nested.iter().rev().filter(|&&(_, start, end)| (start..end).contains(&instant));
            over.min_by_key(|(_, start, end)| end - start).into_iter().for_each(|&(name, ..)| expected[name] += 1);
        }
        for by in [GroupBy::Name, GroupBy::Path] {
            let summary = summarise(&space, |options| options.by = by).unwrap();
            let of = |name| summary.planes[0].rows.iter().filter(|row| row.path.name() == name).map(|row| row.self_ps).sum::<u128>();
            prop_assert_eq!(["a", "b", "c"].map(of), expected);
            prop_assert!(summary.health.warnings.iter().all(|warning| warning.contains("is not known")));
        }
    }
}

#[test]
fn a_file_that_is_cut_between_planes_does_not_claim_that_nothing_was_lost() {
    let whole = common::build(|builder| {
        builder.host_plane().line(0, "main").add_event("a\u{200f}b\u{61c}c\u{200e}", 0..1000, []);
        builder.add_lost_events(7);
    });
    let mut file = Vec::new();
    whole.write_to(&mut file).unwrap();
    let cut = (1..file.len()).find_map(|len| Space::decode(file[..len].to_vec()).ok()).unwrap();

    let (whole, cut) = (Summary::of(&whole), Summary::of(&cut));
    assert!(whole.to_string().ends_with("events: 1 kept, 7 lost, 0 clipped") && whole.health.warnings.is_empty());
    assert!(cut.to_string().ends_with("events: 1 kept, lost and clipped not known"), "{cut}");
    assert!(cut.health.lost_events == 0 && cut.health.warnings[0].contains("cut short"));
    assert!(cut.to_string().contains(r"a\u{200f}b\u{61c}c\u{200e}"), "{cut}");
}

/// The cores begin their shares inside spans that others count, and `--by name` is added up on one core.
#[test]
fn a_large_profile_adds_up_alike_on_one_core_and_on_all() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "main");
        line.add_event("main", 0..u64::from(u32::MAX), []);
        for n in 0..20_000 {
            line.add_event("infer", 100 * n..100 * n + 90, step(n));
            line.add_event("layer", 100 * n..100 * n + 40 + n % 50, []);
            line.add_event("matmul", 100 * n + 1..100 * n + 2 + n % 31, []);
        }
    });
    let figures = |by| {
        let mut options = SummaryOptions::default();
        (options.by, options.sort, options.warmup, options.show_warmup) = (by, SortBy::Order, 7000, true);
        let rows = Summary::with_options(&space, &options).unwrap().planes.remove(0).rows.into_iter();
        Vec::from_iter(rows.map(|row| (row.count, row.total_ps, row.self_ps, row.p50_ps, row.p99_ps, row.warmup)))
    };
    assert_eq!(figures(GroupBy::Path), figures(GroupBy::Name));
    assert_eq!(figures(GroupBy::Path)[3].0, 13_000);
}
