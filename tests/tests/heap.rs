//! The counting allocator: its totals, its estimates by span, and what a ring keeps of them.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::alloc::System;
use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, thread};

use tempfile::tempdir;
use tracewright::analysis::internal::{Digest, InParts, Topic};
use tracewright::analysis::summary::LastMoments;
use tracewright::analysis::summary::{Row, SortBy, SummaryOptions};
use tracewright::xplane::Space;
use tracewright::{CountingAllocator, FlightRecorder, Session, Summary, TraceMe, step, trace_me};
use tracewright_tests::{
    capture, compute, on_thread, read, recover_only_ring, ring_folder, saved_files, status_of_child_with_threads, turn,
};

#[global_allocator]
static HEAP: CountingAllocator<System> = CountingAllocator::new(System);

const MIB: u64 = 1 << 20;

fn block(mebibytes: u64) -> Vec<u8> {
    black_box(Vec::with_capacity((mebibytes * MIB) as usize))
}

fn memory_with(space: &Space, change: impl FnOnce(&mut SummaryOptions)) -> Summary {
    let mut options = SummaryOptions::default();
    (options.memory, options.sort) = (true, SortBy::LiveBytes);
    change(&mut options);
    Summary::with_options(space, &options).unwrap()
}

fn memory(space: &Space) -> Summary {
    memory_with(space, |_| ())
}

#[track_caller]
fn row<'a>(summary: &'a Summary, path: &str) -> &'a Row {
    summary.planes[0]
        .rows
        .iter()
        .find(|row| row.path.to_string() == path)
        .unwrap_or_else(|| panic!("{path}: {summary}"))
}

/// Allocated and live, to the nearest MiB.
#[track_caller]
fn mebibytes(summary: &Summary, path: &str) -> [u64; 2] {
    let row = row(summary, path);
    [row.allocated_bytes, row.live_bytes].map(|bytes| (bytes.unwrap() + MIB / 2) / MIB)
}

fn program(case: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sampled-program"));
    command.arg(case).env_clear();
    command
}

/// One standard deviation of the leak's estimate is under 4%, so this fails by chance less than once in 10,000 runs.
#[track_caller]
fn assert_finds_the_leak(summary: &Summary) {
    let most = summary.planes[0].rows.iter().max_by_key(|row| row.live_bytes).unwrap();
    let ([_, leaked], [allocated, kept]) =
        (mebibytes(summary, "request > cache"), mebibytes(summary, "request > scratch"));
    assert!(most.path.name() == "cache" && leaked.abs_diff(400) <= 60, "{summary}");
    assert!(allocated.abs_diff(2000) <= 300 && kept == 0 && mebibytes(summary, "request")[1] == 0, "{summary}");
    assert_eq!(row(summary, "load").inferred_live_bytes.unwrap() / MIB, 40, "{summary}");
}

#[test]
fn a_leak_comes_first_beside_a_span_that_allocates_five_times_as_much() {
    let _turn = turn();
    let logs = tempdir().unwrap();
    assert!(program("leak").env("TRACEWRIGHT_DIR", logs.path()).output().unwrap().status.success());
    let summary = memory(&read(&saved_files(logs.path())[0]));
    assert_finds_the_leak(&summary);
    let heap = summary.memory.as_ref().unwrap();
    let first = memory_with(&read(&saved_files(logs.path())[0]), |options| options.top = Some(1));
    assert_eq!(Vec::from_iter(first.planes[0].rows.iter().map(|row| row.path.name())), ["request", "cache"]);
    assert!(first.to_string().contains("(3 more)"), "{first}");
    assert_eq!(
        (heap.peak_bytes / MIB, heap.at_peak[0].path.name(), heap.at_peak[0].bytes),
        (1024, "spike", 1024 * MIB)
    );
    let track = summary.counters.iter().find(|counter| counter.name == "heap/live_bytes").unwrap();
    assert_eq!(track.max, Some(heap.peak_bytes as f64));
    // The spike at the start is never touched, so its end is no growth outside the heap.
    assert!(heap.growth_outside_heap_bytes.is_none_or(|bytes| bytes < 100 << 20), "{summary}");
}

