//! Whatever a program does with its spans, the recorder does not hurt it.

#![cfg(not(tracewright_loom))]

mod common;

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc;
use std::{fmt, mem, panic, thread};

use common::{on_thread, record, seen, texts, turn};
use tracewright_traceme::recording::Recording;
use tracewright_traceme::{TraceMe, Value, instant, trace_me};

#[test]
fn spans_in_a_thread_local_destructor_are_kept_or_counted() {
    struct Late(#[allow(dead_code)] Option<TraceMe>);
    impl Drop for Late {
        fn drop(&mut self) {
            let _span = trace_me!("in destructor");
        }
    }
    thread_local!(static LATE: RefCell<Option<Late>> = const { RefCell::new(None) });

    let _turn = turn();
    // Destructors run in an order that depends on which was registered first.
    for ours_first in [true, false] {
        let recording = Recording::start();
        on_thread("exiting", || {
            if !ours_first {
                LATE.with(|_| ());
            }
            let held = trace_me!("held until exit");
            LATE.set(Some(Late(Some(held))));
        });
        let trace = recording.stop();
        let events = texts(&trace);
        assert_eq!(events[0], "held until exit");
        assert_eq!(events.len() as u64 + trace.lost_events(), 2);
    }
}

#[test]
fn an_argument_may_record_or_fail_to_format() {
    struct Nosy;
    impl fmt::Display for Nosy {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            let _span = trace_me!("formatting", depth = 1);
            f.write_str("half")?;
            Err(fmt::Error)
        }
    }
    let _turn = turn();
    let events = record(|| drop(trace_me!("outer", value = format_args!("{Nosy}"))));
    assert_eq!(events, ["formatting depth=Int(1)", r#"outer value=Text("half")"#]);
}

#[test]
fn an_argument_that_panics_leaves_the_recorder_whole() {
    fn explode() -> u8 {
        panic!("the caller's own panic")
    }
    let _turn = turn();
    let events = record(|| {
        let unwound = panic::catch_unwind(|| {
            let _outer = trace_me!("unwound");
            let _inner = trace_me!("never begun", first = "text", second = explode());
        });
        assert!(unwound.is_err());
        instant!("after");
    });
    assert_eq!(events, ["unwound", "after"]);
}

#[test]
fn guards_dropped_out_of_order_or_forgotten_keep_their_own_ends() {
    let _turn = turn();
    let recording = Recording::start();
    let (first, second) = (trace_me!("first"), trace_me!("second"));
    mem::forget(trace_me!("forgotten"));
    drop(first);
    thread::sleep(std::time::Duration::from_millis(1));
    drop(second);
    let events = seen(&recording.stop());
    assert!(events.iter().map(|event| &event.text).eq(["first", "second", "forgotten (clipped)"]));
    assert!(events[0].nanos.end < events[1].nanos.end && events[1].nanos.end <= events[2].nanos.end);
}

#[test]
fn a_span_belongs_only_to_the_recording_it_began_in() {
    let _turn = turn();
    let before = trace_me!("before start");
    let first = Recording::start();
    let across = trace_me!("across");
    drop(before);
    let first = first.stop();

    let second = Recording::start();
    let own = trace_me!("own");
    across.append("late", || 1);
    drop(across);
    assert_eq!(texts(&second.stop()), ["own (clipped)"]);
    drop(own);
    assert_eq!(texts(&first), ["across (clipped)"]);
}

#[test]
fn ten_thousand_captures_under_load_leak_nothing() {
    let _turn = turn();
    let (done, issued) = (AtomicBool::new(false), AtomicU64::new(0));
    let numbers = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                let _span = trace_me!("load", n = issued.fetch_add(1, SeqCst));
                thread::yield_now();
            }
        });
        let capture = |capture: u64| {
            let (issued_before, recording) = (issued.load(SeqCst), Recording::start());
            instant!("own", n = capture);
            thread::yield_now();
            let trace = recording.stop();
            let (mut own, mut load) = (Vec::new(), Vec::new());
            trace.visit(|event| {
                let Some((_, Value::Uint(n))) = event.arguments().next() else { return };
                if event.name() == "own" { &mut own } else { &mut load }.push(n);
            });
            (issued_before, own, load, trace.lost_events())
        };
        let numbers: Vec<_> = (0..10_000).map(capture).collect();
        done.store(true, SeqCst);
        numbers
    });

    let mut all_load = Vec::new();
    for (capture, (issued_before, own, load, lost)) in (0..).zip(numbers) {
        assert_eq!((own, lost), (vec![capture], 0));
        // One span may have had its number already, and begun after the start.
        assert!(load.iter().all(|n| n + 1 >= issued_before), "capture {capture} has {load:?}, from before it");
        all_load.extend(load);
    }
    assert!(!all_load.is_empty() && all_load.is_sorted_by(|a, b| a < b));
}

