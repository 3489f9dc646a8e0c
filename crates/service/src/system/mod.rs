//! The clock, the ids and the socket that Arm's tools expect.

#[cfg_attr(all(any(target_os = "linux", target_os = "android"), not(tracewright_portable)), path = "linux.rs")]
#[cfg_attr(any(not(any(target_os = "linux", target_os = "android")), tracewright_portable), path = "portable.rs")]
mod platform;

use std::cell::Cell;

pub(crate) use platform::Socket;

/// The time for an event or a sample, in nanoseconds. On Linux it is `CLOCK_MONOTONIC_RAW`, like gatord's.
pub fn now_ns() -> u64 {
    platform::now_ns()
}

/// Asking the system costs more than the rest of an event. `pid` tells a forked child that its thread is another.
pub(crate) fn thread_id(pid: u32) -> u64 {
    thread_local! {
        static KNOWN: Cell<Option<(u32, u64)>> = const { Cell::new(None) };
    }
    let known = KNOWN.get().filter(|&(known, _)| known == pid).unwrap_or_else(|| (pid, platform::new_thread_id()));
    KNOWN.set(Some(known));
    known.1
}

pub(crate) fn process_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    program.file_name().unwrap_or_default().to_string_lossy().into()
}
