//! The words behind chunks. Page faults are most of what a span costs beyond
//! the clock, so full-size buffers are recycled and fresh ones faulted in at once.

use std::ops::Deref;
use std::sync::Arc;

use super::chunk::{Chunk, FULL_WORDS};
use super::mapping::Mapping;
use crate::sync::AtomicU64;

/// 32 MiB.
const POOL_BUFFERS: usize = 512;

#[derive(Debug)]
pub(crate) enum Words {
    Heap(Box<[AtomicU64]>),
    Mapped(Mapping),
}

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU64] {
        match self {
            Self::Heap(words) => words,
            Self::Mapped(mapping) => mapping.words(),
        }
    }
}

/// A thread's source of fresh words.
///
/// Full-size buffers are cut from a mapping of its own. From the heap, each
/// would make `malloc` grow an arena, which stalls other threads' page faults.
pub(super) struct Reserve(Option<Mapping>);

impl Reserve {
    pub(super) const NONE: Self = Self(None);

    /// `None` when the system is out of memory, which loses events instead of aborting.
    pub(super) fn allocate(&mut self, words: usize) -> Option<Words> {
        if words == FULL_WORDS
            && let Some(buffer) = Mapping::cut_chunk(&mut self.0)
        {
            return Some(Words::Mapped(buffer));
        }
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(words).ok()?;
        buffer.resize_with(words, || AtomicU64::new(0));
        Some(Words::Heap(buffer.into_boxed_slice()))
    }
}

pub(super) struct Pool(Vec<Words>);

impl Pool {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn take(&mut self, words: usize) -> Option<Words> {
        if words == FULL_WORDS { self.0.pop() } else { None }
    }

    /// Keeps the chunk's buffer if nobody else holds the chunk. Returns a
    /// buffer that is not wanted, to be freed away from the lock.
    pub(super) fn offer(&mut self, chunk: Arc<Chunk>) -> Option<Words> {
        let words = Arc::into_inner(chunk)?.words;
        if words.len() != FULL_WORDS || self.0.len() == POOL_BUFFERS {
            return Some(words);
        }
        self.0.push(words);
        None
    }
}
