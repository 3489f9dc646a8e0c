use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle, Thread};
use std::{mem, process};

use crate::SessionError;

thread_local! {
    /// Which of these threads this is, or 0. Unlike `thread::current`, it can be read while the process exits.
    static OWN_ID: Cell<u64> = const { Cell::new(0) };
}

/// A thread that is joined when this is dropped, except in the child of a `fork`, which does not have it.
#[derive(Debug)]
pub(crate) struct Background<T> {
    thread: Option<JoinHandle<T>>,
    id: u64,
    process: u32,
}

impl<T: Send + 'static> Background<T> {
    pub(crate) fn spawn(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<Self, SessionError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            OWN_ID.set(id);
            work()
        });
        let thread = thread.map_err(SessionError::Thread)?;
        Ok(Self { thread: Some(thread), id, process: process::id() })
    }
}

impl<T> Background<T> {
    pub(crate) fn handle(&self) -> Option<&Thread> {
        self.thread.as_ref().filter(|_| self.process == process::id()).map(JoinHandle::thread)
    }

    pub(crate) fn join(&mut self) -> Option<T> {
        let (is_ours, thread) = (self.handle().is_some(), self.thread.take()?);
        if !is_ours {
            mem::forget(thread);
            return None;
        }
        // A callback on that thread may drop its owner, or end the process.
        if OWN_ID.get() == self.id { None } else { thread.join().ok() }
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.join();
    }
}