#[test]
fn a_killed_process_says_who_held_the_memory_long_after_their_spans_were_overwritten() {
    let _turn = turn();
    let rings = ring_folder();
    program("leak-until-killed")
        .env("TRACEWRIGHT_RING", rings.path())
        .env("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1")
        .output()
        .unwrap();
    let recovered = recover_only_ring(rings.path());
    let summary = memory(recovered.profile.space());
    assert_finds_the_leak(&summary);
    assert!(recovered.gaps.is_empty() && row(&summary, "request > cache").count == 0);
    // The last allocation came just before the kill.
    assert_eq!(mebibytes(&summary, "last"), [100, 100]);
    let text = LastMoments::of(recovered.profile.space()).to_string();
    assert!(
        text.split("live in the heap at the end").nth(1).unwrap().lines().nth(2).unwrap().ends_with("request > cache"),
        "{text}"
    );
    let selected = memory_with(recovered.profile.space(), |options| options.thread = Some("main".into()));
    assert!(selected.memory.unwrap().unselectable_live_bytes > 400 * MIB);
}

#[test]
fn bytes_go_to_the_span_that_allocated_or_resized_and_leave_out_children() {
    let _turn = turn();
    let (earlier, mut kept) = (block(64), Vec::new());
    let profile = capture(|| {
        let _outer = trace_me!("outer");
        drop(earlier);
        let (own, mut grown) = (block(2), block(8));
        let handed_over = on_thread("maker", || (trace_me!("made"), block(4)).1);
        {
            let _inner = trace_me!("inner");
            grown.reserve_exact(16 * MIB as usize);
            assert!(grown.try_reserve_exact(isize::MAX as usize / 2).is_err());
            drop(handed_over);
        }
        kept.extend([own, grown]);
    });
    let summary = memory(profile.space());
    assert_eq!(["outer", "outer > inner", "made"].map(|path| mebibytes(&summary, path)), [[10, 2], [16, 16], [4, 0]]);
    let heap = summary.memory.unwrap();
    assert!(heap.initial_bytes >= 64 * MIB && heap.live_bytes < heap.initial_bytes - 40 * MIB, "{heap:?}");
}

#[test]
fn a_span_is_not_said_to_hold_the_most_beside_more_that_is_in_no_span() {
    let (_turn, session) = (turn(), Session::start().unwrap());
    let _weights = block(200);
    let _cache = (trace_me!("cache"), block(16)).1;
    let findings = Digest::of(session.stop().unwrap().space(), &Default::default()).unwrap().findings();
    let memory = findings.iter().find(|finding| finding.topic() == Topic::Memory).unwrap().to_string();
    assert!(memory.contains("At the end, about 20"), "{memory}");
    assert!(memory.contains("MiB was in no span. Of the spans, cache held the most: about 16"), "{memory}");
}

#[test]
fn a_report_names_the_leak_beside_the_weights_even_if_main_frees_both() {
    let _turn = turn();
    let finding = |frees_both: bool| {
        let session = Session::start().unwrap();
        let load = |name: &'static str, mebibytes| {
            let _span = TraceMe::from_text(1, || name);
            block(mebibytes)
        };
        let mut held = vec![load("weights", 400)];
        held.extend((0..8).map(|_| load("cache", 16)));
        if frees_both {
            held.clear();
        }
        let findings = Digest::of(session.stop().unwrap().space(), &Default::default()).unwrap().findings();
        let memory = findings.iter().find(|finding| finding.topic() == Topic::Memory).unwrap();
        memory.to_string()
    };
    let (kept, freed) = (finding(false), finding(true));
    assert!(kept.contains("At the end, weights held the most: about 40"), "{kept}");
    assert!(kept.contains("Of the spans that repeat, cache held the most: about 12") && kept.ends_with("8 calls."));
    assert!(
        freed.contains("At the peak, weights held about 40") && freed.contains(" and cache held about 12"),
        "{freed}"
    );
}

#[test]
fn selecting_steps_selects_their_bytes() {
    let (_turn, mut kept) = (turn(), Vec::new());
    let profile = capture(|| (1..=4_u64).for_each(|n| kept.push((step!("infer", n, size = n), block(n)).1)));
    assert_eq!(mebibytes(&memory_with(profile.space(), |options| options.warmup = 1), "infer"), [9, 9]);
    let large = memory_with(profile.space(), |options| options.question.conditions = vec!["size>2".parse().unwrap()]);
    assert_eq!(mebibytes(&large, "infer"), [7, 7]);
}

