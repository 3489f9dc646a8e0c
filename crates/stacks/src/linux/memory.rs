//! Reads the process's own memory through the kernel, which stops at a page that is not there instead of faulting.
//!
//! No test beforehand could promise that: a coroutine's stack ends nobody knows where, and another thread may unmap
//! what lies beyond it at any moment.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::AtomicU64;

use tracewright_process::internal::own_id;

/// Fills as much of `to` as is readable from `address` on, and returns the number of bytes. A signal handler may call
/// this.
pub(super) fn read(address: usize, to: &mut [u8]) -> usize {
    // SAFETY: the pointer and the length are those of a slice that is borrowed exclusively.
    unsafe { read_to(address, to.as_mut_ptr(), to.len()) }
}

/// Like [`read`], and returns the number of words. No other thread may use `to` meanwhile.
pub(super) fn read_words(address: usize, to: &[AtomicU64]) -> usize {
    // SAFETY: the words are in cells, and the caller has the only access to them.
    unsafe { read_to(address, to.as_ptr().cast_mut().cast(), size_of_val(to)) / 8 }
}

/// Whether the system allows these reads. A filter on system calls may not.
pub(super) fn can_be_read() -> bool {
    let known = [1_u8];
    read(known.as_ptr().expose_provenance(), &mut [0]) == 1
}

unsafe fn read_to(address: usize, to: *mut u8, len: usize) -> usize {
    let own = libc::iovec { iov_base: to.cast(), iov_len: len };
    let other = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len: len };
    // SAFETY: the caller vouches for the destination, and the kernel checks the source. The thread's own id names the
    // process even after the main thread has exited.
    let bytes = unsafe {
        libc::syscall(libc::SYS_process_vm_readv, own_id(), &raw const own, 1_usize, &raw const other, 1_usize, 0_usize)
    };
    bytes.max(0) as usize
}
