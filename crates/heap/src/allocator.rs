//! The hot path: an addition and a comparison for an allocation, and an addition and one look at a byte for a release.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use crate::{account, marks, sampling, table};

/// Wraps a global allocator, and counts what passes through it.
///
/// The totals are exact, except that a refused allocation of under 512 KiB may count as made. While a session or a
/// flight recorder runs, some allocations are also sampled, and are followed until they are released. Memory that
/// bypasses Rust's global allocator is not seen, such as a mapped file's, a GPU's or a C library's.
#[derive(Debug, Default)]
pub struct CountingAllocator<A> {
    inner: A,
}

impl<A> CountingAllocator<A> {
    /// `inner` does the allocating, with the layouts that the program asks for.
    pub const fn new(inner: A) -> Self {
        Self { inner }
    }
}

impl<A: GlobalAlloc> CountingAllocator<A> {
    /// Both ways end in a call, so the quick one has no registers to save. That is much of its speed, and is why it
    /// counts an allocation before it is made.
    #[inline(always)]
    fn allocate(&self, layout: Layout, allocate: impl FnOnce(&A, Layout) -> *mut u8) -> *mut u8 {
        #[cold]
        #[inline(never)]
        fn slowly<A>(inner: &A, layout: Layout, allocate: impl FnOnce(&A, Layout) -> *mut u8) -> *mut u8 {
            // The inner allocator goes first. So it has set up its handlers for `fork` before ours, which allocate, and
            // which therefore have to run first.
            sampling::count_and_sample(allocate(inner, layout), layout.size())
        }
        if account::count_quickly(layout.size()) {
            allocate(&self.inner, layout)
        } else {
            slowly(&self.inner, layout, allocate)
        }
    }

    /// # Safety
    ///
    /// As for `dealloc`.
    #[cold]
    #[inline(never)]
    unsafe fn release_slowly(&self, pointer: *mut u8, layout: Layout) {
        // This comes first, since another thread may be given the address as soon as it is free.
        table::release(pointer.addr());
        account::count_release(layout.size());
        // SAFETY: the caller's promises are those that `inner` needs.
        unsafe { self.inner.dealloc(pointer, layout) }
    }
}

// SAFETY: every call goes to `inner` as it came, and its result is returned as it is. The counting never touches the
// memory and does not unwind. It may allocate, and is then refused its own lock instead of going round again.
unsafe impl<A: GlobalAlloc> GlobalAlloc for CountingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `inner` needs.
        self.allocate(layout, |inner, layout| unsafe { inner.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the same.
        self.allocate(layout, |inner, layout| unsafe { inner.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if marks::may_have(pointer.addr()) || !account::count_release_quickly(layout.size()) {
            // SAFETY: the same.
            return unsafe { self.release_slowly(pointer, layout) };
        }
        // SAFETY: the same.
        unsafe { self.inner.dealloc(pointer, layout) }
    }

    /// It counts as a release and an allocation, so a buffer belongs to the span that last resized it.
    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let released = if marks::may_have(pointer.addr()) { table::release(pointer.addr()) } else { None };
        // SAFETY: the same.
        let moved = unsafe { self.inner.realloc(pointer, layout, new_size) };
        if moved.is_null() {
            if let Some(sample) = released {
                table::restore(pointer.addr(), sample);
            }
            return moved;
        }
        account::count_release(layout.size());
        if account::count_quickly(new_size) { moved } else { sampling::count_and_sample(moved, new_size) }
    }
}
