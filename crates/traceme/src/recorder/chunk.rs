use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory::Words;
use super::thread::Thread;
use crate::record::{Head, record_words};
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
    /// A span of more ticks than this may be one that a ring watches for.
    pub(super) least_limit: u64,
    /// Until this stamp none can be, since the chunk itself is younger. A busy thread looks no further.
    pub(super) calm_until: u64,
    pub(super) is_in_ring: bool,
    /// Whether any record is an amendment, so that collection can skip the search.
    pub(super) amends: AtomicBool,
    pub(crate) thread: Arc<Thread>,
}

impl Chunk {
    /// What a chunk of this size costs a budget, bookkeeping included.
    pub(super) fn cost(words: usize, thread: &Thread) -> usize {
        words * 8 + 2 * size_of::<Self>() + thread.bytes()
    }

    /// A finished chunk of other words, which are read like this one's.
    pub(super) fn excerpt(&self, words: Box<[AtomicU64]>, origin: u64) -> Self {
        let (len, amends) = (AtomicUsize::new(words.len()), AtomicBool::new(false));
        Self { words: Words::Heap(words), len, origin, amends, thread: Arc::clone(&self.thread), ..*self }
    }

    /// The end is released, so that a reader who sees it also sees the ends of the span's children.
    pub(super) fn fill_end(&self, index: usize, stamp: u64, ender: Option<&Arc<Thread>>) {
        if let Some(thread) = ender {
            self.words[index + 1].store(thread.number(), Relaxed);
        }
        self.words[index].store(stamp, Release);
    }

    /// Of the record that starts at `at`.
    #[inline(always)]
    pub(super) fn ticks_since_begin(&self, at: usize, stamp: u64) -> u64 {
        self.words.get(at).map_or(0, |head| stamp.saturating_sub(self.base + Head(head.load(Relaxed)).offset()))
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

    /// Where each record starts, and its head.
    pub(crate) fn records(&self) -> impl Iterator<Item = (usize, Head)> {
        let (words, mut next) = (self.words(), 0);
        std::iter::from_fn(move || {
            let (at, head) = (next, Head(words.get(next)?.load(Relaxed)));
            next += record_words(&words[at..]);
            Some((at, head))
        })
    }

    pub(crate) fn has_amendments(&self) -> bool {
        self.chunk.amends.load(Relaxed)
    }
}
