//! Finds a timer's spans in one chunk, away from the hub's lock.

use tracewright_process::internal::prefetch;
use tracewright_record::internal::{Kind, Record, RecordReader, Word, split_span};

use super::{Choice, Origin, Series, Sums, may_be_chosen};
use crate::recorder::chunk::Chunk;
use crate::recorder::site::Site;
use crate::recorder::words::PREFETCH_WORDS;

#[derive(Default)]
pub(crate) struct Scan {
    pub(crate) ended: Sums,
    /// Each with the index of its record.
    pub(super) open: Vec<(usize, OpenSpan)>,
}

#[derive(Clone, Copy)]
pub(super) struct OpenSpan {
    pub(super) series: Series,
    pub(super) begin: u64,
}

impl Scan {
    /// `words` are those of the chunk that hold its header and whole records.
    pub(crate) fn of(chunk: &Chunk, words: &[Word], choice: &Choice) -> Self {
        let (mut scan, mut reader) = (Self::default(), RecordReader::default());
        let mut at = skip_other_spans(words, chunk.first_index(), choice);
        while let Some(record) = Record::at(words, at) {
            if let Some(span) = chosen(&record, chunk, choice, &mut reader) {
                scan.add(&record, span, choice);
            }
            at = skip_other_spans(words, record.range().end, choice);
        }
        scan
    }

    fn add(&mut self, record: &Record<'_>, span: OpenSpan, choice: &Choice) {
        match record.second() {
            0 => {
                self.ended.expect(span.series, choice);
                self.open.push((record.at, span));
            }
            end => self.ended.add(span.series, span.begin..end, choice),
        }
    }
}

/// Most records are spans that are not chosen, and this loop is all that they cost.
#[inline]
fn skip_other_spans(words: &[Word], from: usize, choice: &Choice) -> usize {
    let mut rest = &words[from..];
    while let Some(after) = split_span(rest).filter(|_| choice.passes_over(rest)) {
        prefetch(after.as_ptr().wrapping_add(PREFETCH_WORDS));
        rest = after;
    }
    words.len() - rest.len()
}

#[inline]
fn chosen(record: &Record<'_>, chunk: &Chunk, choice: &Choice, reader: &mut RecordReader) -> Option<OpenSpan> {
    let (kind, id) = (record.head.kind(), record.head.site());
    if !matches!(kind, Kind::Span | Kind::TextSpan | Kind::Activity) || !may_be_chosen(id) {
        return None;
    }
    let site = Site::with_id(id);
    let name = match site.and_then(|site| site.name) {
        Some(literal) => choice.index_of(literal)?,
        None if choice.may_have_name_in(kind, &record.words[kind.fixed_words()..]) => {
            choice.index_of(reader.name(record)?)?
        }
        None => return None,
    };
    let written_at = chunk.base + record.head.offset();
    let (origin, begin) = match kind {
        _ if !site.is_some_and(Site::is_tracings) => (Origin::Guards, written_at),
        Kind::Activity => (Origin::Lifetimes(id), reader.began_at(record).unwrap_or(written_at)),
        _ => (Origin::Slices(id), written_at),
    };
    Some(OpenSpan { series: Series { name, origin }, begin })
}
