//! The allocator of the `tracewright` command. No library of ours installs it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator, except that a block which cannot be had calls a function that ends the process. Rust would
/// abort there, without saying what the command was reading.
#[derive(Debug)]
pub struct CommandAllocator {
    /// Gets the size that was refused. It must not allocate or unwind.
    pub out_of_memory: fn(usize) -> !,
}

impl CommandAllocator {
    /// Has large blocks go back to the system as soon as they are freed. glibc would otherwise keep more and more of
    /// them, which adds a fifth to the peak of reading a profile.
    pub fn return_large_blocks(&self) {
        // SAFETY: the call only sets a number, under the allocator's own lock.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10)
        };
    }

    #[inline]
    fn checked(&self, block: *mut u8, bytes: usize) -> *mut u8 {
        if block.is_null() {
            (self.out_of_memory)(bytes);
        }
        block
    }
}

// SAFETY: every call goes to the system's allocator as it is, and its block is returned as it is.
unsafe impl GlobalAlloc for CommandAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        self.checked(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        self.checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        self.checked(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
