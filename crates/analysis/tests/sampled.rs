//! Which span a sample is charged to, on made-up profiles, and what the conversions make of samples.

mod common;

use std::ops::Range;

use common::{MILLI, build, millis, seeded, step};
use proptest::prelude::*;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Slowest, Summary, convert};
use tracewright_record::internal::{Allocation, Heap, Holder, Holding, StackSample, Stacks, Tree};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{add_heap, add_stacks, set_thread_id};

const POOL: u32 = 9;

/// A thread's id, a name, and milliseconds. A name that starts with `step` is a step's, and `task` is an activity's.
type Span = (u32, &'static str, Range<u64>);
/// A thread that runs one stack without a pause, and has a sample in every millisecond.
type Run = (u32, &'static str, Range<u64>);

fn profile(spans: &[Span], runs: &[Run]) -> Space {
    let mut stacks = Stacks::default();
    for (thread, stack, time) in runs.iter().cloned() {
        let stack = stack.split(';').fold(Tree::ROOT, |caller, name| stacks.frames.child(caller, name));
        let first = time.start;
        let sample =
            |at| StackSample { time: at * MILLI + 1, thread, stack, cpu_nanos: MILLI, has_waited: at == first };
        stacks.samples.extend(time.map(sample));
    }
    stacks.samples.sort_by_key(|sample| sample.time);
    build(|builder| {
        for ((thread, name, time), number) in spans.iter().cloned().zip(0..) {
            if name == "task" {
                builder.host_plane().activity_line(thread.into(), "tasks").add_event(name, millis(time), []);
                continue;
            }
            let mut line = builder.host_plane().line(thread.into(), "thread");
            set_thread_id(&mut line, Some(thread.into()));
            line.add_event(name, millis(time), step(number).into_iter().filter(|_| name.starts_with("step")));
        }
        add_stacks(builder, &stacks, 0);
    })
}

fn inside(space: &Space, name: &str) -> Summary {
    let mut options = SummaryOptions::default();
    options.inside = Some(name.into());
    Summary::with_options(space, &options).unwrap()
}

fn samples_in<const N: usize>(space: &Space, names: [&str; N]) -> [u64; N] {
    names.map(|name| inside(space, name).inside.unwrap().samples)
}

#[test]
fn a_stripped_library_is_one_row() {
    let runs = [
        (1, "main\tserver;libort.so+0x10", 0..30),
        (1, "main\tserver;libort.so+0x10;libort.so+0x90", 30..75),
        (1, "main\tserver", 75..100),
    ];
    let summary = inside(&profile(&[(1, "infer", 0..100)], &runs), "infer");
    let libraries = summary.inside.iter().flat_map(|inside| &inside.libraries);
    let shares: Vec<_> = libraries.map(|library| (&*library.name, library.self_share, library.total_share)).collect();
    assert_eq!(shares, [("libort.so", 0.75, 0.75), ("server", 0.25, 1.0)]);
    assert!(!summary.to_string().contains("+0x") && summary.functions.len() == 3, "{summary}");
}

#[test]
fn shares_cover_children_and_count_a_recursive_function_once() {
    let spans = [(1, "layer", 10..50), (1, "matmul", 20..50), (1, "other", 50..60)];
    let space = profile(&spans, &[(1, "main;f", 0..20), (1, "main;f;g;f;g", 20..70)]);
    let shares = |name| -> Vec<_> {
        let functions = inside(&space, name).functions.into_iter();
        functions
            .map(|function| format!("{} {} {}", function.name, function.self_share, function.total_share))
            .collect()
    };
    assert_eq!(shares("layer"), ["g 0.75 0.75", "f 0.25 1", "main 0 1"]);
    assert_eq!(shares("matmul"), ["g 1 1", "f 0 1", "main 0 1"]);
    assert_eq!(inside(&space, "layer").inside.unwrap().unassigned_samples, 20);
}

#[test]
fn a_pool_works_for_the_one_span_that_waits_and_for_neither_of_two() {
    let space = profile(&[(1, "a", 0..200), (2, "b", 100..300)], &[(POOL, "gemm", 0..300)]);
    assert_eq!(samples_in(&space, ["a", "b"]), [100, 100]);
    let summary = inside(&space, "a");
    assert!(summary.to_string().contains("100.0% of that is inferred") && summary.functions[0].inferred_share == 1.0);
    assert_eq!(summary.inside.unwrap().unassigned_samples, 100);
}

#[test]
fn a_span_that_computes_something_else_is_not_waiting_and_one_that_joins_in_is() {
    let spans = [(1, "forward", 0..100), (2, "tokenize", 0..100)];
    let space = profile(&spans, &[(POOL, "gemm", 0..100), (2, "split", 0..100)]);
    assert_eq!(samples_in(&space, ["forward", "tokenize"]), [99, 100]);
    assert_eq!(samples_in(&profile(&spans[..1], &[(POOL, "gemm", 0..100), (1, "gemm", 0..100)]), ["forward"]), [200]);
}

#[test]
fn a_span_that_is_always_open_does_not_hide_the_one_that_waits() {
    let with_gaps = [(1, "serve", 0..500), (2, "forward", 0..200), (2, "forward", 300..500)];
    let space = profile(&with_gaps, &[(POOL, "gemm", 0..200), (POOL, "gemm", 300..500)]);
    assert_eq!(samples_in(&space, ["serve", "forward"]), [0, 400]);
    let around_a_step = profile(&[(1, "serve", 0..200), (2, "step", 0..200)], &[(POOL, "gemm", 0..200)]);
    assert_eq!(samples_in(&around_a_step, ["serve", "step"]), [0, 200]);
    let with_work_of_its_own = profile(&[(1, "batch", 0..400), (2, "step", 100..200)], &[(POOL, "gemm", 0..400)]);
    assert_eq!(samples_in(&with_work_of_its_own, ["batch", "step"]), [300, 0]);
}

#[test]
fn what_a_task_awaits_is_not_charged_to_a_span_that_waits_for_something_else() {
    let charged = |spans: &[Span], runs: &[Run]| samples_in(&profile(spans, runs), [spans[0].1]);
    let always_busy = [(1, "watch", 0..400), (2, "task", 0..200), (2, "task", 200..400)];
    assert_eq!(charged(&always_busy, &[(POOL, "gemm", 0..400)]), [0]);
    let in_turns = [(1, "watch", 0..150), (1, "watch", 150..400), (2, "task", 0..50), (2, "task", 100..400)];
    assert_eq!(charged(&in_turns, &[(POOL, "gemm", 0..50), (POOL, "gemm", 100..400)]), [0]);

    let for_the_tasks = [(1, "forward", 20..180), (1, "forward", 220..380), (2, "task", 0..200), (2, "task", 200..400)];
    assert_eq!(charged(&for_the_tasks, &[(POOL, "gemm", 20..180), (POOL, "gemm", 220..380)]), [320]);
    let beside_a_task = [(1, "forward", 0..400), (2, "task", 100..200)];
    assert_eq!(charged(&beside_a_task, &[(POOL, "gemm", 0..400)]), [400]);
}

#[test]
fn a_thread_that_works_whether_or_not_a_span_is_open_is_nobodys() {
    let spans = [(1, "request", 100..200), (1, "request", 300..400)];
    assert_eq!(samples_in(&profile(&spans, &[(POOL, "compact", 0..500)]), ["request"]), [0]);
    let in_turns =
        [0, 1, 2, 3, 4].map(|turn| (POOL, ["warm", "gemm"][turn as usize % 2], 100 * turn..100 * (turn + 1)));
    assert_eq!(samples_in(&profile(&spans, &in_turns), ["request"]), [200]);
}

#[test]
fn slowest_names_what_grew_and_not_what_was_always_there() {
    let mut spans: Vec<_> = (0..9).map(|n| (1, "step", 20 * n..20 * n + 20)).collect();
    spans.push((1, "step", 180..300));
    let runs = [(1, "app::main;app::gemm", 0..200), (1, "app::main;app::reload;app::parse;read", 200..300)];
    let slowest = Slowest::of(&profile(&spans, &runs)).unwrap();
    let grown = slowest.slowest[0].functions.iter().map(|grown| (&*grown.name, grown.excess_ps / 1000 / MILLI));
    assert_eq!(Vec::from_iter(grown), [("app::parse", 100), ("read", 100), ("app::reload", 100)]);
}

#[cfg(feature = "flamegraph")]
#[test]
fn the_flame_graph_goes_on_into_functions_within_each_spans_width() {
    let runs =
        [(1, "_start;app::own<T>;a&b", 0..50), (POOL, "start;app::gemm", 50..100), (8, "start;app::gemm", 50..100)];
    let mut svg = Vec::new();
    convert::flamegraph([&profile(&[(1, "layer", 0..100)], &runs)], &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    for frame in
        ["app::own&lt;T&gt; (33,333,333 ns", "a&amp;b (33,333,333 ns", "(other threads, inferred) (66,666,666 ns"]
    {
        assert!(svg.contains(frame), "{frame}");
    }
    assert!(!svg.contains("_start"));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_samples_are_read_without_a_panic_and_shares_stay_shares(
        samples in prop::collection::vec((any::<u64>(), 0..3_u32, 0..6_u32, any::<u64>(), 0..64_u32), 0..40),
        peak_time in any::<i64>(),
    ) {
        let (mut stacks, mut heap) = (Stacks::default(), Heap::default());
        heap.totals.peak_time = peak_time;
        for (parent, name) in [(0, "a\u{1b}[2J"), (1, "b"), (1, "")] {
            stacks.frames.child(parent, name);
            heap.paths.child(parent, name);
        }
        for (time, thread, node, amount, shift) in samples {
            let (time, amount, flag) = (time >> shift, amount >> shift, shift % 2 == 0);
            stacks.samples.push(StackSample { time, thread, stack: node, cpu_nanos: amount, has_waited: flag });
            heap.allocations.push(Allocation { time, thread, bytes: amount, is_held: flag });
            let holder = Holder { path: node, is_inferred: flag };
            heap.holdings.push(Holding { holder, allocated_bytes: time, live_bytes: amount, peak_bytes: amount });
        }
        let space = build(|builder| {
            let mut line = builder.host_plane().line(1, "main");
            set_thread_id(&mut line, Some(1));
            [0..1, 1..3, 3..u64::MAX].into_iter().for_each(|time| line.add_event("step", time, step(0)));
            add_stacks(builder, &stacks, 0);
            add_heap(builder, &heap, 0);
        });
        let mut options = SummaryOptions::default();
        (options.inside, options.memory) = (Some("step".into()), true);
        let summary = Summary::with_options(&space, &options).unwrap();
        let text = summary.to_string() + &Slowest::of(&space).unwrap().to_string();
        prop_assert!(summary.functions.iter().all(|function| function.self_share <= function.total_share && function.total_share <= 1.0));
        let mut pprof = Vec::new();
        convert::pprof([&space], &mut pprof).unwrap();
        let escape = "\u{1b}[2J";
        prop_assert!(!text.contains(escape) && !String::from_utf8_lossy(&pprof).contains(escape));
    }
}
