//! Who a recording thread is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tracewright_process::internal::{CpuClock, cpu_time, own_id, own_name};
use tracewright_record::Thread;
use tracewright_record::internal::{prefix, thread};

/// Every chunk's header repeats the name.
const MAX_NAME_BYTES: usize = 256;

/// A thread that has recorded something.
#[derive(Debug)]
pub struct Identity {
    number: u64,
    name: Box<str>,
    os_id: AtomicU64,
    /// Zero until the thread exits.
    cpu_nanos_at_exit: AtomicU64,
}

impl Identity {
    pub(super) fn of_this_thread() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        let name = own_name().unwrap_or_else(|| format!("thread {number}"));
        let name = prefix(&name, MAX_NAME_BYTES).into();
        Self { number, name, os_id: AtomicU64::new(own_id()), cpu_nanos_at_exit: AtomicU64::new(0) }
    }

    /// Called on the thread itself in each epoch, since a `fork` changes its id.
    pub(super) fn refresh_os_id(&self) {
        self.os_id.store(own_id(), Relaxed);
    }

    /// Called on the thread itself, whose CPU clock is about to go away.
    #[cfg_attr(tracewright_loom, allow(dead_code))]
    pub(super) fn note_exit(&self) {
        self.cpu_nanos_at_exit.store(cpu_time(CpuClock::Own).map_or(0, |time| time.as_nanos() as u64), Relaxed);
    }

    /// No other thread of the process has had this number.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The name that it had at its first record.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The system's id of the thread, or 0.
    pub fn os_id(&self) -> u64 {
        self.os_id.load(Relaxed)
    }

    /// `None` while the thread lives.
    pub fn cpu_time_at_exit(&self) -> Option<Duration> {
        let nanos = self.cpu_nanos_at_exit.load(Relaxed);
        (nanos > 0).then(|| Duration::from_nanos(nanos))
    }

    pub(crate) fn describe(&self) -> Thread {
        thread(self.number, self.os_id(), &self.name)
    }

    /// What it costs a budget to remember a thread that ended an activity, with the line that it will get.
    pub fn bytes(&self) -> usize {
        512 + self.name.len()
    }
}