#[test]
fn a_ring_keeps_the_paths_of_spans_that_outlive_chunks_or_have_names_of_their_own() {
    let (_turn, mut kept) = (turn(), Vec::new());
    let recorder = FlightRecorder::builder().memory_budget(256 << 10).start().unwrap();
    let noise = || (0..40_000).for_each(|_| drop(trace_me!("noise")));
    {
        let _serve = trace_me!("serve");
        let ended = trace_me!("ended");
        noise();
        drop(ended);
        // A session of another level gives each level a stream of its own.
        let _session = Session::builder().level(1).start().unwrap();
        let _layer = TraceMe::from_text(2, || "layer 7#n=1#");
        let _load = trace_me!("load");
        kept.push(block(3));
    }
    kept.push(block(5));
    noise();
    let summary = memory(recorder.snapshot().unwrap().space());
    assert_eq!((mebibytes(&summary, "serve > layer 7 > load"), row(&summary, "serve").count), ([3, 3], 0));
    assert!(summary.memory.unwrap().unassigned_live_bytes >= 5 * MIB);
    kept.clear();
    assert_eq!(mebibytes(&memory(recorder.snapshot().unwrap().space()), "serve > layer 7 > load"), [3, 0]);
}

#[test]
fn endless_names_leave_room_for_those_in_the_source() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().memory_budget(256 << 10).start().unwrap();
    (0..5000).for_each(|n| drop((trace_me!(name: format!("request {n}")), block(1))));
    let kept = (trace_me!("late"), block(2)).1;
    (0..40_000).for_each(|_| drop(trace_me!("noise")));
    let summary = memory(recorder.snapshot().unwrap().space());
    assert_eq!((mebibytes(&summary, "late"), kept.capacity() as u64), ([2, 2], 2 * MIB));
    assert!(mebibytes(&summary, "(other names)")[0] > 2000 && summary.planes[0].rows.len() < 2100);
}

#[test]
fn totals_are_exact_through_thousands_of_threads() {
    let _turn = turn();
    let status = status_of_child_with_threads(|| {
        let profile =
            capture(|| (0..5000).for_each(|_| mem::forget(on_thread("brief", || black_box(vec![0_u8; 1000])))));
        let heap = memory(profile.space()).memory.unwrap();
        // The rest is what the session itself holds.
        (5_000_000..5_400_000).contains(&(heap.live_bytes - heap.initial_bytes))
    });
    assert_eq!(status, 0);
}

#[test]
fn snapshots_inside_a_span_and_forks_never_meet_a_pools_allocation_in_a_deadlock() {
    let _turn = turn();
    let status = status_of_child_with_threads(|| {
        let (recorder, is_done) = (FlightRecorder::start().unwrap(), AtomicBool::new(false));
        let (_span, has_started) = (trace_me!("watch"), std::sync::Barrier::new(2));
        let _held: Vec<_> = (0..3000).map(|_| block(1)).collect();
        thread::scope(|scope| {
            let allocate = || {
                has_started.wait();
                while !is_done.load(SeqCst) {
                    drop(block(1));
                }
            };
            thread::Builder::new().name("busy".into()).spawn_scoped(scope, allocate).unwrap();
            has_started.wait();
            let child_works =
                || mebibytes(&memory(capture(|| drop((trace_me!("child"), block(6)))).space()), "child") == [6, 0];
            let all_work =
                (0..8).all(|_| recorder.snapshot().is_ok() && status_of_child_with_threads(child_works) == 0);
            is_done.store(true, SeqCst);
            all_work
        })
    });
    assert_eq!(status, 0);
}

#[test]
#[allow(unsafe_code)]
fn a_c_librarys_leak_is_growth_outside_the_heap_during_its_span() {
    let (_turn, mut leaked, mut kept) = (turn(), Vec::new(), Vec::new());
    let profile = capture(|| {
        let pause = || drop((trace_me!("idle"), thread::sleep(Duration::from_millis(150))));
        pause();
        kept.push((trace_me!("cache"), black_box(vec![1_u8; 64 << 20])).1);
        pause();
        for _ in 0..50 {
            drop((trace_me!("tokenize"), compute(Duration::from_millis(8))));
            let _infer = trace_me!("infer");
            // SAFETY: the block has that size.
            leaked.push(unsafe { libc::memset(black_box(libc::malloc(4 << 20)), 1, 4 << 20) });
        }
    });
    // SAFETY: each block is `malloc`'s, and is freed once.
    leaked.into_iter().for_each(|block| unsafe { libc::free(block) });
    let summary = memory(profile.space());
    let found = summary.memory.as_ref().unwrap();
    assert!((170..230).contains(&(found.growth_outside_heap_bytes.unwrap() >> 20)), "{summary}");
    assert_eq!(found.grew_during[0].path.name(), "infer", "{summary}");
    assert!(summary.to_string().contains(" MiB outside the heap"), "{summary}");
}
