//! What the hub needs to know about a finished chunk, to overwrite it or to count it as lost.
//!
//! The chunk's own thread works this out, without the hub's lock and while the chunk is in its cache.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_process::internal::prefetch;
use tracewright_record::internal::{Address, Kind, Record, RecordReader, Word, split_ended_span};

use super::chunk::Chunk;
use super::limits::Limit;
use super::site::Site;
use super::words::PREFETCH_WORDS;

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub(super) events: u64,
    pub(super) amendments: u64,
    /// The last end among the spans that began and ended in the chunk, or 0.
    pub(super) last_end: u64,
    /// The events that outlive the chunk, in order.
    pub(super) open: Vec<OpenEvent>,
    /// Where the amendments are whose events may outlive the chunk.
    pub(super) outward_amendments: Vec<Range<usize>>,
}

#[derive(Debug)]
pub(super) struct OpenEvent {
    pub(super) words: Range<usize>,
    pub(super) kind: Kind,
    /// The limits that rings have for its name.
    pub(super) limits: Vec<Limit>,
}

impl Survey {
    pub(super) fn of(chunk: &Chunk) -> Self {
        let words = &chunk.words[..chunk.len.load(Relaxed)];
        let mut survey = Self::default();
        let mut at = survey.skip_ended_spans(words, chunk.first_index());
        while let Some(record) = Record::at(words, at) {
            survey.add(chunk, &record);
            at = survey.skip_ended_spans(words, record.range().end);
        }
        survey
    }

    /// Most records are spans that have ended, and this loop is all that they need.
    #[inline]
    fn skip_ended_spans(&mut self, words: &[Word], from: usize) -> usize {
        let (mut rest, mut count, mut last_end) = (&words[from..], 0, self.last_end);
        while let Some((end, after)) = split_ended_span(rest) {
            prefetch(after.as_ptr().wrapping_add(PREFETCH_WORDS));
            (rest, count, last_end) = (after, count + 1, last_end.max(end));
        }
        self.events += count;
        self.last_end = last_end;
        words.len() - rest.len()
    }

    #[inline]
    fn add(&mut self, chunk: &Chunk, record: &Record<'_>) {
        let kind = record.head.kind();
        let second = record.second();
        self.events += u64::from(kind.is_event());
        if kind == Kind::Amendment {
            self.amendments += 1;
            let is_open = |at| self.open.binary_search_by_key(&at, |event| event.words.start).is_ok();
            if chunk.index_of(Address(second)).is_none_or(is_open) {
                self.outward_amendments.push(record.range());
            }
        } else if kind.is_event() && second == 0 {
            self.add_open_event(chunk, *record);
        } else if kind.nests() {
            self.last_end = self.last_end.max(second);
        }
    }

    #[inline(never)]
    fn add_open_event(&mut self, chunk: &Chunk, record: Record<'_>) {
        let limits = limits_for(chunk, &record);
        self.open.push(OpenEvent { words: record.range(), kind: record.head.kind(), limits });
    }
}

/// The limits that the chunk's rings have for this record's name. Do not call it under the hub's lock.
pub(super) fn limits_for(chunk: &Chunk, record: &Record<'_>) -> Vec<Limit> {
    if chunk.limits.is_empty() {
        return Vec::new();
    }
    let literal = Site::with_id(record.head.site()).and_then(|site| site.name);
    let mut reader = RecordReader::default();
    let name = literal.or_else(|| reader.name(record));
    chunk.limits.iter().flat_map(|limits| limits.of_name(name)).collect()
}
