//! The hand-off between recording threads and whoever stops them, in every
//! interleaving, on the real code. Run with `cargo xtask loom`.

#![cfg(tracewright_loom)]

use loom::thread;
use tracewright_traceme::recording::{Recording, RecordingOptions, Trace};
use tracewright_traceme::{Activity, TraceMe, Value};

/// Spans have run-time names here, because a call site's id would outlive an execution.
fn check(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 20_000;
    builder.preemption_bound = Some(3);
    builder.check(model);
}

fn start(memory_budget: usize) -> Recording {
    let mut options = RecordingOptions::default();
    options.memory_budget = memory_budget;
    Recording::start(options)
}

fn names(trace: &Trace) -> Vec<String> {
    let mut names = Vec::new();
    trace.visit(|event| names.push(event.name().to_owned()));
    names
}

#[test]
fn stop_sees_only_whole_records() {
    check(|| {
        let recording = start(1 << 20);
        let writer = thread::spawn(|| TraceMe::new(1, || "a long enough name").append("key", || 7));
        let trace = recording.stop();
        trace.visit(|event| {
            assert_eq!(event.name(), "a long enough name");
            assert!(event.arguments().all(|argument| argument == ("key", Value::Int(7))));
        });
        assert_eq!(trace.lost_events(), 0);
        drop(trace);
        writer.join().unwrap();
    });
}

#[test]
fn a_span_racing_with_a_restart_is_in_one_recording_at_most() {
    check(|| {
        let first = start(1 << 20);
        let writer = thread::spawn(|| ["a", "b"].into_iter().for_each(|name| drop(TraceMe::new(1, || name))));
        let first = first.stop();
        let second = start(1 << 20);
        writer.join().unwrap();
        let all = [names(&first), names(&second.stop())].concat().concat();
        assert!(["", "a", "b", "ab"].contains(&all.as_str()), "{all}");
    });
}

#[test]
fn an_end_racing_with_stop_reaches_a_chunk_that_was_handed_over() {
    check(|| {
        let recording = start(1 << 20);
        let activity = Activity::new(1, || "activity");
        let ender = thread::spawn(move || {
            let _outer = TraceMe::new(1, || "outer");
            // Too long for the first chunk, so `outer` ends in one that has been replaced.
            drop(TraceMe::new(1, || "x".repeat(480)));
            drop(activity);
        });
        let trace = recording.stop();
        let mut threads = Vec::new();
        trace.visit(|event| threads.push((event.thread().number(), event.is_clipped())));
        // An activity that has ended has moved to its ender.
        if let [(activity_thread, clipped), (ender_thread, _), ..] = threads[..] {
            assert_eq!(activity_thread == ender_thread, !clipped);
        }
        assert!(
            ["activity", "outer", &"x".repeat(480)]
                .starts_with(&names(&trace).iter().map(String::as_str).collect::<Vec<_>>())
        );
        drop(trace);
        ender.join().unwrap();
    });
}

#[test]
fn threads_racing_for_the_last_room_lose_nothing_uncounted() {
    check(|| {
        let recording = start(900);
        let other = thread::spawn(|| drop(TraceMe::new(1, || "other")));
        drop(TraceMe::new(1, || "main"));
        other.join().unwrap();
        let trace = recording.stop();
        assert_eq!((names(&trace).len(), trace.lost_events()), (1, 1));
        assert!(trace.recorded_bytes() <= 900);
    });
}
