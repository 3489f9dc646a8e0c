//! A chunk is a buffer that one thread appends records to, and that any thread may read.
//!
//! A chunk's writer holds the [`Chunk`], and consumers and readers hold a [`Claim`] on it. The two are apart
//! because a thread that has gone idle keeps its last chunk for as long as it likes. When the last claim
//! goes, that chunk's memory is taken back from under it.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracewright_record::internal::{Address, Body, BodyValue, Head, Header, Record, Word, records};

use super::consumer::Reader;
use super::identity::Identity;
use super::plan::ConsumerId;
use super::stream::{StreamId, Topic};
use crate::sync::{AtomicUsize, Buffer};

const STREAM_SHIFT: u32 = 56;
/// A chunk is seldom in this core's fastest cache, so each record asks for the memory this far ahead of it.
pub(super) const PREFETCH_WORDS: usize = 96;

/// What a guard knows of its record: the record's address, with its stream in the top byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position(pub(crate) u64);

impl Position {
    /// Of a span that was not recorded.
    pub(crate) const NONE: Self = Self(0);

    pub(super) fn new(stream: StreamId, address: Address) -> Self {
        Self(u64::from(stream.0) << STREAM_SHIFT | address.0)
    }

    #[inline]
    pub(crate) fn address(self) -> Address {
        Address(self.0 & ((1 << STREAM_SHIFT) - 1))
    }

    #[inline]
    pub(super) fn stream(self) -> StreamId {
        StreamId((self.0 >> STREAM_SHIFT) as u8)
    }
}

/// A chunk goes by the address of its first record, so later chunks have higher ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChunkId(pub Address);

/// A header and records, in words.
///
/// `len` lies in the middle, so that no other thread's data shares its cache line. Asking for alignment instead
/// would leave `malloc` with a sliver beside every chunk.
#[derive(Debug)]
#[repr(C)]
pub struct Chunk {
    /// All of its words, written or not.
    pub words: Buffer,
    pub(super) epoch: u64,
    /// The stamp that heads count from.
    pub base: u64,
    /// The words that hold the header and whole records. Its release store publishes them.
    pub(super) len: AtomicUsize,
    /// The position of word 0.
    pub(super) word_zero: Position,
    /// A span of more ticks than this is long for one of the `readers`.
    pub(super) long_ticks: u64,
    /// Until this stamp no span can be long or span a lull, since the chunk is too young. A busy thread looks no further.
    pub(super) calm_until: u64,
    pub(super) topic: Topic,
    /// The readers of the consumers that wanted it.
    pub(super) readers: Box<[(ConsumerId, Arc<dyn Reader>)]>,
    /// `None` in a [log](super::log).
    pub(crate) thread: Option<Arc<Identity>>,
    header_words: u32,
    /// Whether a reader needs its scan, or a consumer had no room for it and has to count what it missed.
    pub(super) needs_scan: bool,
}

impl Chunk {
    /// The bookkeeping of a chunk and its thread, in bytes.
    const OVERHEAD: usize = 352;

    /// What a chunk of this size costs a budget.
    pub const fn cost(words: usize) -> usize {
        words * 8 + Self::OVERHEAD
    }

    /// A chunk with only its header, which is no thread's.
    pub fn new(words: Buffer, header: &Header<'_>) -> Self {
        header.write(&words);
        let header_words = header.words();
        let first = Position::new(StreamId(header.stream), header.first);
        Self {
            words,
            len: AtomicUsize::new(header_words),
            epoch: 0,
            base: header.base(),
            word_zero: Position(first.0.wrapping_sub(header_words as u64)),
            long_ticks: u64::MAX,
            calm_until: u64::MAX,
            topic: Topic::ANY_SPAN,
            readers: Box::default(),
            thread: None,
            header_words: header_words as u32,
            needs_scan: false,
        }
    }

    /// A finished chunk that holds one of this chunk's records, at the same address. `allocate` supplies its words.
    pub fn excerpt(&self, record: Range<usize>, allocate: impl FnOnce(usize) -> Option<Buffer>) -> Option<Self> {
        let header = &self.words[..self.first_index()];
        let words = allocate(header.len() + record.len())?;
        copy_words(header.iter().chain(&self.words[record.clone()]), &words);
        Header::set_first(&words, self.address_of(record.start));
        let word_zero = Position(self.word_zero.0 + (record.start - header.len()) as u64);
        let excerpt = Self { word_zero, ..self.with_words(words) };
        excerpt.publish(excerpt.words.len());
        Some(excerpt)
    }

    /// The first `len` words of this chunk, in ordinary memory of the same size.
    fn copy(&self, len: usize) -> Option<Self> {
        let copy = self.with_words(Buffer::new(self.words.len())?);
        copy_words(self.words[..len].iter(), &copy.words);
        copy.publish(len);
        Some(copy)
    }

    fn with_words(&self, words: Buffer) -> Self {
        Self { words, len: AtomicUsize::new(0), readers: self.readers.clone(), thread: self.thread.clone(), ..*self }
    }

    /// Says that `len` words hold the header and whole records. The header's own length is for a reader who has only
    /// the words, as after the process's death.
    pub(super) fn publish(&self, len: usize) {
        Header::publish_len(&self.words, len);
        self.len.store(len, Release);
    }

    /// How many of its words hold the header and whole records.
    pub fn written_len(&self) -> usize {
        self.len.load(Acquire)
    }

