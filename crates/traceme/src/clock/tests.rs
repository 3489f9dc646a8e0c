//! Clocks that misbehave, simulated by moving this thread's counter.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{SKEW, ticks_in};
use crate::recording::Recording;
use crate::store::Capture;
use crate::trace_me;

/// Every recording in the process sees every span.
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn a_clock_that_jumps_keeps_every_span_in_order_and_in_bounds() {
    let _turn = TURN.lock();
    // Within a chunk's slack, beyond it, and beyond the range of a head.
    for (jump, comes_back) in [(-1 << 31, true), (-1 << 31, false), (-1 << 38, true), (1 << 41, true)] {
        SKEW.set(1 << 40);
        let recording = Recording::start();
        let outer = trace_me!("outer");
        drop(trace_me!("before"));
        let across = trace_me!("across");
        SKEW.set((1 << 40) + jump);
        drop(across);
        drop(trace_me!("after"));
        if comes_back {
            SKEW.set(1 << 40);
        }
        drop(trace_me!("last"));
        drop(outer);
        let trace = recording.stop();
        let elapsed = trace.started().elapsed();

        let mut seen = Vec::new();
        let findings = trace.visit(|event| seen.push((event.name().to_owned(), event.nanos())));
        let names: Vec<_> = seen.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(names, ["outer", "before", "across", "after", "last"], "jump {jump}");
        assert!(seen.is_sorted_by_key(|(_, nanos)| nanos.start), "jump {jump}: {seen:?}");
        for (_, nanos) in &seen {
            assert!(nanos.start <= nanos.end && Duration::from_nanos(nanos.end) <= elapsed, "jump {jump}: {seen:?}");
        }
        assert!(findings.backward_stamps > 0, "jump {jump}");
        assert_eq!(trace.lost_events(), 0);
    }
}

/// While a laptop sleeps the counter runs on, and the system's clock does not.
#[test]
fn a_sleep_leaves_durations_right_and_is_reported() {
    let _turn = TURN.lock();
    for sleep in [Duration::from_millis(300), Duration::from_secs(20), Duration::from_secs(8 * 3600)] {
        SKEW.set(0);
        let capture = Capture::start(Default::default());
        let timed = || {
            let outside = Instant::now();
            let span = trace_me!("timed");
            std::thread::sleep(Duration::from_millis(10));
            drop(span);
            outside.elapsed()
        };
        let before = timed();
        SKEW.set(ticks_in(sleep) as i64);
        let after = timed();

        let mut durations = Vec::new();
        let findings = capture.stop().visit(|event| durations.push((event.nanos.end - event.nanos.start) as f64 / 1e9));
        assert_eq!(durations.len(), 2);
        for (duration, outside) in durations.into_iter().zip([before, after]) {
            assert!((0.0099..outside.as_secs_f64() * 1.01).contains(&duration), "{duration} s beside {outside:?}");
        }
        assert!((0.98..1.02).contains(&findings.slept.div_duration_f64(sleep)), "{findings:?}");
    }
}
