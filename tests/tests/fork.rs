//! Forking while another thread records. A file of its own, so that no other test's locks are held.

#![cfg(unix)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use tracewright::{DeviceTimeline, Session, SessionError, TracingBridge, activity, instant, trace_me};
use tracewright_tests::{on_thread, outline, status_of_child};

/// Takes every lock that instrumentation has.
fn use_every_lock(device: &DeviceTimeline) {
    let activities: Vec<_> = (0..200).map(|_| activity!("busy")).collect();
    for activity in activities {
        tracing::info_span!("busy", field = 1).in_scope(|| drop(activity));
        device.launch("busy").report("stream", 0..0);
    }
}

/// Runs in the child, and says whether all was as it should be.
fn in_child(inherited: Session, device: &DeviceTimeline) -> bool {
    use_every_lock(device);
    let Ok(own) = Session::start() else { return false };
    let is_refused = matches!(inherited.stop(), Err(SessionError::Forked)) && Session::start().is_err();
    instant!("child");
    is_refused && own.stop().is_ok_and(|profile| outline(profile.space()) == ["forking: child"])
}

#[test]
fn a_child_neither_hangs_nor_has_its_parents_events() {
    static DONE: AtomicBool = AtomicBool::new(false);
    TracingBridge::new().install().unwrap();
    let device = DeviceTimeline::new("npu", || 0);
    let shared = device.clone();
    let busy = thread::spawn(move || {
        while !DONE.load(Relaxed) {
            use_every_lock(&shared);
        }
    });
    on_thread("forking", || {
        for _ in 0..100 {
            let session = Session::start().unwrap();
            let span = trace_me!("parent");
            thread::sleep(std::time::Duration::from_millis(2));
            let mut inherited = Some((span, session));
            let status = status_of_child(|| {
                inherited.take().is_some_and(|(span, session)| (drop(span), in_child(session, &device)).1)
            });
            let (span, session) = inherited.unwrap();
            assert_eq!(status, 0);
            drop(span);
            assert!(outline(session.stop().unwrap().space()).contains(&"forking: parent".into()));
        }
    });
    DONE.store(true, Relaxed);
    busy.join().unwrap();
}
