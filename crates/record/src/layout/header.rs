//! The record that opens every chunk, and makes the chunk readable by itself.
//!
//! It names the chunk's thread and holds a reading of both clocks. A recording that runs for days thereby
//! anchors its clock again with every chunk, and a ring lets old anchors and threads go with old chunks.

use std::sync::atomic::Ordering::Relaxed;

use super::body::Body;
use super::values::Values;
use super::{Address, Head, Kind, Record, Word};
use crate::Value;

/// The id among notes that a header has.
const HEADER: u32 = 0;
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
        // The head's offset has no other use here, and holds the stream.
        chunk[0].store(Head::new(Kind::Note, true, HEADER, self.stream.into()).0, Relaxed);
        chunk[1].store(0, Relaxed);
        self.values().write(&chunk[2..]);
    }

    /// Says, before it is published, that `chunk` has an amendment or a note. The decoder must know those
    /// before any event, and it searches only the chunks that are marked.
    #[inline]
    pub fn mark_for_search(chunk: &[Word]) {
        chunk[1].store(1, Relaxed);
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
        chunk[1].load(Relaxed) != 0
    }

    fn values(&self) -> [Value<'a>; 6] {
        let Self { first, anchor, thread_number, thread_os_id, thread_name, .. } = *self;
        let uint = Value::Uint;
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
            stream: record.head.offset().try_into().ok()?,
            thread_number: values.uint(3)?,
            thread_os_id: values.uint(4)?,
            thread_name: values.text(5),
        };
        Some((header, record.words.len()))
    }
}
