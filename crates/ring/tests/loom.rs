//! The hand-off between recording threads and whoever stops them or takes a snapshot, in every
//! interleaving, on the real code. Run with `cargo xtask loom`.

#![cfg(tracewright_loom)]

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use loom::thread;
use tracewright_ring::internal::Ring;
use tracewright_totals::internal::Timer;
use tracewright_traceme::internal::{Capture, Plan, Records};
use tracewright_traceme::{Activity, TraceMe};

/// Runs `model` in every interleaving. Its outcomes must be exactly `expected`,
/// which also shows that the race was reached from both sides.
///
/// Spans have run-time names here, because a call site's id would outlive an execution.
fn check(expected: &[&str], model: fn() -> String) {
    let outcomes = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = Arc::clone(&outcomes);
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 20_000;
    builder.check(move || {
        let outcome = model();
        seen.lock().unwrap().insert(outcome);
    });
    assert_eq!(*outcomes.lock().unwrap(), expected.iter().map(ToString::to_string).collect());
}

fn start(memory_budget: usize) -> Capture {
    Capture::start(Plan { memory_budget, ..Plan::default() })
}

/// Each event's name and arguments, and a `…` if it was clipped.
fn describe(trace: &Records) -> String {
    let mut events = Vec::new();
    trace.visit(|event| {
        let arguments: Vec<_> = event.arguments().map(|(key, value)| format!(" {key}={value:?}")).collect();
        events.push(format!("{}{}{}", event.name.trim(), arguments.concat(), if event.is_clipped { "…" } else { "" }));
    });
    events.join(", ")
}

#[test]
fn stop_sees_only_whole_records() {
    check(
        &["", "two words long…", "two words long", "two words long key=Int(7)…", "two words long key=Int(7)"],
        || {
            let recording = start(1 << 20);
            let writer = thread::spawn(|| TraceMe::new(1, || "two words long").append("key", || 7));
            let trace = recording.stop();
            let outcome = describe(&trace);
            assert_eq!(trace.lost.events, 0);
            drop(trace);
            writer.join().unwrap();
            outcome
        },
    );
}

#[test]
fn a_span_racing_with_a_restart_is_in_one_recording_at_most() {
    check(&["|", "a|", "a, b|", "|b", "|a, b", "a|b"], || {
        let first = start(1 << 20);
        let writer = thread::spawn(|| ["a", "b"].into_iter().for_each(|name| drop(TraceMe::new(1, || name))));
        let first = first.stop();
        let second = start(1 << 20);
        writer.join().unwrap();
        format!("{}|{}", describe(&first), describe(&second.stop())).replace('…', "")
    });
}

#[test]
fn an_end_racing_with_stop_reaches_a_chunk_that_was_handed_over() {
    check(&["", "outer…", "outer", "outer…, long…", "outer…, long", "outer, long"], || {
        let recording = start(1 << 20);
        let writer = thread::spawn(|| {
            let _outer = TraceMe::new(1, || "outer");
            // Too long for the first chunk, so `outer` ends in one that has been replaced.
            drop(TraceMe::new(1, || format!("{:480}", "long")));
        });
        let outcome = describe(&recording.stop());
        writer.join().unwrap();
        outcome
    });
}

#[test]
fn an_activity_racing_with_stop_moves_only_if_it_has_ended() {
    check(&["clipped: true, moved: false", "clipped: false, moved: true"], || {
        let recording = start(1 << 20);
        drop(TraceMe::new(1, || "on the starting thread"));
        let activity = Activity::new(1, || "activity");
        let ender = thread::spawn(move || drop(activity));
        let mut events = Vec::new();
        recording.stop().visit(|event| events.push((event.is_clipped, event.thread.number())));
        ender.join().unwrap();
        format!("clipped: {}, moved: {}", events[1].0, events[1].1 != events[0].1)
    });
}

