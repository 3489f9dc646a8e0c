//! The thread that saves for a thread which cannot: one that is in a signal's handler, or may be.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{panic, process};

use tracewright_process::internal::{CpuClock, cpu_time, own_id};
use tracewright_session::internal::Ending;

use super::sleeper::Sleeper;

static THREAD: Sleeper = Sleeper::new();
/// The system's id of the thread.
static THREAD_ID: AtomicU64 = AtomicU64::new(0);
/// The process whose watcher has been woken, which the child of a `fork` is not.
static WOKEN_IN: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(super) struct Watcher(&'static Thread);

/// Starts one, unless this process has one or the system gives no thread.
pub(super) fn start() {
    THREAD.start("endings", || {
        THREAD_ID.store(own_id(), SeqCst);
        while WOKEN_IN.load(SeqCst) != process::id() {
            thread::park();
        }
        let _ = panic::catch_unwind(|| super::save_once(Ending::Abrupt));
        super::keep_cause_of_death();
    });
}

/// A signal's handler may call this, and the watcher's methods.
pub(super) fn of_this_process() -> Option<Watcher> {
    THREAD.of_this_process().map(Watcher)
}

impl Watcher {
    /// Has it save.
    pub(super) fn wake(self) {
        WOKEN_IN.store(process::id(), SeqCst);
        self.0.unpark();
    }

    /// `None` if the system does not say.
    pub(super) fn cpu_time(self) -> Option<Duration> {
        cpu_time(CpuClock::Thread(THREAD_ID.load(SeqCst)))
    }
}
