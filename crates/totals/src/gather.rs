//! Gathers a timer's spans as a chunk is scanned, away from the hub's lock.

use tracewright_record::internal::{Head, Kind, Record, RecordReader, Word, first_short_text};
use tracewright_traceme::internal::{Chunk, Gathered, Reader, Scan, Site, Visitor};

use crate::choice::{Choice, HAS_OTHER_NAME, IS_NAMED_AT_RUN_TIME, sift};
use crate::durations::Durations;
use crate::sums::{Origin, Series};

const SHORTCUTS: usize = 32;

/// The chosen spans of one chunk.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) ended: Vec<(Series, Durations)>,
    /// Each with the index of its record.
    pub(crate) open: Vec<(usize, Unended)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Unended {
    pub(crate) series: Series,
    pub(crate) begin: u64,
}

impl Reader for Choice {
    fn scan(&self, chunk: &Chunk) -> Option<(Scan, Gathered)> {
        let (scan, found) = gather(chunk, chunk.written_len(), self);
        Some((scan, Box::new(found)))
    }
}

/// Scans the first `len` words of a chunk.
pub(crate) fn gather(chunk: &Chunk, len: usize, choice: &Choice) -> (Scan, Found) {
    let mut gatherer = Gatherer {
        choice,
        base: chunk.base,
        found: Found::default(),
        shortcuts: [(u32::MAX, 0); SHORTCUTS],
        reader: RecordReader::default(),
    };
    (Scan::visiting(chunk, chunk.first_index()..len, &mut gatherer), gatherer.found)
}

struct Gatherer<'a> {
    choice: &'a Choice,
    base: u64,
    found: Found,
    /// A key of recent spans, and the index of their series among the ended. The key is a site's id, or for a name that
    /// is made at run time, that name's index with the top bit set.
    shortcuts: [(u32, u32); SHORTCUTS],
    reader: RecordReader,
}

impl Visitor for Gatherer<'_> {
    /// Most spans are not chosen, and most of the others have a shortcut.
    #[inline(always)]
    fn ended_span(&mut self, head: Head, words: &[Word], end: u64) {
        let key = match sift(head.site()) {
            HAS_OTHER_NAME => return,
            IS_NAMED_AT_RUN_TIME if head.has_body() => {
                let Some(text) = first_short_text(&words[Kind::Span.fixed_words()..]) else {
                    return self.add_slowly(words, end, None);
                };
                let Some(name) = self.choice.index_of_text(text) else { return };
                name as u32 | 1 << 31
            }
            _ => head.site(),
        };
        let (known, index) = self.shortcuts[key as usize % SHORTCUTS];
        match self.found.ended.get_mut(index as usize) {
            Some((_, durations)) if known == key => durations.add(self.base + head.offset()..end),
            _ => self.add_slowly(words, end, Some(key)),
        }
    }

    #[inline]
    fn other_event(&mut self, record: &Record<'_>, end: u64) {
        if matches!(record.head.kind(), Kind::Span | Kind::TextSpan | Kind::Activity)
            && sift(record.head.site()) != HAS_OTHER_NAME
        {
            self.add(record, end);
        }
    }
}

impl Gatherer<'_> {
    #[inline(never)]
    fn add_slowly(&mut self, words: &[Word], end: u64, key: Option<u32>) {
        let Some(record) = Record::at(words, 0) else { return };
        let has_literal_name = Site::with_id(record.head.site()).is_some_and(|site| site.name.is_some());
        // A site without a name has its id for a key if it shares its entry in the sieve, and that key says too little.
        if let Some(index) = self.add(&record, end)
            && let Some(key) = key.filter(|&key| has_literal_name || key != record.head.site())
        {
            self.shortcuts[key as usize % SHORTCUTS] = (key, index as u32);
        }
    }

    /// Returns the index of the span's series among the ended, if the span is chosen.
    fn add(&mut self, record: &Record<'_>, end: u64) -> Option<usize> {
        let (id, written_at) = (record.head.site(), self.base + record.head.offset());
        let site = Site::with_id(id);
        let name = match site.and_then(|site| site.name) {
            Some(literal) => self.choice.index_of(literal)?,
            None => self.choice.index_of_name_in(record, &mut self.reader)?,
        };
        // Only the sites of `tracing` spans have unique keys.
        let (origin, begin) = match record.head.kind() {
            _ if !site.is_some_and(|site| site.has_unique_keys) => (Origin::Guards, written_at),
            Kind::Activity => (Origin::Lifetimes(id), self.reader.began_at(record).unwrap_or(written_at)),
            _ => (Origin::Slices(id), written_at),
        };
        let (series, Found { ended, open }) = (Series { name, origin }, &mut self.found);
        let index = ended.iter().position(|&(known, _)| known == series).unwrap_or_else(|| {
            ended.push((series, Durations::default()));
            ended.len() - 1
        });
        if end == 0 {
            open.push((record.at, Unended { series, begin }));
        } else {
            ended[index].1.add(begin..end);
        }
        Some(index)
    }
}
