//! The clock, the ids and the socket that Arm's tools expect.

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "portable.rs")]
mod platform;

pub(crate) use platform::{Socket, thread_id};

/// The time for an event or a sample, in nanoseconds. On Linux it is `CLOCK_MONOTONIC_RAW`, like gatord's.
pub fn now_ns() -> u64 {
    platform::now_ns()
}

pub(crate) fn process_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    program.file_name().unwrap_or_default().to_string_lossy().into()
}
