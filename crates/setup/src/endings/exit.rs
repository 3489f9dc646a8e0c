//! Saving at `exit`, within a deadline.
//!
//! A program may call `exit` from a signal's handler that has interrupted `malloc`, and saving allocates. So the
//! [watcher] saves, and the exiting thread only waits for as long as the save makes progress.

use std::panic;

use tracewright_process::internal::{is_own_thread, tell_without_allocating};
use tracewright_session::internal::Ending;

use super::patience::Patience;
use super::watcher;

#[allow(unsafe_code)]
pub(super) fn save_at_exit() {
    // SAFETY: the function does not unwind, and the C library forgets it if this code is unloaded.
    unsafe { libc::atexit(at_exit) };
}

extern "C" fn at_exit() {
    // A thread of ours takes no signals, and the watcher might have to wait for it.
    match watcher::of_this_process() {
        Some(watcher) if super::is_running() && !super::IS_SAVING.get() && !is_own_thread() => {
            watcher.wake();
            if !Patience::AT_THE_END.is_saved_in_time(watcher) {
                tell_without_allocating(
                    "tracewright: the program exits without waiting for its profile, since saving has stalled; \
                     call `exit` outside signal handlers, or return from `main`\n",
                );
            }
        }
        _ => drop(panic::catch_unwind(|| super::save_once(Ending::Abrupt))),
    }
    super::keep_cause_of_death();
}
