//! Forking while another thread records. A file of its own, so that no other test's locks are held.

#![cfg(unix)]
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use tracewright::{Session, SessionError, activity, instant, trace_me};
use tracewright_tests::{on_thread, outline};

/// Runs in the child, and says whether all was as it should be.
fn in_child(inherited: Session) -> bool {
    (0..10_000).for_each(|_| instant!("unrecorded"));
    let is_refused = matches!(inherited.stop(), Err(SessionError::Forked));
    let Ok(own) = Session::start() else { return false };
    instant!("child");
    is_refused
        && own.stop().is_ok_and(|profile| matches!(&outline(profile.space())[..], [only] if only.ends_with(": child")))
}

#[test]
fn a_child_neither_hangs_nor_has_its_parents_events() {
    static DONE: AtomicBool = AtomicBool::new(false);
    // Each of these ends through the recorder's lock.
    let busy = thread::spawn(|| {
        while !DONE.load(Relaxed) {
            let activities: Vec<_> = (0..10_000).map(|_| activity!("busy")).collect();
            drop(activities);
        }
    });
    on_thread("forking", || {
        for _ in 0..30 {
            let session = Session::start().unwrap();
            let span = trace_me!("parent");
            thread::sleep(std::time::Duration::from_millis(2));
            // SAFETY: the child runs only this crate's code and the allocator, which
            // the C library keeps usable, and leaves without running any destructor.
            let status = unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(20);
                    drop(span);
                    libc::_exit((!in_child(session)).into());
                }
                let mut status = -1;
                libc::waitpid(child, &raw mut status, 0);
                status
            };
            assert_eq!(status, 0);
            drop(span);
            assert!(outline(session.stop().unwrap().space()).contains(&"forking: parent".into()));
        }
    });
    DONE.store(true, Relaxed);
    busy.join().unwrap();
}
