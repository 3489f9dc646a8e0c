//! What a ring does to keep its [file](crate::file) readable at every instant.
//!
//! The process may be killed between any two stores. So whatever has to outlast a chunk is in the file before that
//! chunk is unlisted: the copies of its open spans, its amendments of other chunks' spans, and its thread's horizon.
//! A reader who then finds both a chunk and an excerpt from it keeps only the chunk.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use tracewright_process::internal::FULL_WORDS;
use tracewright_record::internal::FileCount;
use tracewright_traceme::internal::{Buffer, Chunk, Claim, Consumer, Log, Others};

use super::RingLedger;
use crate::file::{Arena, Block, FileMemory, block_of, buffer_in, list, log_in, supplied, unfiled};

/// Threads' chunks leave this much of the file free, for excerpts, notes and samples.
const SPARE_WORDS: usize = 4 * FULL_WORDS;

/// The bytes of an arena for a ring of this budget, without its samples. A sixteenth is for the gaps between blocks,
/// and the fixed part is for what the threads' chunks leave free and for the notes about call sites.
pub fn arena_bytes(memory_budget: usize) -> usize {
    memory_budget.saturating_add(memory_budget / 16).saturating_add(2 * SPARE_WORDS * size_of::<u64>())
}

pub(super) struct Filing {
    arena: Arc<Arena>,
    /// A note for each call site.
    pub(super) site_notes: Log<FileMemory>,
    /// Chunks that the ring has let go of and that others still hold, until those have been given copies.
    evicted: Vec<Claim>,
}

impl Filing {
    pub(super) fn new(arena: Arc<Arena>) -> Self {
        Self { site_notes: log_in(Some(Arc::clone(&arena))), arena, evicted: Vec::new() }
    }

    fn block_of<'a>(&self, chunk: &'a Chunk) -> Option<&'a Block> {
        block_of(chunk).filter(|block| block.is_in(&self.arena))
    }
}

impl RingLedger {
    pub(crate) fn arena(&self) -> Option<&Arc<Arena>> {
        self.filing.as_ref().map(|filing| &filing.arena).filter(|arena| arena.is_open())
    }

    /// Room in the file for a thread's chunk. If overwriting finds none, the chunk gets ordinary memory.
    pub(super) fn buffer_in_file(&mut self, words: RangeInclusive<usize>, others: &mut Others<'_>) -> Option<Buffer> {
        let (needed, wanted) = words.into_inner();
        // The ring may shrink this far before the budget calls for it. A huge record may fit in no gap however much is
        // overwritten, and must not cost the history in vain.
        let least_bytes =
            self.bytes.all.saturating_sub((wanted + 2 * SPARE_WORDS) * size_of::<u64>()).max(self.budget / 2);
        loop {
            // Where the free room is in pieces, a smaller chunk will do.
            if let Some(block) = self.arena()?.take(needed.max(wanted / 8)..=wanted, SPARE_WORDS) {
                return Some(supplied(block));
            }
            if self.bytes.all <= least_bytes || !self.overwrite_least_wanted() {
                return unfiled(self.arena()?, wanted);
            }
            self.recall_evicted(others);
        }
    }

    /// Has the file list a thread's new chunk, if the chunk is there.
    pub(super) fn list_in_file(&self, chunk: &Chunk) {
        if let Some(block) = self.filing.as_ref().and_then(|filing| filing.block_of(chunk)) {
            block.list(0);
        }
    }

    /// Frees the room of the chunks that the ring has let go of, by giving their other holders copies.
    pub(super) fn recall_evicted(&mut self, others: &mut Others<'_>) {
        while let Some(original) = self.filing.as_mut().and_then(|filing| filing.evicted.pop()) {
            let copy = original.written().into_own_memory().claim;
            self.replace(&original, &copy);
            others.replace(&original, &copy);
        }
    }

    /// A chunk of one of `chunk`'s records, in the file if that has room. `None` if there is no file, or no memory.
    pub(super) fn excerpt_for_file(&self, chunk: &Chunk, record: Range<usize>) -> Option<Chunk> {
        let arena = self.arena()?;
        let excerpt = chunk.excerpt(record, |words| buffer_in(arena, words..=words))?;
        list(&excerpt, 0);
        Some(excerpt)
    }

    /// Hears that a span of this thread, which ended at `end`, is about to be overwritten. In the file, the thread's
    /// oldest remaining chunk carries the horizon. Between two chunks a thread may have none, and then a copy does.
    pub(super) fn raise_horizon(&mut self, thread: u64, end: u64) {
        let horizon = self.histories.raise_horizon(thread, end);
        if let Some(filing) = &self.filing
            && let Some(oldest) = self.histories.oldest(thread).and_then(|id| self.entries.get(&id))
            && let Some(block) = filing.block_of(&oldest.chunk)
        {
            block.set_horizon(horizon);
        }
    }

    /// Takes a chunk that the ring has let go of out of the file's listing.
    pub(super) fn unfile(&mut self, chunk: Claim) {
        let Some(filing) = &mut self.filing else { return };
        filing.arena.set(FileCount::OverwrittenEvents, self.overwritten_events);
        let Some(block) = filing.block_of(&chunk) else { return };
        block.unlist();
        if chunk.is_shared() {
            filing.evicted.push(chunk);
        }
    }
}
