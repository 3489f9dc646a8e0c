//! The words behind chunks. Page faults are most of what a span costs beyond
//! the clock, so full-size buffers are recycled and fresh ones faulted in at once.

use std::ops::Deref;
use std::sync::Arc;

use super::chunk::{Chunk, FULL_WORDS, MIN_WORDS};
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

pub(super) struct Pool {
    full: Vec<Words>,
    /// By the power of two of their size. A ring frees them on other threads than took them, for ever, and
    /// `malloc` would keep a ring's worth in each of its arenas.
    small: [Vec<Words>; FULL_WORDS.ilog2() as usize],
    small_room: usize,
}

impl Pool {
    pub(super) const fn new() -> Self {
        Self { full: Vec::new(), small: [const { Vec::new() }; FULL_WORDS.ilog2() as usize], small_room: 0 }
    }

    /// Frees the small buffers, and keeps up to so many bytes of them from now on.
    pub(super) fn keep_small(&mut self, bytes: usize) {
        (self.small, self.small_room) = (Default::default(), bytes);
    }

    pub(super) fn take(&mut self, words: usize) -> Option<Words> {
        if words == FULL_WORDS {
            return self.full.pop();
        }
        self.small_of(words)?.pop().inspect(|buffer| self.small_room += size_of_val(&**buffer))
    }

    /// Keeps the chunk's buffer if nobody else holds the chunk. Returns a
    /// buffer that is not wanted, to be freed away from the lock.
    pub(super) fn offer(&mut self, chunk: Arc<Chunk>) -> Option<Words> {
        let words = Arc::into_inner(chunk)?.words;
        if words.len() == FULL_WORDS && self.full.len() < POOL_BUFFERS {
            self.full.push(words);
        } else if let Some(room) = self.small_room.checked_sub(size_of_val(&*words))
            && let Some(small) = self.small_of(words.len())
        {
            small.push(words);
            self.small_room = room;
        } else {
            return Some(words);
        }
        None
    }

    fn small_of(&mut self, words: usize) -> Option<&mut Vec<Words>> {
        self.small.get_mut(words.checked_ilog2()? as usize).filter(|_| words.is_power_of_two() && words >= MIN_WORDS)
    }
}
