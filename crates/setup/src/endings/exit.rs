//! Saving at `exit`, within a deadline.
//!
//! A program may call `exit` from a signal's handler that has interrupted `malloc`, and saving allocates. So the
//! [watcher] saves, and the exiting thread only waits for as long as the save makes progress.

use std::ffi::{c_int, c_void};
use std::{env, mem, panic};

use tracewright_process::internal::{is_own_thread, keep_own_library, tell_without_allocating};
use tracewright_session::internal::Ending;

use super::patience::Patience;
use super::watcher;

#[allow(unsafe_code)]
pub(super) fn save_at_exit() {
    // SAFETY: the function does not unwind, and the C library forgets it if this code is unloaded.
    unsafe { libc::atexit(at_exit) };
    save_at_end_of_python();
}

/// After Ctrl-C, Python shuts down in good order and then kills itself, so `exit` is never called. A program that only
/// embeds Python may go on after that shutdown.
#[allow(unsafe_code)]
fn save_at_end_of_python() {
    type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    let program = env::current_exe().unwrap_or_default();
    if !program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
        || keep_own_library().is_none()
    {
        return;
    }
    // SAFETY: the name ends with a zero, and Python's function of that name has this signature. It only notes the
    // pointer, whose library is never unloaded.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"Py_AtExit".as_ptr());
        if let Some(add) = mem::transmute::<*mut c_void, Option<AtExit>>(found) {
            add(at_exit);
        }
    }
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
