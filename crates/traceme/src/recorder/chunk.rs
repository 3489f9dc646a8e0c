//! A chunk is a buffer that one thread appends records to, and that any thread may read.
//!
//! Its writer holds the [`Chunk`], and recordings and snapshots hold a [`Claim`] on it. The two are apart
//! because a thread that has gone idle keeps its last chunk for as long as it likes. When the last claim
//! goes, that chunk's memory is taken back from under it.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracewright_record::internal::{Address, Head, Header, Kind, Record, Word, records};

use super::buffer::Buffer;
use super::identity::Identity;
use super::limits::Limits;
use super::stream::{StreamId, Topic};
use crate::sync::AtomicUsize;

const STREAM_SHIFT: u32 = 56;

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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChunkId(pub(crate) Address);

/// `len` lies in the middle, so that no other thread's data shares its cache line. Asking for alignment instead
/// would leave `malloc` with a sliver beside every chunk.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Chunk {
    pub(super) words: Buffer,
    pub(super) epoch: u64,
    /// The stamp that heads count from.
    pub(super) base: u64,
    /// The words that hold the header and whole records. Its release store publishes them.
    pub(super) len: AtomicUsize,
    /// The position of word 0.
    pub(super) word_zero: Position,
    /// A span of more ticks than this may be over one of the `limits`.
    pub(super) least_limit: u64,
    /// Until this stamp no span can be, since the chunk itself is younger. A busy thread looks no further.
    pub(super) calm_until: u64,
    pub(super) topic: Topic,
    /// What the rings that hold it watch for.
    pub(super) limits: Box<[Arc<Limits>]>,
    /// `None` in a [log](super::log).
    pub(crate) thread: Option<Arc<Identity>>,
    header_words: u32,
    /// Whether a ring holds it, or a recording had no room for it and has to count what it missed.
    pub(super) needs_survey: bool,
    /// Whether a timer holds it.
    pub(super) is_timed: bool,
}

impl Chunk {
    /// The bookkeeping of a chunk and its thread, in bytes.
    const OVERHEAD: usize = 352;

    /// What a chunk of this size costs a budget.
    pub(super) const fn cost(words: usize) -> usize {
        words * 8 + Self::OVERHEAD
    }

    /// A chunk with only its header, which no ring watches. A file does not have it until it is [listed](Self::list).
    pub(super) fn new(words: Buffer, header: &Header<'_>, thread: Option<Arc<Identity>>) -> Self {
        header.write(&words);
        let header_words = header.words();
        let first = Position::new(StreamId(header.stream), header.first);
        Self {
            words,
            len: AtomicUsize::new(header_words),
            epoch: 0,
            base: header.base(),
            word_zero: Position(first.0.wrapping_sub(header_words as u64)),
            least_limit: u64::MAX,
            calm_until: u64::MAX,
            topic: Topic::ANY_SPAN,
            limits: Box::default(),
            thread,
            header_words: header_words as u32,
            needs_survey: false,
            is_timed: false,
        }
    }

    /// A finished chunk that holds one of this chunk's records, at the same address. `allocate` supplies its words.
    pub(super) fn excerpt(&self, record: Range<usize>, allocate: impl FnOnce(usize) -> Option<Buffer>) -> Option<Self> {
        let header = &self.words[..self.first_index()];
        let words = allocate(header.len() + record.len())?;
        copy_words(header.iter().chain(&self.words[record.clone()]), &words);
        Header::set_first(&words, self.address_of(record.start));
        let word_zero = Position(self.word_zero.0 + (record.start - header.len()) as u64);
        let excerpt = Self { word_zero, ..self.with_words(words) };
        excerpt.publish(excerpt.words.len());
        excerpt.list(0);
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
        Self { words, len: AtomicUsize::new(0), limits: self.limits.clone(), thread: self.thread.clone(), ..*self }
    }

    /// Says that `len` words hold the header and whole records. The header's own length is for a reader who has only
    /// the words. Every chunk has it, so that a span need not ask whether its chunk is in a file.
    pub(super) fn publish(&self, len: usize) {
        Header::publish_len(&self.words, len);
        self.len.store(len, Release);
    }

    /// If the chunk is in a file, has the file list it with this [rank](tracewright_record::internal::Prefix::rank).
    pub(super) fn list(&self, rank: u64) {
        self.words.block().inspect(|block| block.list(rank));
    }

