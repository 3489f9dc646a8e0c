//! The sizes of chunks, and their simplest memory.

use tracewright_record::internal::Word;

/// A thread's chunks start at this size and double, so that thousands of short threads fit a budget.
pub(super) const MIN_WORDS: usize = 64;
/// 64 KiB. A record that is larger still gets a chunk of its own size.
pub(super) const FULL_WORDS: usize = 8192;
/// A chunk is seldom in this core's fastest cache, so each record asks for the memory this far ahead of it.
pub(super) const PREFETCH_WORDS: usize = 96;

/// `None` when the system is out of memory, which loses events instead of aborting.
pub(super) fn from_heap(words: usize) -> Option<Box<[Word]>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(words).ok()?;
    buffer.resize_with(words, || Word::new(0));
    Some(buffer.into_boxed_slice())
}
