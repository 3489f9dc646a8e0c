//! Large buffers that bypass the host's allocator.
//!
//! `malloc` keeps what is freed in the middle of its heaps, so a capture of hundreds of megabytes would
//! stay resident long after it ended. On Linux these buffers are pages straight from the kernel, and go
//! straight back. Running out is never an abort: the caller gets `None`.

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod heap;
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
mod mapped;
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
mod shared;

use std::sync::atomic::AtomicU64;

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
pub use self::heap::{Pages, SharedPages, Slab, is_address_space_limited, page_bytes};
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
pub use self::{
    mapped::{Pages, Slab, is_address_space_limited, page_bytes},
    shared::SharedPages,
};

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

/// Asks the CPU to start fetching the cache line at any address, even one that is not mapped. Only x86-64 does.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(_address: *const T) {
    // SAFETY: every x86-64 CPU has the instruction, which is only a hint and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
}

/// When it is dropped, the C library gives the system what is free inside its heaps, where it can. That holds up
/// other threads' allocations for a moment, so it is for after a great many small buffers have been freed.
#[derive(Clone, Debug)]
pub struct TrimHeapOnDrop;

impl Drop for TrimHeapOnDrop {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        // SAFETY: the call takes the allocator's own locks, and touches no memory that is in use.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        unsafe {
            libc::malloc_trim(0)
        };
    }
}
