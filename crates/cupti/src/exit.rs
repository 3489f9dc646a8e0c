//! Gets the last records from CUPTI when the process exits, before CUDA's own exit handlers take it apart.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::requests;

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static MAY_GO_ON: AtomicBool = AtomicBool::new(false);

/// Handlers run in the reverse of the order in which they were added. So call this once CUPTI has been loaded, and again
/// once the program is using the driver.
#[allow(unsafe_code)]
pub(crate) fn add_handler() {
    // SAFETY: the function does not unwind, and the C library forgets it if this code is unloaded.
    unsafe { libc::atexit(wait_for_tracer) };
}

/// It does not allocate, since a signal's handler may have called `exit`.
extern "C" fn wait_for_tracer() {
    if !HAS_BEGUN.swap(true, SeqCst) {
        requests::wake_and_wait(|| MAY_GO_ON.load(SeqCst));
    }
}

pub(crate) fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
}

/// The tracer's thread calls this when it will call CUPTI no more.
pub(crate) fn let_go_on() {
    MAY_GO_ON.store(true, SeqCst);
}
