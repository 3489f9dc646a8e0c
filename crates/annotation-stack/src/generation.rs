//! The process-wide switch. It counts its changes, so that a thread can tell
//! that its frames are left over from an earlier capture.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Odd while enabled.
static GENERATION: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(crate) fn current() -> u64 {
    GENERATION.load(Relaxed)
}

/// Turns annotations on or off for the whole process.
///
/// A change empties every thread's stack. Asking for the state that already
/// holds changes nothing.
pub fn enable(on: bool) {
    // `Err` only says that there was nothing to change.
    let _ =
        GENERATION.fetch_update(Relaxed, Relaxed, |generation| ((generation & 1 == 1) != on).then_some(generation + 1));
}

/// Whether anyone is reading annotations. One load.
#[inline]
pub fn is_enabled() -> bool {
    current() & 1 == 1
}