    pub(super) fn is_in_file(&self) -> bool {
        self.words.block().is_some()
    }

    /// Whether the event at index `at` has no end yet.
    pub(super) fn is_open_at(&self, at: usize) -> bool {
        self.words[at + 1].load(Relaxed) == 0
    }

    /// The index of the first record.
    pub(super) fn first_index(&self) -> usize {
        self.header_words as usize
    }

    pub(crate) fn id(&self) -> ChunkId {
        ChunkId(self.address_of(self.first_index()))
    }

    pub(super) fn address_of(&self, index: usize) -> Address {
        Position(self.word_zero.0.wrapping_add(index as u64)).address()
    }

    /// The index of the word at `address`, if it is one of this chunk's records'.
    pub(super) fn index_of(&self, address: Address) -> Option<usize> {
        let index = usize::try_from(address.0.checked_sub(self.id().0.0)?).ok()?.checked_add(self.first_index())?;
        (index < self.words.len()).then_some(index)
    }

    pub(super) fn thread_number(&self) -> u64 {
        self.thread.as_ref().map_or(0, |thread| thread.number())
    }

    /// Ends the record at index `at`. The store is a release, so that a reader who sees the end also sees the
    /// ends of the span's children. `ender` is the thread that ends an activity.
    pub(super) fn fill_end(&self, at: usize, stamp: u64, ender: Option<&Arc<Identity>>) {
        if let Some(thread) = ender {
            self.words[at + 2].store(thread.number(), Relaxed);
        }
        self.words[at + 1].store(stamp, Release);
    }

    /// Of the record at index `at`.
    #[inline(always)]
    pub(super) fn ticks_since_begin(&self, at: usize, stamp: u64) -> u64 {
        self.words.get(at).map_or(0, |head| stamp.saturating_sub(self.base + Head(head.load(Relaxed)).offset()))
    }
}

/// A copy that has a span's end also has the ends of that span's children, which come after it.
pub(super) fn copy_words<'a>(from: impl Iterator<Item = &'a Word>, to: &[Word]) {
    from.zip(to).for_each(|(from, to)| to.store(from.load(Acquire), Relaxed));
}

/// The right to read a chunk.
#[derive(Clone, Debug)]
pub(crate) struct Claim(Arc<Claimed>);

#[derive(Debug)]
struct Claimed(Arc<Chunk>);

impl Claim {
    /// Call this once for a chunk, and clone the result.
    pub(super) fn new(chunk: Arc<Chunk>) -> Self {
        Self(Arc::new(Claimed(chunk)))
    }

    /// The chunk as far as it has been written now.
    pub(super) fn written(&self) -> Written {
        Written { len: self.len.load(Acquire), claim: self.clone() }
    }

    /// Whether anyone else has the right too.
    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Becomes a claim on `copy`, if it is one on `original`.
    pub(super) fn replace(&mut self, original: &Self, copy: &Self) {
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
    pub(crate) claim: Claim,
    len: usize,
}

impl Written {
    /// The same records in ordinary memory, so that a ring's file can have its room back. Without memory for a copy,
    /// they stay where they are.
    pub(super) fn out_of_file(self) -> Self {
        let copy = self.claim.is_in_file().then(|| self.claim.copy(self.len)).flatten();
        copy.map_or(self, |copy| Claim::new(Arc::new(copy)).written())
    }

    /// Puts `copy` in the place of `original` among chunks that are in order of id.
    pub(super) fn replace_in(chunks: &mut [Self], original: &Claim, copy: &Claim) {
        if let Ok(index) = chunks.binary_search_by_key(&original.id(), |chunk| chunk.claim.id()) {
            chunks[index].claim.replace(original, copy);
        }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        records(self, self.claim.first_index())
    }

    /// How many of its records are events, and how many are amendments.
    pub(super) fn count(&self) -> (u64, u64) {
        self.records().fold((0, 0), |(events, amendments), record| {
            let kind = record.head.kind();
            (events + u64::from(kind.is_event()), amendments + u64::from(kind == Kind::Amendment))
        })
    }

    pub(crate) fn capacity_bytes(&self) -> usize {
        size_of_val(&*self.claim.words)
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