#[test]
fn ten_thousand_threads_that_have_exited_are_all_kept() {
    let _turn = turn();
    let recording = Recording::builder().memory_budget(10 << 20).start();
    for n in 0..10_000 {
        on_thread(&n.to_string(), || drop(trace_me!("short")));
    }
    let trace = recording.stop();
    assert!(seen(&trace).into_iter().map(|event| event.thread).eq((0..10_000).map(|n| n.to_string())));
    assert_eq!(trace.lost_events(), 0);
}

#[test]
fn a_thread_that_is_blocked_for_good_does_not_hold_up_stop() {
    let _turn = turn();
    let recording = Recording::start();
    let (sender, blocked) = mpsc::channel();
    thread::spawn(move || {
        instant!("before");
        let _span = trace_me!("stuck");
        sender.send(()).unwrap();
        loop {
            thread::park();
        }
    });
    blocked.recv().unwrap();
    assert_eq!(texts(&recording.stop()), ["before", "stuck (clipped)"]);
    assert!(record(|| ()).is_empty());
}

#[test]
fn a_full_budget_counts_every_loss_and_still_ends_what_it_began() {
    let _turn = turn();
    let emitters: [fn(u32); 2] =
        [|_| drop(trace_me!("plain")), |n| drop(trace_me!(name: format!("a new name each time {n:0100}")))];
    for (emit, bytes_each) in emitters.into_iter().zip([16, 121]) {
        for budget in [0, 100, 4096, 300_000] {
            let recording = Recording::builder().memory_budget(budget).start();
            let outer = trace_me!("outer");
            thread::scope(|scope| {
                scope.spawn(|| (0..30_000).for_each(emit));
                (0..30_000).for_each(emit);
            });
            drop(outer);
            let trace = recording.stop();
            let findings = trace.visit(|_| ());
            assert_eq!((findings.events + trace.lost_events(), findings.clipped_spans), (60_001, 0));
            assert!(
                trace.recorded_bytes() <= budget && findings.events.saturating_sub(1) as usize * bytes_each <= budget
            );
            assert!(
                findings.events as usize * bytes_each >= budget.saturating_sub(1000) / 2,
                "{findings:?} in {budget}"
            );
        }
    }
}

#[test]
fn text_too_large_for_the_budget_costs_only_itself() {
    let _turn = turn();
    let recording = Recording::builder().memory_budget(1 << 20).start();
    let (fits, too_large) = ("x".repeat(200_000), "x".repeat(2 << 20));
    instant!("too large", text = too_large);
    trace_me!("kept").append("text", || &too_large);
    instant!(name: &fits);
    let trace = recording.stop();
    assert_eq!(texts(&trace), ["kept", &fits]);
    assert_eq!((trace.lost_events(), trace.lost_arguments()), (1, 1));
}

#[test]
fn a_full_recording_does_not_starve_one_with_room() {
    let _turn = turn();
    let small = Recording::builder().level(1).memory_budget(4096).start();
    let large = Recording::start();
    for _ in 0..20_000 {
        drop((trace_me!("critical"), TraceMe::new(2, || "info")));
    }
    let (small, large) = (small.stop(), large.stop());
    assert_eq!((texts(&large).len(), large.lost_events()), (40_000, 0));
    assert_eq!(texts(&small).len() as u64 + small.lost_events(), 20_000);
    assert!(small.lost_events() > 0 && small.recorded_bytes() <= 4096);
}