    /// Adds a record to a chunk that has a single owner, and has room for that record.
    pub fn append(&self, head: Head, second_word: u64, values: &[BodyValue<'_>]) {
        let start = self.len.load(Relaxed);
        let record = &self.words[start..start + head.kind().fixed_words() + values.words()];
        record[0].store(head.0, Relaxed);
        record[1].store(second_word, Relaxed);
        if head.has_body() {
            values.write(&record[2..]);
        }
        self.publish(start + record.len());
    }

    /// Whether its records are of device work, and not of the host.
    pub fn has_device_work(&self) -> bool {
        self.topic == Topic::Devices
    }

    /// Whether the event at index `at` has no end yet.
    pub fn is_open_at(&self, at: usize) -> bool {
        self.words[at + 1].load(Relaxed) == 0
    }

    /// The index of the first record.
    pub fn first_index(&self) -> usize {
        self.header_words as usize
    }

    /// What it goes by.
    pub fn id(&self) -> ChunkId {
        ChunkId(self.address_of(self.first_index()))
    }

    /// The address of the word at `index`.
    pub fn address_of(&self, index: usize) -> Address {
        Position(self.word_zero.0.wrapping_add(index as u64)).address()
    }

    /// The index of the word at `address`, if it is one of this chunk's records'.
    pub fn index_of(&self, address: Address) -> Option<usize> {
        let index = usize::try_from(address.0.checked_sub(self.id().0.0)?).ok()?.checked_add(self.first_index())?;
        (index < self.words.len()).then_some(index)
    }

    /// The number of the thread that writes it, or 0.
    pub fn thread_number(&self) -> u64 {
        self.thread.as_ref().map_or(0, |thread| thread.number())
    }

    /// Ends the record at index `at`. The store is a release, so that a reader who sees the end also sees the
    /// ends of the span's children. `ender` is the thread that ends an activity.
    pub fn fill_end(&self, at: usize, stamp: u64, ender: Option<&Arc<Identity>>) {
        if let Some(thread) = ender {
            self.words[at + 2].store(thread.number(), Relaxed);
        }
        self.words[at + 1].store(stamp, Release);
    }

    /// The ticks from the begin of the record at index `at` to `stamp`.
    #[inline(always)]
    pub fn ticks_since_begin(&self, at: usize, stamp: u64) -> u64 {
        self.words.get(at).map_or(0, |head| stamp.saturating_sub(self.base + Head(head.load(Relaxed)).offset()))
    }
}

/// A copy that has a span's end also has the ends of that span's children, which come after it.
pub(super) fn copy_words<'a>(from: impl Iterator<Item = &'a Word>, to: &[Word]) {
    from.zip(to).for_each(|(from, to)| to.store(from.load(Acquire), Relaxed));
}

/// The right to read a chunk.
#[derive(Clone, Debug)]
pub struct Claim(Arc<Claimed>);

#[derive(Debug)]
struct Claimed(Arc<Chunk>);

impl Claim {
    /// Call this once for a chunk, and clone the result.
    pub fn new(chunk: Arc<Chunk>) -> Self {
        Self(Arc::new(Claimed(chunk)))
    }

    /// The chunk as far as it has been written now.
    pub fn written(&self) -> Written {
        Written { len: self.len.load(Acquire), claim: self.clone() }
    }

    /// Whether anyone else has the right too.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Becomes a claim on `copy`, if it is one on `original`.
    pub fn replace(&mut self, original: &Self, copy: &Self) {
        if Arc::ptr_eq(&self.0, &original.0) {
            *self = copy.clone();
        }
    }
}

impl Deref for Claim {
    type Target = Chunk;

    #[inline]
    fn deref(&self) -> &Chunk {
        &self.0.0
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        // The writer still has the chunk. Its epoch is over, so what the writer may yet add is for nobody.
        if Arc::strong_count(&self.0) > 1 {
            self.0.words.release_memory();
        }
    }
}

/// A chunk as far as it had been written at one moment.
#[derive(Clone, Debug)]
pub struct Written {
    /// The chunk.
    pub claim: Claim,
    len: usize,
}

impl Written {
    /// Copies the records to ordinary memory, if theirs is only lent. Without memory for a copy, they stay where they are.
    pub fn into_own_memory(self) -> Self {
        let copy = self.claim.words.is_lent().then(|| self.claim.copy(self.len)).flatten();
        copy.map_or(self, |copy| Claim::new(Arc::new(copy)).written())
    }

    /// Puts `copy` in the place of `original` among chunks that are in order of id.
    pub fn replace_in(chunks: &mut [Self], original: &Claim, copy: &Claim) {
        if let Ok(index) = chunks.binary_search_by_key(&original.id(), |chunk| chunk.claim.id()) {
            chunks[index].claim.replace(original, copy);
        }
    }

    /// The records, in order.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        records(self, self.claim.first_index())
    }

    pub(crate) fn capacity_bytes(&self) -> usize {
        size_of_val(&*self.claim.words)
    }

    /// Drops it. If nobody else has the chunk, its memory goes back to the system and does not swell the pool.
    pub fn release(self) {
        if !self.claim.is_shared() {
            self.keep_out_of_pool();
        }
    }

    /// Has its memory go back to the system when the chunk is done with.
    pub(crate) fn keep_out_of_pool(&self) {
        self.claim.words.keep_out_of_pool();
    }
}

impl Deref for Written {
    type Target = [Word];

    #[inline]
    fn deref(&self) -> &[Word] {
        &self.claim.words[..self.len]
    }
}
