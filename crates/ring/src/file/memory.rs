//! Chunks' memory in a ring's file, and what stands in for it when the file has no room.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tracewright_process::internal::{self as process, Supplied};
use tracewright_record::internal::Header;
use tracewright_traceme::internal::{Buffer, Chunk, Log, LogMemory};

use super::arena::{Arena, Block, Missing};

/// The high half of a rank falls each time that a log is rewritten, and the low half counts its chunks. So if the
/// process dies halfway, the rewritten samples are read before the rest of the old ones.
const FIRST_RANK: u64 = 1 << 63;
const RANKS_OF_A_REWRITING: u64 = 1 << 32;

/// Room in the file for as many of these words as can be had, or ordinary memory if the file has none.
pub(crate) fn buffer_in(file: &Arc<Arena>, words: RangeInclusive<usize>) -> Option<Buffer> {
    let wanted = *words.end();
    file.take(words, 0).map(supplied).or_else(|| unfiled(file, wanted))
}

/// Ordinary memory for a chunk that has found no room in the file.
pub(crate) fn unfiled(file: &Arc<Arena>, words: usize) -> Option<Buffer> {
    Some(supplied(Unfiled { buffer: process::Buffer::unpooled(words)?, _missing: file.count_unfiled() }))
}

/// If the chunk is in a file, has the file list it with this [rank](tracewright_record::internal::Prefix::rank).
pub(crate) fn list(chunk: &Chunk, rank: u64) {
    if let Some(block) = block_of(chunk) {
        block.list(rank);
    }
}

#[cfg(not(tracewright_loom))]
pub(crate) fn supplied(memory: impl Supplied) -> Buffer {
    Buffer::supplied(memory)
}

/// The chunk's room in a file, if it is in one.
#[cfg(not(tracewright_loom))]
pub(crate) fn block_of(chunk: &Chunk) -> Option<&Block> {
    chunk.words.made_of()
}

#[cfg(tracewright_loom)]
pub(crate) fn supplied(_: impl Supplied) -> Buffer {
    unreachable!("a model has no file")
}

#[cfg(tracewright_loom)]
pub(crate) fn block_of(_: &Chunk) -> Option<&Block> {
    None
}

#[derive(Debug)]
struct Unfiled {
    buffer: process::Buffer,
    _missing: Missing,
}

impl Supplied for Unfiled {
    fn words(&self) -> &[AtomicU64] {
        &self.buffer
    }

    fn is_lent(&self) -> bool {
        false
    }

    fn release_memory(&self) {
        self.buffer.release_memory();
    }
}

/// An empty log whose chunks go in this file, or in ordinary memory if there is none.
pub fn log_in(file: Option<Arc<Arena>>) -> Log<FileMemory> {
    Log { chunks: Vec::new(), memory: FileMemory { file, next_rank: FIRST_RANK } }
}

/// The memory of a log that may be in a ring's file.
#[derive(Debug)]
pub struct FileMemory {
    file: Option<Arc<Arena>>,
    next_rank: u64,
}

impl FileMemory {
    /// Call this before the log's records are written again, in new chunks.
    pub fn begin_rewriting(&mut self) {
        self.next_rank = (self.next_rank / RANKS_OF_A_REWRITING - 1) * RANKS_OF_A_REWRITING;
    }
}

impl LogMemory for FileMemory {
    fn chunk(&mut self, header: &Header<'_>, words: RangeInclusive<usize>) -> Option<Chunk> {
        let Some(file) = &self.file else { return ().chunk(header, words) };
        let chunk = Chunk::new(buffer_in(file, words)?, header);
        list(&chunk, self.next_rank);
        self.next_rank += 1;
        Some(chunk)
    }
}
