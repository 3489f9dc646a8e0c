//! The one pass over a chunk's records, which finds all that consumers and the thread itself need to know of them.
//!
//! A finished chunk is scanned once, by its own thread, without the hub's lock and while the chunk is in that
//! thread's cache. Whoever cannot wait for that scans the part of an unfinished chunk that it has not yet seen.

use std::ops::Range;
use std::sync::atomic::Ordering::Acquire;

use tracewright_process::internal::prefetch;
use tracewright_record::internal::{Address, Kind, Record, Word, split_ended_span};

use super::chunk::{Chunk, PREFETCH_WORDS};
use super::plan::ConsumerId;

/// What was found among some of a chunk's records.
#[derive(Debug, Default)]
pub struct Scan {
    /// How many of the records are events.
    pub events: u64,
    pub(super) amendments: u64,
    /// The last end among the spans that have ended, or 0.
    pub last_end: u64,
    /// The events that have not ended, in order.
    pub open: Vec<OpenEvent>,
    /// Where the amendments are whose events are open, or are in another chunk.
    pub outward_amendments: Vec<Range<usize>>,
    /// The index after the last record that was scanned.
    pub len: usize,
}

/// An event that had no end when its chunk was scanned.
#[derive(Debug)]
pub struct OpenEvent {
    /// Where its record is in the chunk.
    pub words: Range<usize>,
    /// What kind of event it is.
    pub kind: Kind,
    marks: Vec<(ConsumerId, usize)>,
}

impl OpenEvent {
    /// The [mark](super::consumer::Reader::mark) that this consumer's reader gave it.
    pub fn mark_of(&self, consumer: ConsumerId) -> Option<usize> {
        self.marks.iter().find(|&&(id, _)| id == consumer).map(|&(_, mark)| mark)
    }
}

impl Scan {
    /// Scans the records that the chunk has now, from index `from` on.
    pub fn of(chunk: &Chunk, from: usize) -> Self {
        Self::of_part(chunk, from..chunk.len.load(Acquire))
    }

    /// Scans the whole records at these indices.
    pub(super) fn of_part(chunk: &Chunk, indices: Range<usize>) -> Self {
        let words = &chunk.words[..indices.end];
        let mut scan = Self { len: words.len(), ..Self::default() };
        let mut at = scan.pass_ended_spans(words, indices.start);
        while let Some(record) = Record::at(words, at) {
            scan.add(chunk, &record);
            at = scan.pass_ended_spans(words, record.range().end);
        }
        scan
    }

    /// Returns the index of the first record from `from` on that is anything else.
    #[inline]
    fn pass_ended_spans(&mut self, words: &[Word], from: usize) -> usize {
        let (mut rest, mut count, mut last_end) = (words.get(from..).unwrap_or_default(), 0, self.last_end);
        while let Some((_, end, after)) = split_ended_span(rest) {
            prefetch(after.as_ptr().wrapping_add(PREFETCH_WORDS));
            (rest, count, last_end) = (after, count + 1, last_end.max(end));
        }
        self.events += count;
        self.last_end = last_end;
        words.len() - rest.len()
    }

    #[inline]
    fn add(&mut self, chunk: &Chunk, record: &Record<'_>) {
        let (kind, second) = (record.head.kind(), record.second());
        if kind == Kind::Amendment {
            self.amendments += 1;
            let is_open = |at| self.open.binary_search_by_key(&at, |event| event.words.start).is_ok();
            if chunk.index_of(Address(second)).is_none_or(is_open) {
                self.outward_amendments.push(record.range());
            }
        // A chunk whose consumers have all stopped may have given its memory back, and then reads as zeros.
        } else if kind.is_event() && record.head.0 != 0 {
            self.events += 1;
            if second == 0 {
                self.add_open_event(chunk, record);
            } else if kind.nests() {
                self.last_end = self.last_end.max(second);
            }
        }
    }

    #[inline(never)]
    fn add_open_event(&mut self, chunk: &Chunk, record: &Record<'_>) {
        let marks = chunk.readers.iter().filter_map(|(id, reader)| Some((*id, reader.mark(record)?))).collect();
        self.open.push(OpenEvent { words: record.range(), kind: record.head.kind(), marks });
    }
}
