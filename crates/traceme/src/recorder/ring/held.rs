use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Contents;
use crate::record::{Head, Kind, record_words};
use crate::recorder::chunk::{Chunk, Written};
use crate::recorder::thread::Thread;
use crate::sync::AtomicU64;

/// A chunk in a ring, and what has to last as long as it does.
pub(super) struct Held {
    pub(super) chunk: Arc<Chunk>,
    /// Whether it may have records that only another recording asked for.
    pub(super) has_foreign_records: bool,
    /// Known once its thread has finished with it.
    pub(super) contents: Option<Arc<Contents>>,
    /// Threads that ended its activities.
    pub(super) enders: BTreeMap<u64, Arc<Thread>>,
    /// Records that amend its own, from chunks that are gone.
    pub(super) moved_amendments: Vec<AtomicU64>,
}

impl Held {
    /// Its entries in the ring's tables, which are about half full.
    pub(super) const OVERHEAD: usize = 4 * size_of::<Self>() + size_of::<Contents>();

    pub(super) fn new(chunk: Arc<Chunk>, has_foreign_records: bool) -> Self {
        Self { chunk, has_foreign_records, contents: None, enders: BTreeMap::new(), moved_amendments: Vec::new() }
    }

    /// The part of its cost that never changes.
    pub(super) fn chunk_bytes(&self) -> usize {
        Chunk::cost(self.chunk.words.len(), &self.chunk.thread) + Self::OVERHEAD
    }

    pub(super) fn bytes(&self) -> usize {
        let enders: usize = self.enders.values().map(|thread| thread.bytes()).sum();
        self.chunk_bytes() + enders + size_of_val(&self.moved_amendments[..])
    }

    /// Returns the bytes that it took to remember the ender.
    pub(super) fn end(&mut self, index: usize, stamp: u64, ender: Option<&Arc<Thread>>) -> usize {
        self.chunk.fill_end(index, stamp, ender);
        let new = ender.filter(|thread| self.enders.insert(thread.number(), Arc::clone(thread)).is_none());
        new.map_or(0, |thread| thread.bytes())
    }

    /// The record that starts at `at`, alone.
    pub(super) fn copy_of(&self, at: usize) -> Self {
        let words = &self.chunk.words[at..];
        let record = copied(&words[..record_words(words)]).collect();
        let mut copy = Self::new(Arc::new(self.chunk.excerpt(record, self.chunk.origin + at as u64)), false);
        if Head(words[0].load(Relaxed)).kind() == Kind::Activity {
            copy.enders.extend(self.enders.get(&words[2].load(Relaxed)).map(|ender| (ender.number(), ender.clone())));
        }
        copy
    }
}

pub(super) fn copied(words: &[AtomicU64]) -> impl Iterator<Item = AtomicU64> {
    words.iter().map(|word| AtomicU64::new(word.load(Relaxed)))
}

/// All of them as one chunk, if there are any.
pub(super) fn moved_amendments<'a>(held: impl Iterator<Item = &'a Held>) -> Option<Written> {
    let mut amended = held.filter(|held| !held.moved_amendments.is_empty()).peekable();
    let first = *amended.peek()?;
    let chunk = first.chunk.excerpt(amended.flat_map(|held| copied(&held.moved_amendments)).collect(), 0);
    chunk.amends.store(true, Relaxed);
    Some(Written::now(Arc::new(chunk)))
}
