//! The record that opens every chunk, and makes the chunk readable by itself.
//!
//! It names the chunk's thread and holds a reading of both clocks. A recording that runs for days thereby
//! anchors its clock again with every chunk, and a ring lets old anchors and threads go with old chunks.
//!
//! Its second word is the chunk's length, which is published after each record, so a reader needs nothing else to know
//! how far the chunk of a dead process had been written.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::BodyValue;
use super::body::Body;
use super::values::Values;
use super::{Address, Head, Kind, OFFSET_BITS, Record, Word};

/// The id among notes that a header has.
const HEADER: u32 = 0;
/// The head's offset has no other use here. Its low byte holds the stream, and this bit of the head comes next.
const SEARCH_MARK: u64 = 1 << (64 - OFFSET_BITS + u8::BITS);
const LENGTH: usize = 1;
/// The index of a header's first value, after its two fixed words and its tags.
const FIRST_VALUE: usize = 3;
/// A chunk's base lies this far before its anchor, so that a core whose counter is slightly behind does not
/// need a new chunk.
const BASE_SLACK: u64 = 1 << 32;

/// One moment on the recorder's clock and on the system's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor {
    /// The recorder's clock.
    pub stamp: u64,
    /// The system's monotonic clock, in nanoseconds from any fixed moment.
    pub nanos: u64,
}

/// What a chunk says about itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header<'a> {
    /// The address of the first record after the header.
    pub first: Address,
    /// When the chunk was begun.
    pub anchor: Anchor,
    /// Tells apart the sequences of chunks that one thread may write side by side.
    pub stream: u8,
    /// The [number](crate::Thread::number) of the thread that writes it, or 0 if its records are no thread's.
    pub thread_number: u64,
    /// That thread's id in the system, or 0.
    pub thread_os_id: u64,
    /// That thread's name.
    pub thread_name: &'a str,
}

impl<'a> Header<'a> {
    /// The stamp that the chunk's heads count from.
    pub fn base(&self) -> u64 {
        self.anchor.stamp.saturating_sub(BASE_SLACK)
    }

    /// The header's length.
    pub fn words(&self) -> usize {
        Kind::Note.fixed_words() + self.values().words()
    }

    /// Fills the first [`words`](Self::words) of `chunk`.
    pub fn write(&self, chunk: &[Word]) {
        chunk[0].store(Head::new(Kind::Note, true, HEADER, self.stream.into()).0, Relaxed);
        self.values().write(&chunk[2..]);
        Self::publish_len(chunk, self.words());
    }

    /// Says how many words of `chunk` hold its header and whole records.
    #[inline(always)]
    pub fn publish_len(chunk: &[Word], len: usize) {
        if let Some(word) = chunk.get(LENGTH) {
            word.store(len as u64, Release);
        }
    }

    /// The length that was last published. `None` if `chunk` is too short to have one.
    pub fn published_len(chunk: &[Word]) -> Option<u64> {
        chunk.get(LENGTH).map(|word| word.load(Relaxed))
    }

    /// Says, before it is published, that `chunk` has an amendment or a note. The decoder must know those
    /// before any event, and it searches only the chunks that are marked. Only the chunk's writer calls this.
    #[inline]
    pub fn mark_for_search(chunk: &[Word]) {
        chunk[0].store(chunk[0].load(Relaxed) | SEARCH_MARK, Relaxed);
    }

    /// Changes the `first` address in a header that has been written.
    pub fn set_first(chunk: &[Word], first: Address) {
        chunk[FIRST_VALUE].store(first.0, Relaxed);
    }

    /// The anchor in a header that has been written.
    pub fn anchor_of(chunk: &[Word]) -> Anchor {
        Anchor { stamp: chunk[FIRST_VALUE + 1].load(Relaxed), nanos: chunk[FIRST_VALUE + 2].load(Relaxed) }
    }

    pub(crate) fn is_marked_for_search(chunk: &[Word]) -> bool {
        chunk[0].load(Relaxed) & SEARCH_MARK != 0
    }

    /// The words of a header that stay as they are while its chunk is written. `None` if it is damaged.
    pub(crate) fn constant_words(chunk: &[Word]) -> Option<&[Word]> {
        Record::at(chunk, 0).map(|record| record.body())
    }

    /// Passes the header of `chunk` and its length to `action`. `None` if it is damaged.
    pub fn inspect<R>(chunk: &[Word], action: impl FnOnce(&Header<'_>, usize) -> R) -> Option<R> {
        Header::read(chunk, &mut Values::default()).map(|(header, len)| action(&header, len))
    }

    fn values(&self) -> [BodyValue<'a>; 6] {
        let Self { first, anchor, thread_number, thread_os_id, thread_name, .. } = *self;
        let uint = BodyValue::Uint;
        [
            uint(first.0),
            uint(anchor.stamp),
            uint(anchor.nanos),
            uint(thread_number),
            uint(thread_os_id),
            thread_name.into(),
        ]
    }

    /// The header of `chunk` and its length. `None` if it is damaged.
    pub(crate) fn read(chunk: &[Word], values: &'a mut Values) -> Option<(Self, usize)> {
        let record =
            Record::at(chunk, 0).filter(|record| record.head.kind() == Kind::Note && record.head.site() == HEADER)?;
        values.read(&record)?;
        let header = Self {
            first: Address(values.uint(0)?),
            anchor: Anchor { stamp: values.uint(1)?, nanos: values.uint(2)? },
            stream: Head(record.head.0 & !SEARCH_MARK).offset().try_into().ok()?,
            thread_number: values.uint(3)?,
            thread_os_id: values.uint(4)?,
            thread_name: values.text(5),
        };
        Some((header, record.words.len()))
    }
}
