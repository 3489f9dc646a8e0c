//! Pages straight from the kernel, where faulting them in at once is cheaper.

pub(crate) use imp::Mapping;

#[cfg(all(target_os = "linux", not(tracewright_portable), not(tracewright_loom)))]
#[allow(unsafe_code)]
mod imp {
    use std::mem::ManuallyDrop;
    use std::ptr::{self, NonNull};
    use std::slice;

    use crate::recorder::chunk::FULL_WORDS;
    use crate::sync::AtomicU64;

    /// 1 MiB of address space, which is not memory until it is used.
    const RESERVE_CHUNKS: usize = 16;

    /// Owns whole pages of zero-initialised memory, as a `Box` would. Its length
    /// is a nonzero multiple of a full chunk, and so of every page size.
    #[derive(Debug)]
    pub(crate) struct Mapping {
        start: NonNull<AtomicU64>,
        words: usize,
    }

    // SAFETY: it is the only owner of its atomics, which are `Send`.
    unsafe impl Send for Mapping {}
    // SAFETY: sharing it shares only `&[AtomicU64]`.
    unsafe impl Sync for Mapping {}

    impl Mapping {
        /// Cuts a full chunk, faulted in, from `reserve`, which is renewed when it is empty.
        pub(crate) fn cut_chunk(reserve: &mut Option<Self>) -> Option<Self> {
            let (chunk, rest) = reserve.take().or_else(Self::new)?.split_chunk();
            *reserve = rest;
            Some(chunk)
        }

        fn new() -> Option<Self> {
            let (words, access) = (RESERVE_CHUNKS * FULL_WORDS, libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: a new anonymous mapping, at an address of the kernel's choice, disturbs no other.
            let start = unsafe {
                libc::mmap(ptr::null_mut(), words * 8, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
            };
            let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?.cast();
            Some(Self { start, words })
        }

        fn split_chunk(self) -> (Self, Option<Self>) {
            let Self { start, words } = *ManuallyDrop::new(self);
            // SAFETY: the range is the start of this mapping, and the advice changes
            // no byte. Before Linux 5.14 it fails, and pages fault in one by one.
            unsafe { libc::madvise(start.as_ptr().cast(), FULL_WORDS * 8, libc::MADV_POPULATE_WRITE) };
            // SAFETY: the offset is within the mapping, or just past its end.
            let after = unsafe { start.add(FULL_WORDS) };
            let rest = (words > FULL_WORDS).then(|| Self { start: after, words: words - FULL_WORDS });
            (Self { start, words: FULL_WORDS }, rest)
        }

        #[inline(always)]
        pub(crate) fn words(&self) -> &[AtomicU64] {
            // SAFETY: the pages are aligned, initialised, and mapped until `drop`.
            unsafe { slice::from_raw_parts(self.start.as_ptr(), self.words) }
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: these pages are ours alone, and every borrow of them has ended.
            unsafe { libc::munmap(self.start.as_ptr().cast(), self.words * 8) };
        }
    }
}

/// Elsewhere there never is one, and every chunk comes from the heap.
#[cfg(not(all(target_os = "linux", not(tracewright_portable), not(tracewright_loom))))]
mod imp {
    use crate::sync::AtomicU64;

    #[derive(Debug)]
    pub(crate) enum Mapping {}

    impl Mapping {
        pub(crate) fn cut_chunk(_reserve: &mut Option<Self>) -> Option<Self> {
            None
        }

        pub(crate) fn words(&self) -> &[AtomicU64] {
            match *self {}
        }
    }
}
