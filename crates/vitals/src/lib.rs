//! Samples what the kernel says of a process, its threads and its cgroup while anything records.
//!
//! These *vitals* tell a request that computed from one that was descheduled, throttled or waiting. Sessions
//! and flight recorders have them by themselves, so this crate has no public items.

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
mod linux;
#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod portable;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    #[cfg(all(target_os = "linux", not(tracewright_portable)))]
    pub use crate::linux::{Vitals, memory_limit};
    #[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
    pub use crate::portable::{Vitals, memory_limit};
}