#[test]
fn threads_racing_for_the_last_room_lose_nothing_uncounted() {
    check(&["main", "other"], || {
        let recording = start(900);
        let other = thread::spawn(|| drop(TraceMe::new(1, || "other")));
        drop(TraceMe::new(1, || "main"));
        other.join().unwrap();
        let trace = recording.stop();
        assert!(trace.lost.events == 1 && trace.bytes <= 900);
        describe(&trace)
    });
}

/// It holds four chunks, of one [`filler`] each.
fn small_ring(limits: &[(String, Duration)]) -> Ring {
    Ring::start(Plan { memory_budget: 5600, ..Plan::default() }, Duration::MAX, limits, None)
}

fn filler(name: &str) {
    drop(TraceMe::new(1, || format!("{name:400}")));
}

/// Also checks that each event begins within the first, and has ended if that has.
fn describe_snapshot(trace: &Records) -> String {
    let mut first = None;
    let findings = trace.visit(|event| {
        let (outer, is_clipped) = first.get_or_insert((event.nanos.clone(), event.is_clipped));
        assert!(outer.start <= event.nanos.start && event.nanos.end <= outer.end);
        assert!(*is_clipped || !event.is_clipped);
    });
    format!("{} +{}", describe(trace), findings.hidden_events + trace.overwritten_events)
}

#[test]
fn a_snapshot_racing_with_an_overwrite_has_the_long_span_once_and_whole() {
    let outcomes = [
        "outer key=Int(7)…, a, b, c +0",
        "outer key=Int(7)…, b, c +1",
        "outer key=Int(7)…, b, c, d +1",
        "outer key=Int(7), b, c +1",
        "outer key=Int(7), b, c, d +1",
    ];
    check(&outcomes, || {
        let ring = Arc::new(small_ring(&[]));
        let outer = TraceMe::new(1, || "outer");
        outer.append("key", || 7);
        ["a", "b", "c"].into_iter().for_each(filler);
        let shared = Arc::clone(&ring);
        let reader = thread::spawn(move || shared.snapshot().unwrap());
        filler("d");
        // Reading the clock is no event to loom, so it needs a reason to switch threads before this end reads it.
        thread::yield_now();
        drop(outer);
        describe_snapshot(&reader.join().unwrap())
    });
}

#[test]
fn a_snapshot_that_is_read_while_spans_end_is_well_nested() {
    check(&["outer…, inner… +0", "outer…, inner +0", "outer, inner +0"], || {
        let ring = Arc::new(small_ring(&[]));
        let (outer, inner) = (TraceMe::new(1, || "outer"), TraceMe::new(1, || "inner"));
        let shared = Arc::clone(&ring);
        let reader = thread::spawn(move || {
            let trace = shared.snapshot().unwrap();
            let mut clipped = Vec::new();
            trace.visit(|event| clipped.push(if event.is_clipped { "…" } else { "" }));
            format!("outer{}, inner{} +0", clipped[0], clipped[1])
        });
        drop((inner, outer));
        reader.join().unwrap()
    });
}

#[test]
fn an_activity_that_ends_while_its_chunk_is_overwritten_keeps_its_end_and_raises_one_alarm() {
    check(&["activity, c, d, e"], || {
        let ring = small_ring(&[("activity".into(), Duration::ZERO)]);
        ring.arm(std::thread::current());
        let activity = Activity::new(1, || "activity");
        // The first shares the activity's chunk.
        ["a", "b", "c", "d"].into_iter().for_each(filler);
        let ender = thread::spawn(move || drop(activity));
        filler("e");
        ender.join().unwrap();
        assert_eq!(ring.take_alarm().unwrap().passed_over, 0);
        describe(&ring.snapshot().unwrap())
    });
}

#[test]
fn a_timer_counts_an_activity_once_that_ends_while_its_chunk_is_retired() {
    check(&["0 then 1", "1 then 1"], || {
        let timer = Timer::start(1, vec!["activity".into()]);
        let activity = Activity::new(1, || "activity");
        let ender = thread::spawn(move || drop(activity));
        ["a", "b"].into_iter().for_each(filler);
        let meanwhile = timer.read()[0].count;
        ender.join().unwrap();
        format!("{meanwhile} then {}", timer.read()[0].count)
    });
}
