//! Lets a program that is exiting tell a long save from one that is stuck.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tracewright_process::internal::{CpuClock, cpu_time, own_id};

const NOBODY: u64 = 0;

/// The system's id of the thread that last began to encode or to write a profile, until it has finished.
static SAVER: AtomicU64 = AtomicU64::new(NOBODY);

pub(crate) struct Saving(u64);

impl Saving {
    pub(crate) fn begin() -> Self {
        let thread = own_id();
        SAVER.store(thread, Relaxed);
        Self(thread)
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        let _ = SAVER.compare_exchange(self.0, NOBODY, Relaxed, Relaxed);
    }
}

/// A figure that changes for as long as a profile is being encoded or written. It takes no lock and no memory.
pub fn cpu_time_of_saver() -> Option<Duration> {
    match SAVER.load(Relaxed) {
        NOBODY => None,
        thread => cpu_time(CpuClock::Thread(thread)),
    }
}
