//! The memory behind a chunk.

use std::ops::Deref;

use tracewright_record::internal::Word;

/// A thread's chunks start at this size and double, so that thousands of short threads fit a budget.
pub(super) const MIN_WORDS: usize = 64;
/// 64 KiB. A record that is larger still gets a chunk of its own size.
pub(super) const FULL_WORDS: usize = 8192;

#[cfg(not(tracewright_loom))]
pub(super) use super::pool::Buffer;

/// Loom's words cannot live in mapped memory or outlast an execution, so a model has no pool.
#[cfg(tracewright_loom)]
#[derive(Debug)]
pub(super) struct Buffer(Box<[Word]>);

#[cfg(tracewright_loom)]
impl Buffer {
    pub(super) fn new(words: usize) -> Option<Self> {
        from_heap(words).map(Self)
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

impl Deref for Buffer {
    type Target = [Word];

    #[inline(always)]
    fn deref(&self) -> &[Word] {
        self.words()
    }
}

/// `None` when the system is out of memory, which loses events instead of aborting.
pub(super) fn from_heap(words: usize) -> Option<Box<[Word]>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(words).ok()?;
    buffer.resize_with(words, || Word::new(0));
    Some(buffer.into_boxed_slice())
}
