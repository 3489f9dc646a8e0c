//! An *era* of sampling lasts from the start of one recording to the next start, or until none runs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::account;

/// The stamp of the last start of a recording, or 0 while none runs.
pub(crate) static ERA: AtomicU64 = AtomicU64::new(0);
/// The samples of small allocations since the last start.
pub(crate) static SAMPLES_TAKEN: AtomicU64 = AtomicU64::new(0);

/// Has sampling begin afresh, for a recording that starts at `stamp`.
pub(crate) fn restart(stamp: u64) {
    SAMPLES_TAKEN.store(0, Relaxed);
    ERA.store(stamp, Relaxed);
    account::make_all_due();
}

pub(crate) fn stop() {
    ERA.store(0, Relaxed);
}
