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
use super::ring::Limits;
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
pub(crate) struct ChunkId(pub(super) Address);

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
}

impl Chunk {
    /// The bookkeeping of a chunk and its thread, in bytes.
    const OVERHEAD: usize = 352;

    /// What a chunk of this size costs a budget.
    pub(super) const fn cost(words: usize) -> usize {
        words * 8 + Self::OVERHEAD
    }

    /// A chunk with only its header, which no ring watches.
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
        }
    }

    /// A finished chunk that holds one of this chunk's records, at the same address.
    pub(super) fn excerpt(&self, record: Range<usize>) -> Option<Self> {
        let header = &self.words[..self.first_index()];
        let words = Buffer::unpooled(header.len() + record.len())?;
        copy_words(header.iter().chain(&self.words[record.clone()]), &words);
        Header::set_first(&words, self.address_of(record.start));
        Some(Self {
            len: AtomicUsize::new(words.len()),
            words,
            word_zero: Position(self.word_zero.0 + (record.start - header.len()) as u64),
            limits: self.limits.clone(),
            thread: self.thread.clone(),
            ..*self
        })
    }

    /// The index of the first record.
    pub(super) fn first_index(&self) -> usize {
        self.header_words as usize
    }

    pub(super) fn id(&self) -> ChunkId {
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

pub(super) fn copy_words<'a>(from: impl Iterator<Item = &'a Word>, to: &[Word]) {
    from.zip(to).for_each(|(from, to)| to.store(from.load(Relaxed), Relaxed));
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
