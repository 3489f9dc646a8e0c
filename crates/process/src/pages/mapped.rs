//! Anonymous mappings.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicU64;

use super::Zeroable;

/// Address space that a slab takes at a time. It is not memory until it is used.
const SLAB_BYTES: usize = 1 << 20;

/// The unit that buffers come in.
pub fn page_bytes() -> usize {
    // SAFETY: the call only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether the process has a limit such as `ulimit -v`.
pub fn is_address_space_limited() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a live limit.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    })
}

/// Owns whole pages that start as zeros, as a `Box<[T]>` would. It is never empty.
#[derive(Debug)]
pub struct Pages<T> {
    start: NonNull<T>,
    len: usize,
}

// SAFETY: it is the only owner of its items.
unsafe impl<T: Send> Send for Pages<T> {}
// SAFETY: sharing it shares only `&[T]`.
unsafe impl<T: Sync> Sync for Pages<T> {}

impl<T: Zeroable> Pages<T> {
    /// A buffer of `len` items, if the process could then still get `headroom_bytes` more. Under a limit
    /// on address space, that leaves room for the host, whose own failed allocations would abort it.
    pub fn new(len: usize, headroom_bytes: usize) -> Option<Self> {
        let headroom_bytes = if is_address_space_limited() { headroom_bytes } else { 0 };
        let items_in = |bytes: usize| Some(bytes.checked_next_multiple_of(page_bytes())? / size_of::<T>());
        let own = items_in(len.max(1).checked_mul(size_of::<T>())?)?;
        let with_headroom = Self::map(own.checked_add(items_in(headroom_bytes)?)?)?;
        let (mut pages, _headroom) = with_headroom.split(own);
        // The kernel rounds a length up to whole pages, so the last page is still unmapped in the end.
        pages.len = len.max(1);
        Some(pages)
    }

    fn map(len: usize) -> Option<Self> {
        let bytes = len.checked_mul(size_of::<T>())?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping, at an address of the kernel's choice, disturbs no other.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0) };
        Some(Self { start: NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?.cast(), len })
    }

    /// The first `len` items, which must be whole pages, and the rest if there are more.
    fn split(self, len: usize) -> (Self, Option<Self>) {
        if len >= self.len {
            return (self, None);
        }
        let whole = ManuallyDrop::new(self);
        // SAFETY: the offset is within the mapping.
        let rest = Self { start: unsafe { whole.start.add(len) }, len: whole.len - len };
        (Self { start: whole.start, len }, Some(rest))
    }

    /// Has the kernel supply every page now, which is cheaper than a fault for each. Before Linux 5.14
    /// this does nothing.
    pub fn fault_in(&self) {
        // SAFETY: the range is this mapping, and the advice changes no byte.
        unsafe { libc::madvise(self.start.as_ptr().cast(), size_of_val(&**self), libc::MADV_POPULATE_WRITE) };
    }
}

impl Pages<AtomicU64> {
    /// Gives the memory back and keeps the addresses, which then hold zeros. Another thread may still be
    /// writing there. Returns whether it worked.
    pub fn release_memory(&self) -> bool {
        // SAFETY: the range is this mapping, and atomics may change under a shared reference.
        unsafe { libc::madvise(self.start.as_ptr().cast(), size_of_val(&**self), libc::MADV_DONTNEED) == 0 }
    }
}

impl<T> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the pages are aligned, hold valid items, and are mapped until `drop`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the owner is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        // SAFETY: these pages are ours alone, and every borrow of them has ended.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len * size_of::<T>()) };
    }
}

/// Cuts small buffers from larger mappings, which spares a system call for each.
#[derive(Debug)]
pub struct Slab<T>(Option<Pages<T>>);

impl<T: Zeroable> Slab<T> {
    /// A slab that has taken nothing yet.
    pub const EMPTY: Self = Self(None);

    /// Like [`Pages::new`].
    pub fn cut(&mut self, len: usize, headroom_bytes: usize) -> Option<Pages<T>> {
        let bytes = len.checked_mul(size_of::<T>())?;
        if bytes == 0 || bytes > SLAB_BYTES || !bytes.is_multiple_of(page_bytes()) {
            return Pages::new(len, headroom_bytes);
        }
        let renew = || Pages::new(SLAB_BYTES / size_of::<T>(), headroom_bytes);
        let (pages, rest) = self.0.take().filter(|rest| rest.len >= len).or_else(renew)?.split(len);
        self.0 = rest;
        Some(pages)
    }
}
