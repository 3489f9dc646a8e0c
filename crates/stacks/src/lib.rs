//! Samples the call stacks of every thread while it uses a CPU, so that a profile can name the functions inside a span.
//!
//! It needs no frame pointers and no privileges. A session or a flight recorder starts it when `TRACEWRIGHT_SAMPLE_HZ`
//! or its builder asks, so this crate has no public items.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"), not(tracewright_portable)))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"), not(tracewright_portable))))]
#[path = "portable.rs"]
mod system;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::system::StackSampler;

    /// The high half of the value that the sampler's signals carry. The low half is the id of their thread.
    pub const SIGNAL_TAG: u64 = 0x7457_7374 << 32;
}
