//! The memory behind a chunk.

use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use tracewright_record::internal::Word;

use super::file::Arena;
#[cfg(not(tracewright_loom))]
pub(super) use super::pool::Buffer;

/// Loom's words cannot live in mapped memory or outlast an execution, so a model has no pool.
#[cfg(tracewright_loom)]
#[derive(Debug)]
pub(super) struct Buffer(Box<[Word]>);

#[cfg(tracewright_loom)]
impl Buffer {
    pub(super) fn new(words: usize) -> Option<Self> {
        super::words::from_heap(words).map(Self)
    }

    pub(super) fn unpooled(words: usize) -> Option<Self> {
        Self::new(words)
    }

    pub(super) fn in_block(_: super::file::Block) -> Option<Self> {
        None
    }

    pub(super) fn holding(self, _: super::file::Unfiled) -> Self {
        self
    }

    pub(super) fn block(&self) -> Option<&super::file::Block> {
        None
    }

    pub(super) fn words(&self) -> &[Word] {
        &self.0
    }

    pub(super) fn keep_out_of_pool(&self) {}

    pub(super) fn release_memory(&self) {}
}

impl Buffer {
    /// Room in a ring's file for as many of these words as can be had, or ordinary memory if the file has none.
    pub(super) fn in_file(file: &Arc<Arena>, words: RangeInclusive<usize>) -> Option<Self> {
        let wanted = *words.end();
        file.take(words, 0).and_then(Self::in_block).or_else(|| Self::unfiled(file, wanted))
    }

    /// Ordinary memory for a chunk that has found no room in its ring's file.
    pub(super) fn unfiled(file: &Arc<Arena>, words: usize) -> Option<Self> {
        Some(Self::unpooled(words)?.holding(file.count_unfiled()))
    }
}

impl Deref for Buffer {
    type Target = [Word];

    #[inline(always)]
    fn deref(&self) -> &[Word] {
        self.words()
    }
}
