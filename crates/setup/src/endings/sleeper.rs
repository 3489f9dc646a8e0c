//! A thread that sleeps until the process ends, and that a signal's handler can find.

use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::thread::Thread;
use std::{process, ptr};

use tracewright_process::internal::Background;

/// Null, or a thread that is never freed. The child of a `fork` finds its parent's, and may start its own.
pub(super) struct Sleeper(AtomicPtr<Started>);

struct Started {
    process: u32,
    thread: Thread,
}

impl Sleeper {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Starts the thread, unless this process has it. Returns whether the process has it now.
    pub(super) fn start(&self, name: &str, work: fn()) -> bool {
        if self.of_this_process().is_none()
            && let Ok(started) = Background::spawn(name, move |_| work())
            && let Some(thread) = started.detached().thread().cloned()
        {
            self.0.store(Box::leak(Box::new(Started { process: process::id(), thread })), SeqCst);
        }
        self.of_this_process().is_some()
    }

    /// A signal's handler may call this, and unpark the thread, which is one atomic operation and one system call.
    #[allow(unsafe_code)]
    pub(super) fn of_this_process(&self) -> Option<&'static Thread> {
        // SAFETY: the pointer is null, or comes from a box that was leaked.
        let started = unsafe { self.0.load(SeqCst).as_ref() }?;
        (started.process == process::id()).then_some(&started.thread)
    }
}
