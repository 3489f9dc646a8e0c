//! Hands out the room in a ring file as blocks, and keeps the file's listing of them true.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use tracewright_process::internal::{Growth, Lock, LockRank, SharedPages, Supplied, locked};
use tracewright_record::internal::{FORK_MARK, FileCount, LINE_WORDS, Prefix, Word};

use super::extents::Extents;

/// A block that is freed can complete the pages on either side of it, which have at most this many words.
const LARGEST_PAGE_WORDS: usize = 8192;

/// Held around each arena's own mutex. That mutex is then never taken twice by one thread, or during a `fork`.
static ARENAS: Lock<()> = Lock::new(LockRank::Pool, ());

/// The part of a ring file that follows its header.
#[derive(Debug)]
pub struct Arena {
    pages: SharedPages,
    /// The index of the line with the file's counts.
    counts: usize,
    key: u64,
    free: Mutex<Extents>,
    /// It is locked only together with `free`.
    growth: Mutex<Growth>,
    is_frozen: AtomicBool,
    is_discarded: AtomicBool,
}

impl Arena {
    /// Uses the words from index `first` on: the file's counts, and then zeros. `key` is the one in the file's header.
    pub fn new(pages: SharedPages, first: usize, key: u64, growth: Growth) -> Arc<Self> {
        let mut free = Extents::default();
        free.add(first + 2 * LINE_WORDS..growth.words());
        let (free, growth) = (Mutex::new(free), Mutex::new(growth));
        Arc::new(Self { pages, counts: first, key, free, growth, is_frozen: false.into(), is_discarded: false.into() })
    }

    /// Says in the file that the process has just forked.
    pub fn note_fork(&self, stamp: u64) {
        if self.is_open() {
            self.words()[self.counts + LINE_WORDS + 1].store(stamp, Relaxed);
            self.words()[self.counts + LINE_WORDS].store(FORK_MARK, SeqCst);
        }
    }

    /// Leaves what the file lists as it is now, so that the file can be recovered after the ring has stopped.
    pub fn freeze(&self) {
        self.is_frozen.store(true, SeqCst);
    }

    /// For a file that has been removed. An idle thread may keep the mapping alive for good, so from now on the
    /// file's memory goes back to the system as its blocks are freed.
    pub fn discard(&self) {
        self.is_discarded.store(true, SeqCst);
        self.with_free(|free| free.iter().for_each(|words| self.pages.release_memory(words)));
    }

    /// Room for a chunk of so many words, and as many of them as can be had, if `spare_words` then remain free.
    pub(crate) fn take(self: &Arc<Self>, words: RangeInclusive<usize>, spare_words: usize) -> Option<Block> {
        let [least, most] = [words.start(), words.end()].map(|words| LINE_WORDS + words.next_multiple_of(LINE_WORDS));
        let take = |free: &mut Extents| {
            let mut growth = locked(&self.growth);
            let spare_words = spare_words.saturating_sub(growth.words_left());
            free.take(least, most, spare_words).or_else(|| {
                free.add(growth.grow(most + spare_words)?);
                free.take(least, most, spare_words)
            })
        };
        let room = self.with_free(|free| self.is_open().then(|| take(free)))???;
        let chunk_words = (room.len() - LINE_WORDS).min(*words.end());
        Some(Block { arena: Arc::clone(self), room, chunk_words, is_listed: false.into() })
    }

    /// Whether the ring still keeps its chunks here.
    pub(crate) fn is_open(&self) -> bool {
        !self.is_frozen.load(SeqCst) && !self.is_discarded.load(SeqCst)
    }

    pub(crate) fn set(&self, count: FileCount, value: u64) {
        if self.is_open() {
            self.count(count).store(value, Relaxed);
        }
    }

    /// The file says that it lacks a chunk until the result is dropped.
    pub(crate) fn count_unfiled(self: &Arc<Self>) -> Missing {
        self.count(FileCount::UnfiledChunks).fetch_add(self.is_open().into(), Relaxed);
        Missing(Arc::clone(self))
    }

    fn count(&self, count: FileCount) -> &Word {
        &self.words()[self.counts + count as usize]
    }

    #[cfg(not(tracewright_loom))]
    fn words(&self) -> &[Word] {
        &self.pages
    }

    #[cfg(tracewright_loom)]
    fn words(&self) -> &[Word] {
        unreachable!("loom's words cannot live in a file, so a model has no arena")
    }

    fn with_free<R>(&self, action: impl FnOnce(&mut Extents) -> R) -> Option<R> {
        let _arenas = ARENAS.lock()?;
        Some(action(&mut locked(&self.free)))
    }
}

/// Counts one chunk as missing from a file.
#[derive(Debug)]
pub(crate) struct Missing(Arc<Arena>);

impl Drop for Missing {
    fn drop(&mut self) {
        self.0.count(FileCount::UnfiledChunks).fetch_sub(self.0.is_open().into(), Relaxed);
    }
}

/// The room for one chunk, with its prefix. Dropping it unlists the chunk and frees the room.
#[derive(Debug)]
pub(crate) struct Block {
    arena: Arc<Arena>,
    room: Range<usize>,
    chunk_words: usize,
    is_listed: AtomicBool,
}

impl Supplied for Block {
    fn words(&self) -> &[AtomicU64] {
        &self.arena.pages[self.room.start + LINE_WORDS..][..self.chunk_words]
    }

    fn is_lent(&self) -> bool {
        true
    }
}

impl Block {
    pub(crate) fn is_in(&self, arena: &Arc<Arena>) -> bool {
        Arc::ptr_eq(&self.arena, arena)
    }

    /// Call this once the chunk has its header.
    pub(crate) fn list(&self, rank: u64) {
        Prefix::write(self.with_prefix(), self.room.start as u64, self.arena.key, rank);
        self.is_listed.store(true, Relaxed);
        self.arena.count(FileCount::ListedBlocks).fetch_add(1, SeqCst);
    }

    pub(crate) fn unlist(&self) {
        if !self.arena.is_frozen.load(SeqCst) && self.is_listed.swap(false, Relaxed) {
            self.arena.count(FileCount::ListedBlocks).fetch_sub(1, SeqCst);
            Prefix::erase(self.with_prefix());
        }
    }

    pub(crate) fn set_horizon(&self, horizon: u64) {
        if self.arena.is_open() {
            Prefix::set_horizon(self.with_prefix(), horizon);
        }
    }

    fn with_prefix(&self) -> &[Word] {
        &self.arena.words()[self.room.start..][..LINE_WORDS + self.chunk_words]
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.unlist();
        self.arena.with_free(|free| {
            let extent = free.add(self.room.clone());
            if self.arena.is_discarded.load(SeqCst) {
                let start = extent.start.max(self.room.start.saturating_sub(LARGEST_PAGE_WORDS));
                self.arena.pages.release_memory(start..extent.end.min(self.room.end + LARGEST_PAGE_WORDS));
            }
        });
    }
}
