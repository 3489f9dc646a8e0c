//! The thread that saves for a thread which cannot: one that is in a signal's handler, or may be.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{panic, process};

use tracewright_process::internal::{Background, CpuClock, cpu_time, own_id};
use tracewright_session::internal::Ending;

/// Null, or a watcher that is never freed. The child of a `fork` finds its parent's, and may start its own.
static WATCHER: AtomicPtr<Watcher> = AtomicPtr::new(ptr::null_mut());

pub(super) struct Watcher {
    process: u32,
    thread: Thread,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    is_woken: AtomicBool,
    /// The system's id of the thread.
    id: AtomicU64,
}

/// Starts one, unless this process has one or the system gives no thread.
pub(super) fn start() {
    if of_this_process().is_some() {
        return;
    }
    let shared = Arc::new(Shared::default());
    let own = Arc::clone(&shared);
    let started = Background::spawn("endings", move |_| {
        own.id.store(own_id(), SeqCst);
        while !own.is_woken.load(SeqCst) {
            thread::park();
        }
        let _ = panic::catch_unwind(|| super::save_once(Ending::Abrupt));
        super::keep_cause_of_death();
    });
    if let Some(thread) = started.ok().and_then(|started| started.detached().thread().cloned()) {
        WATCHER.store(Box::leak(Box::new(Watcher { process: process::id(), thread, shared })), SeqCst);
    }
}

/// A signal's handler may call this, and the watcher's methods.
#[allow(unsafe_code)]
pub(super) fn of_this_process() -> Option<&'static Watcher> {
    // SAFETY: the pointer is null, or comes from a box that was leaked.
    unsafe { WATCHER.load(SeqCst).as_ref() }.filter(|watcher| watcher.process == process::id())
}

impl Watcher {
    /// Has it save. Unparking is one atomic operation and one system call.
    pub(super) fn wake(&self) {
        self.shared.is_woken.store(true, SeqCst);
        self.thread.unpark();
    }

    /// `None` if the system does not say.
    pub(super) fn cpu_time(&self) -> Option<Duration> {
        cpu_time(CpuClock::Thread(self.shared.id.load(SeqCst)))
    }
}
