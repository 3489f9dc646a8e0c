//! Saving at `exit`, within a deadline.
//!
//! A program may call `exit` from a signal's handler that has interrupted `malloc`, and saving allocates. So the
//! [watcher] saves, and the exiting thread only waits for as long as the save makes progress.

use std::time::{Duration, Instant};
use std::{panic, thread};

use tracewright_process::internal::{is_own_thread, tell_without_allocating};
use tracewright_session::internal::{Ending, cpu_time_of_saver};

use super::watcher::{self, Watcher};

const LONGEST_STALL: Duration = Duration::from_secs(5);
/// A thread that spins on a lock seems to make progress.
const LONGEST_SAVE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(1);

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
            if !is_saved_in_time(watcher) {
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

fn is_saved_in_time(watcher: &Watcher) -> bool {
    let began = Instant::now();
    let (mut progress, mut progressed_at) = ([None; 2], began);
    while super::is_running() {
        let now = [watcher.cpu_time(), cpu_time_of_saver()];
        if now != progress || now[0].is_none() {
            (progress, progressed_at) = (now, Instant::now());
        }
        if progressed_at.elapsed() > LONGEST_STALL || began.elapsed() > LONGEST_SAVE {
            return false;
        }
        thread::sleep(PAUSE);
    }
    true
}
