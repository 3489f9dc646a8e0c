//! Keeps records apart that not every recording wants, so that none pays for another's.
//!
//! A *stream* is a sequence of one thread's chunks whose records all go to the same recordings. While the
//! running recordings have one filter, all spans go in one stream. While they differ, each combination of
//! level and mask has a stream of its own. Device work always has its own. Either way a record is written
//! once, and a recording holds only chunks in which it wants every record.

use tracewright_record::internal::Filter;

/// Names a kind of stream, in every thread and for the life of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StreamId(pub(super) u8);

impl StreamId {
    /// For every recording that wants any spans.
    pub(crate) const ALL_SPANS: Self = Self(0);
    pub(crate) const DEVICES: Self = Self(1);
    const FIRST_FILTERED: u8 = 2;
}

/// What the records of a stream are, as far as a recording needs to know to decide whether it wants them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Spans(Filter),
    Devices,
}

impl Topic {
    /// The spans that pass every filter but that of level 0.
    pub(super) const ANY_SPAN: Self = Self::Spans(Filter::of_span(1, 0));
}

/// The level and mask of each filtered stream, in order of id.
pub(super) struct Streams(Vec<Filter>);

impl Streams {
    pub(super) const NONE: Self = Self(Vec::new());

    /// The stream for spans that are tagged so. If the 254 ids have run out, they go to every recording.
    pub(super) fn id_for(&mut self, span: Filter) -> StreamId {
        let index = self.0.iter().position(|&known| known == span).unwrap_or(self.0.len());
        let Ok(id) = u8::try_from(index + usize::from(StreamId::FIRST_FILTERED)) else { return StreamId::ALL_SPANS };
        if index == self.0.len() {
            self.0.push(span);
        }
        StreamId(id)
    }

    pub(super) fn topic(&self, stream: StreamId) -> Topic {
        match stream {
            StreamId::ALL_SPANS => Topic::ANY_SPAN,
            StreamId::DEVICES => Topic::Devices,
            StreamId(id) => Topic::Spans(self.0[usize::from(id - StreamId::FIRST_FILTERED)]),
        }
    }
}
