//! A signal handler that records spans, and keeps interrupting a thread that does. A file of its own, since the
//! handler is process-wide.

#![cfg(all(unix, not(tracewright_loom)))]
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use tracewright_traceme::recording::Recording;
use tracewright_traceme::{Value, trace_me};

static HANDLED: AtomicU64 = AtomicU64::new(0);

extern "C" fn on_signal(_: libc::c_int) {
    let _span = trace_me!("handler", text = "from the handler");
    HANDLED.fetch_add(1, SeqCst);
}

#[test]
fn a_span_that_interrupts_a_span_is_kept_or_counted() {
    let recording = Recording::builder().memory_budget(64 << 20).start();
    let has_begun = std::sync::Barrier::new(2);
    // SAFETY: the handler only records and counts.
    let target = unsafe {
        libc::signal(libc::SIGUSR1, on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t);
        libc::pthread_self() as usize
    };
    let mut emitted = 0_u64;
    thread::scope(|scope| {
        let interrupter = scope.spawn(|| {
            // A handler that interrupts `malloc`, as while this thread is spawned, may not need a new chunk.
            has_begun.wait();
            while HANDLED.load(SeqCst) < 3000 {
                // SAFETY: the target outlives this thread.
                unsafe { libc::pthread_kill(target as libc::pthread_t, libc::SIGUSR1) };
                thread::sleep(std::time::Duration::from_micros(20));
            }
        });
        has_begun.wait();
        while !interrupter.is_finished() {
            drop(trace_me!("work", n = emitted, text = "a few words of text"));
            emitted += 1;
        }
    });

    let trace = recording.stop();
    let mut next = 0;
    let findings = trace.visit(|event| match (event.name(), &event.arguments().collect::<Vec<_>>()[..]) {
        ("work", [("n", Value::Uint(n)), ("text", text)]) if *n >= next && *text == "a few words of text".into() => {
            next = n + 1
        }
        ("handler", [("text", text)]) if *text == "from the handler".into() => {}
        other => panic!("{other:?} is garbled"),
    });
    assert_eq!((findings.events + trace.lost_events(), findings.clipped_spans), (emitted + HANDLED.load(SeqCst), 0));
}
