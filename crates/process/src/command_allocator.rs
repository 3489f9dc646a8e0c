//! The allocator of the `tracewright` command. No library of ours installs it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// A block of this size holds at least one huge page, wherever it starts.
const LARGE_BYTES: usize = 4 << 20;

/// The system's allocator, with two changes.
///
/// Large blocks get huge pages where Linux offers those on request, since page faults are otherwise a third of the
/// time that reading a profile takes. And a block that cannot be had calls a function that ends the process, where
/// Rust would abort without saying what the command was reading.
#[derive(Debug)]
pub struct CommandAllocator {
    /// Gets the size that was refused. It must not allocate or unwind.
    pub out_of_memory: fn(usize) -> !,
}

impl CommandAllocator {
    #[inline]
    fn checked(&self, block: *mut u8, bytes: usize) -> *mut u8 {
        if block.is_null() {
            (self.out_of_memory)(bytes);
        }
        if bytes >= LARGE_BYTES {
            ask_for_huge_pages(block, bytes);
        }
        block
    }
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(block: *mut u8, bytes: usize) {
    let into_page = block.addr() % crate::pages::page_bytes();
    // SAFETY: the advice changes no content, and the pages that a live block touches are all mapped.
    unsafe { libc::madvise(block.wrapping_sub(into_page).cast(), into_page + bytes, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_block: *mut u8, _bytes: usize) {}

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
