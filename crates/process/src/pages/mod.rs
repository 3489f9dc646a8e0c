//! Large buffers that bypass the host's allocator.
//!
//! `malloc` keeps what is freed in the middle of its heaps, so a capture of hundreds of megabytes would
//! stay resident long after it ended. On Linux these buffers are pages straight from the kernel, and go
//! straight back. Running out is never an abort: the caller gets `None`.

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod heap;
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
mod mapped;

use std::sync::atomic::AtomicU64;

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
pub use self::heap::{Pages, Slab, page_bytes};
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
pub use self::mapped::{Pages, Slab, page_bytes};

/// What [`Pages`] can hold.
///
/// # Safety
///
/// Zero bytes must be a valid value, and the type must have no destructor.
#[allow(unsafe_code)]
pub unsafe trait Zeroable: Default + Send + Sync {}

// SAFETY: any bytes are a valid integer.
#[allow(unsafe_code)]
unsafe impl Zeroable for u8 {}
// SAFETY: it has the representation of an integer.
#[allow(unsafe_code)]
unsafe impl Zeroable for AtomicU64 {}

impl AsRef<[u8]> for Pages<u8> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
