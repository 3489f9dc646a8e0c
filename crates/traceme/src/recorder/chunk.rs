use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::memory::Words;
use super::thread::Thread;
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize};

/// A thread starts small and doubles, so that thousands of short threads fit a budget.
pub(super) const MIN_WORDS: usize = 64;
/// 64 KiB. A record that is larger still gets a chunk of its own size.
pub(super) const FULL_WORDS: usize = 8192;

/// Where a record's end word is: its chunk's `origin` plus its index there.
/// Positions are never reused, so a stale one matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub(crate) u64);

impl Position {
    /// Of a span that was not recorded.
    pub(crate) const NONE: Self = Self(0);
}

/// Records of one thread in one epoch. Only that thread appends; anyone may read.
///
/// The alignment keeps two threads' `len` off one cache line.
#[derive(Debug)]
#[repr(align(64))]
pub(crate) struct Chunk {
    pub(crate) words: Words,
    /// The words that hold whole records. Its release store publishes them.
    pub(super) len: AtomicUsize,
    pub(super) epoch: u64,
    /// The stamp that heads count from.
    pub(crate) base: u64,
    pub(crate) origin: u64,
    /// Whether any record is an amendment, so that collection can skip the search.
    pub(super) amends: AtomicBool,
    pub(crate) thread: Arc<Thread>,
}

impl Chunk {
    /// What a chunk of this size costs a budget, bookkeeping included.
    pub(super) fn cost(words: usize, thread: &Thread) -> usize {
        words * 8 + 2 * size_of::<Self>() + thread.bytes()
    }

    /// The index of `position`, if it lies in this chunk.
    #[inline(always)]
    pub(super) fn index_of(&self, position: Position) -> Option<usize> {
        let index = position.0.wrapping_sub(self.origin);
        (index < self.words.len() as u64).then_some(index as usize)
    }
}

/// A chunk as far as it had been written at one moment.
#[derive(Debug)]
pub(crate) struct Written {
    pub(crate) chunk: Arc<Chunk>,
    len: usize,
}

impl Written {
    pub(super) fn now(chunk: Arc<Chunk>) -> Self {
        Self { len: chunk.len.load(Acquire), chunk }
    }

    #[inline]
    pub(crate) fn words(&self) -> &[AtomicU64] {
        &self.chunk.words[..self.len]
    }

    pub(crate) fn has_amendments(&self) -> bool {
        self.chunk.amends.load(Relaxed)
    }
}
