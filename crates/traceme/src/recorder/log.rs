//! Chunks that have a single owner, and are outside every budget.
//!
//! The notes about call sites and a capture's closing notes are kept so. A log's records are never amended, so they
//! need no addresses.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tracewright_process::internal::{FULL_WORDS, MIN_WORDS};
use tracewright_record::internal::{Anchor, Body, Head, Header, Kind, Note, OFFSET_BITS, Word};

use super::chunk::{Chunk, Claim, Written, copy_words};
use crate::sync::Buffer;

/// Where a [`Log`] gets its chunks. `()` is ordinary memory.
pub trait LogMemory {
    /// A chunk with this header, and as many of these words as can be had.
    fn chunk(&mut self, header: &Header<'_>, words: RangeInclusive<usize>) -> Option<Chunk>;
}

impl LogMemory for () {
    fn chunk(&mut self, header: &Header<'_>, words: RangeInclusive<usize>) -> Option<Chunk> {
        Some(Chunk::new(Buffer::unpooled(*words.end())?, header))
    }
}

/// Each method that writes returns `None` if there was no memory.
#[derive(Debug)]
pub struct Log<M = ()> {
    /// Oldest first.
    pub chunks: Vec<Claim>,
    /// Where the next chunk comes from.
    pub memory: M,
}

impl Log {
    /// A log in ordinary memory.
    pub const EMPTY: Self = Self { chunks: Vec::new(), memory: () };
}

impl<M: LogMemory> Log<M> {
    /// Adds a description.
    pub fn add_note(&mut self, note: &Note) -> Option<()> {
        let (id, values) = note.encode();
        let chunk = self.chunk_with_room(Kind::Note.fixed_words() + values.words(), None, Anchor::default())?;
        Header::mark_for_search(&chunk.words);
        chunk.append(Head::new(Kind::Note, true, id, 0), 0, &values);
        Some(())
    }

    /// Adds an amendment that was written elsewhere.
    pub fn add_amendment(&mut self, record: &[Word]) -> Option<()> {
        let chunk = self.chunk_with_room(record.len(), None, Anchor::default())?;
        Header::mark_for_search(&chunk.words);
        let start = chunk.written_len();
        copy_words(record.iter(), &chunk.words[start..]);
        chunk.publish(start + record.len());
        Some(())
    }

    /// The chunks as they are now, in memory that is not lent.
    pub fn written(&self) -> impl Iterator<Item = Written> {
        self.chunks.iter().map(|chunk| chunk.written().into_own_memory())
    }

    /// The chunk for a record of so many words, which has `stamp` if it has a time. A new chunk gets `anchor`, which
    /// must then be from the same moment or shortly before.
    pub fn chunk_with_room(&mut self, words: usize, stamp: Option<u64>, anchor: Anchor) -> Option<&Chunk> {
        let has_room = |chunk: &Claim| {
            chunk.written_len() + words <= chunk.words.len()
                && stamp.is_none_or(|stamp| stamp.wrapping_sub(chunk.base) >> OFFSET_BITS == 0)
        };
        if !self.chunks.last().is_some_and(has_room) {
            let header = Header { anchor, ..Header::default() };
            let doubled = self.chunks.last().map_or(MIN_WORDS, |chunk| 2 * chunk.written_len().next_power_of_two());
            let needed = header.words() + words;
            let chunk = self.memory.chunk(&header, needed..=doubled.min(FULL_WORDS).max(needed))?;
            self.chunks.push(Claim::new(Arc::new(chunk)));
        }
        self.chunks.last().map(|chunk| &**chunk)
    }
}
