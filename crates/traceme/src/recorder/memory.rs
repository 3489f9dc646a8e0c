//! The words behind chunks. Page faults are most of what a span costs beyond
//! the clock, so full-size buffers are recycled and fresh ones faulted in at once.

use std::mem::MaybeUninit;
use std::sync::Arc;

use super::chunk::{Chunk, FULL_WORDS};
use crate::sync::AtomicU64;

/// 32 MiB.
const POOL_BUFFERS: usize = 512;

pub(super) struct Pool(Vec<Box<[AtomicU64]>>);

impl Pool {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn take(&mut self, words: usize) -> Option<Box<[AtomicU64]>> {
        if words == FULL_WORDS { self.0.pop() } else { None }
    }

    /// Keeps the chunk's buffer if nobody else holds the chunk. Returns a
    /// buffer that is not wanted, to be freed away from the lock.
    pub(super) fn offer(&mut self, chunk: Arc<Chunk>) -> Option<Box<[AtomicU64]>> {
        let words = Arc::into_inner(chunk)?.words;
        if words.len() != FULL_WORDS || self.0.len() == POOL_BUFFERS {
            return Some(words);
        }
        self.0.push(words);
        None
    }
}

/// `None` when the system is out of memory, which loses events instead of aborting.
pub(super) fn allocate(words: usize) -> Option<Box<[AtomicU64]>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(words).ok()?;
    prefault(buffer.spare_capacity_mut());
    buffer.resize_with(words, || AtomicU64::new(0));
    Some(buffer.into_boxed_slice())
}

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
fn prefault(memory: &mut [MaybeUninit<AtomicU64>]) {
    const PAGE: usize = 4096;
    if size_of_val(memory) < 4 * PAGE {
        return;
    }
    let lead = memory.as_ptr().addr() % PAGE;
    let first_page = memory.as_mut_ptr().wrapping_byte_sub(lead);
    // SAFETY: the range is the pages that `memory` touches, all of them mapped
    // and writable, and this advice changes no byte in them. Where it fails
    // (Linux before 5.14, larger pages), they are faulted in one by one instead.
    unsafe { libc::madvise(first_page.cast(), lead + size_of_val(memory), libc::MADV_POPULATE_WRITE) };
}

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
fn prefault(_memory: &mut [MaybeUninit<AtomicU64>]) {}
