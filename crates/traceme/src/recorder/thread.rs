use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::usage;

/// A thread that took part in a recording.
#[derive(Debug)]
pub struct Thread {
    number: u64,
    name: Box<str>,
    system_id: AtomicU64,
    /// Zero until it exits.
    cpu_nanos_at_exit: AtomicU64,
}

impl Thread {
    pub(super) fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        // `current` panics in a C library's destructor that runs after Rust's own.
        let handle = std::panic::catch_unwind(std::thread::current).ok();
        let name = match handle.as_ref().and_then(|handle| handle.name()) {
            Some(name) => name.into(),
            None => format!("thread {number}").into(),
        };
        Self { number, name, system_id: AtomicU64::new(0), cpu_nanos_at_exit: AtomicU64::new(0) }
    }

    /// Called on this thread for each chunk, since a `fork` changes its id.
    pub(super) fn note_system_id(&self) {
        self.system_id.store(usage::own_id(), Relaxed);
    }

    /// Called on this thread, whose clock is about to go away.
    #[cfg_attr(tracewright_loom, allow(dead_code))]
    pub(super) fn note_exit(&self) {
        self.cpu_nanos_at_exit.store(usage::own_cpu_time().map_or(0, |time| time.as_nanos() as u64), Relaxed);
    }

    #[doc(hidden)]
    pub fn system_id(&self) -> u64 {
        self.system_id.load(Relaxed)
    }

    #[doc(hidden)]
    pub fn cpu_time_at_exit(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.cpu_nanos_at_exit.load(Relaxed))).filter(|time| !time.is_zero())
    }

    /// Unique in the process, counted from 1 in the order of first events.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The thread's name, or `thread N` if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.name.len()
    }
}
