//! What a ring does to keep its [file](crate::recorder::file) readable at every instant.
//!
//! The process may be killed between any two stores. So whatever has to outlast a chunk is in the file before that
//! chunk is unlisted: the copies of its open spans, its amendments of other chunks' spans, and its thread's horizon.
//! A reader who then finds both a chunk and an excerpt from it keeps only the chunk.

use std::ops::Range;
use std::sync::Arc;

use tracewright_record::internal::{Note, Tally};

use super::RingLedger;
use crate::recorder::buffer::Buffer;
use crate::recorder::chunk::{Chunk, Claim};
use crate::recorder::file::{Arena, Block};
use crate::recorder::log::Log;
use crate::recorder::words::FULL_WORDS;

/// Threads' chunks leave this much of the file free, for excerpts, notes and samples.
const SPARE_WORDS: usize = 4 * FULL_WORDS;

/// The bytes of an arena for a ring of this budget, without its samples. A sixteenth is for the gaps between blocks,
/// and the fixed part is for what the threads' chunks leave free and for the notes about call sites.
pub fn arena_bytes(memory_budget: usize) -> usize {
    memory_budget.saturating_add(memory_budget / 16).saturating_add(2 * SPARE_WORDS * size_of::<u64>())
}

pub(super) struct Filing {
    arena: Arc<Arena>,
    /// The same notes as the hub has.
    site_notes: Log,
    /// Chunks that the ring has let go of and that others still hold, until the hub has given those copies.
    evicted: Vec<Claim>,
}

impl Filing {
    pub(super) fn new(arena: Arc<Arena>) -> Self {
        Self { site_notes: Log::new(Some(Arc::clone(&arena))), arena, evicted: Vec::new() }
    }

    fn block_of<'a>(&self, chunk: &'a Chunk) -> Option<&'a Block> {
        chunk.words.block().filter(|block| block.is_in(&self.arena))
    }
}

impl RingLedger {
    pub(crate) fn arena(&self) -> Option<&Arc<Arena>> {
        self.filing.as_ref().map(|filing| &filing.arena).filter(|arena| arena.is_open())
    }

    pub(in crate::recorder) fn add_site_note(&mut self, note: &Note) {
        if let Some(filing) = &mut self.filing {
            filing.site_notes.add_note(note);
        }
    }

    /// Room in the file for a thread's chunk. Where the free room is in pieces, a smaller chunk will do.
    pub(in crate::recorder) fn buffer_in_file(&self, needed: usize, wanted: usize) -> Option<Buffer> {
        Buffer::in_block(self.arena()?.take(needed.max(wanted / 8)..=wanted, SPARE_WORDS)?)
    }

    /// How far the ring may shrink, before the budget calls for it, to find room in the file for a chunk of this size.
    /// A huge record may fit in no gap however much is overwritten, and must not cost the history in vain.
    pub(in crate::recorder) fn least_bytes_for(&self, words: usize) -> usize {
        self.bytes.all.saturating_sub((words + 2 * SPARE_WORDS) * size_of::<u64>()).max(self.budget() / 2)
    }

    /// Overwrites a chunk if the ring holds more than `least_bytes`. Returns whether it did.
    pub(in crate::recorder) fn overwrite_early(&mut self, least_bytes: usize) -> bool {
        self.bytes.all > least_bytes && self.overwrite_least_wanted()
    }

    pub(in crate::recorder) fn take_evicted(&mut self) -> Option<Claim> {
        self.filing.as_mut()?.evicted.pop()
    }

    /// A chunk of one of `chunk`'s records, in the file if that has room. `None` if there is no file, or no memory.
    pub(super) fn excerpt_for_file(&self, chunk: &Chunk, record: Range<usize>) -> Option<Chunk> {
        let arena = self.arena()?;
        chunk.excerpt(record, |words| Buffer::in_file(arena, words..=words))
    }

    /// Hears that a span of this thread, which ended at `end`, is about to be overwritten. In the file, the thread's
    /// oldest remaining chunk carries the horizon.
    pub(super) fn raise_horizon(&mut self, thread: u64, end: u64) {
        let horizon = self.histories.raise_horizon(thread, end);
        if let Some(filing) = &self.filing
            && let Some(oldest) = self.histories.chunk_at(thread, 0).and_then(|id| self.entries.get(&id))
            && let Some(block) = filing.block_of(&oldest.chunk)
        {
            block.set_horizon(horizon);
        }
    }

    /// Takes a chunk that the ring has let go of out of the file's listing.
    pub(super) fn unfile(&mut self, chunk: Claim) {
        let Some(filing) = &mut self.filing else { return };
        filing.arena.set(Tally::OverwrittenEvents, self.overwritten_events);
        if filing.block_of(&chunk).inspect(|block| block.unlist()).is_some() && chunk.is_shared() {
            filing.evicted.push(chunk);
        }
    }
}
