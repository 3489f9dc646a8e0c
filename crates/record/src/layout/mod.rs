//! How records are laid out in a chunk of 64-bit words.
//!
//! A chunk starts with a [header](header), and its records follow back to back:
//!
//! ```text
//!          63                24 23      4   3    2  0
//! head    | begin - chunk base |  site  | body | kind |
//! second  | depends on the kind; see `Kind`            |
//! ender   | the thread that ended it, or 0             |  activities only
//! body    | the record's values; see `body`            |  if the head says so
//! ```
//!
//! A *stamp* is a raw reading of the recorder's clock. A *site* is one call of a macro in the source:
//! its name and keys are written once, in a [note](note), and its records hold only its id.
//!
//! A plain span is the first two words. Its end is reserved with its begin and filled in later, so the
//! end needs no room of its own, records are already in order of start, and nothing has to be paired.
//!
//! A ring file holds chunks as they are, in [blocks](block). So this layout is stored data: a change to it needs a new
//! version of that file, and a reader for the old one. A new kind of note does not, since readers pass over unknown ones.

pub(crate) mod block;
pub(crate) mod body;
mod body_value;
pub(crate) mod gpu;
pub(crate) mod header;
pub(crate) mod note;
mod rows;
pub(crate) mod sampled;
pub(crate) mod values;

pub use self::body_value::BodyValue;
pub use crate::word::Word;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The width of a head's distance from its chunk's base.
pub const OFFSET_BITS: u32 = 40;
/// The width of a site's id.
pub const SITE_BITS: u32 = 20;
/// The highest id of a site.
pub const MAX_SITE: u32 = (1 << SITE_BITS) - 1;
/// The site of a record whose first value is its name, and whose other values are pairs of key and value.
pub const NO_SITE: u32 = 0;

/// The end of an activity that has been taken back, and counts for nothing. No clock gives so early a stamp.
pub const WITHDRAWN: u64 = 1;

/// Names one word among all that the process ever records. A record goes by the address of its head.
///
/// Addresses are never reused, so a stale one matches nothing, and later chunks have higher ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// What a record is, and so what its second word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The second word is the stamp of its end, or 0 while it is open.
    Span = 0,
    /// A span that ends as it begins.
    Instant = 1,
    /// A span that may end on another thread.
    Activity = 2,
    /// A span whose name is in the `name#k=v#` form.
    TextSpan = 3,
    /// Values that were added to an earlier record. The second word is that record's address. With a site, the
    /// values go with that site's keys, and without one they are pairs of key and value.
    Amendment = 4,
    /// A span from the launch of device work to its report. Its values are the device's id, the work's
    /// name, its annotation and its correlation id. An amendment adds the stream and the two device times.
    DeviceWork = 5,
    /// One value of the counter track that the head's site names. The second word is a double. In a track
    /// of means, that is a running sum, and the body has the running count.
    Sample = 6,
    /// A description. The head's site says of what, and only a chunk's header uses the second word.
    Note = 7,
}

impl Kind {
    /// The words before the body.
    #[inline]
    pub const fn fixed_words(self) -> usize {
        if matches!(self, Self::Activity) { 3 } else { 2 }
    }

    /// Whether it has a begin and an end, and is counted when it is kept, lost or overwritten.
    #[inline]
    pub const fn is_event(self) -> bool {
        !matches!(self, Self::Amendment | Self::Sample | Self::Note)
    }

    /// Whether it nests with the other events of the thread that began it.
    #[inline]
    pub const fn nests(self) -> bool {
        matches!(self, Self::Span | Self::Instant | Self::TextSpan)
    }
}

/// The first word of a record.
#[derive(Clone, Copy, Debug)]
pub struct Head(pub u64);

impl Head {
    /// `site` and `offset` must fit their widths.
    #[inline]
    pub fn new(kind: Kind, has_body: bool, site: u32, offset: u64) -> Self {
        Self(offset << (64 - OFFSET_BITS) | u64::from(site) << 4 | u64::from(has_body) << 3 | kind as u64)
    }

    /// What the record is.
    #[inline]
    pub fn kind(self) -> Kind {
        match self.0 & 7 {
            0 => Kind::Span,
            1 => Kind::Instant,
            2 => Kind::Activity,
            3 => Kind::TextSpan,
            4 => Kind::Amendment,
            5 => Kind::DeviceWork,
            6 => Kind::Sample,
            _ => Kind::Note,
        }
    }

    /// Whether values follow the fixed words.
    #[inline]
    pub fn has_body(self) -> bool {
        self.0 & 8 != 0
    }

    /// Whether it is a [`Kind::Span`] without a body.
    #[inline]
    pub fn is_plain_span(self) -> bool {
        self.0 & 15 == 0
    }

    /// The id of its site, its track or its kind of note.
    #[inline]
    pub fn site(self) -> u32 {
        (self.0 >> 4) as u32 & MAX_SITE
    }

    /// The ticks from its chunk's [base](header::Header::base) to its begin.
    #[inline]
    pub fn offset(self) -> u64 {
        self.0 >> (64 - OFFSET_BITS)
    }
}

/// One whole record in a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The index of its head in the chunk.
    pub at: usize,
    /// Its first word.
    pub head: Head,
    /// All of its words.
    pub words: &'a [Word],
}

impl<'a> Record<'a> {
    /// The record whose head is `chunk[at]`. `None` if it does not fit in the chunk.
    #[inline(always)]
    pub fn at(chunk: &'a [Word], at: usize) -> Option<Self> {
        let rest = chunk.get(at..)?;
        let head = Head(rest.first()?.load(Relaxed));
        let fixed = head.kind().fixed_words();
        let after_fixed = rest.get(fixed..)?;
        let body = if head.has_body() { body::len(after_fixed)? } else { 0 };
        Some(Self { at, head, words: rest.get(..fixed + body)? })
    }

    /// Its second word. A reader who sees a span's end here also sees the ends of that span's children.
    #[inline]
    pub fn second(&self) -> u64 {
        self.words[1].load(Acquire)
    }

    /// Its indices in the chunk.
    pub fn range(&self) -> Range<usize> {
        self.at..self.at + self.words.len()
    }

    /// Whether its values fill it exactly, which [`at`](Self::at) does not check.
    pub fn is_well_formed(&self) -> bool {
        !self.head.has_body() || body::walk(self.body(), |_, _, _| Some(())).is_some()
    }

    /// Empty if it has no body.
    pub(crate) fn body(&self) -> &'a [Word] {
        &self.words[self.head.kind().fixed_words()..]
    }
}

/// The records of a chunk from index `from` on, up to its end or to the first that is damaged.
pub fn records(chunk: &[Word], from: usize) -> impl Iterator<Item = Record<'_>> {
    std::iter::successors(Record::at(chunk, from), |record| Record::at(chunk, record.range().end))
}

/// If `words` start with a span that has ended and is not very long: its head, its end, and the words after it. This
/// is the quickest way through a chunk.
#[inline(always)]
pub fn split_ended_span(words: &[Word]) -> Option<(Head, u64, &[Word])> {
    let ([head, end], rest) = words.split_first_chunk()?;
    let (head, end) = (Head(head.load(Relaxed)), end.load(Relaxed));
    if end == 0 {
        None
    } else if head.is_plain_span() {
        Some((head, end, rest))
    } else if head.kind() == Kind::Span {
        Some((head, end, rest.get(body::stated_len(rest)?..)?))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_keeps_its_fields_at_their_limits() {
        let offset = (1 << OFFSET_BITS) - 1;
        let head = Head::new(Kind::Note, true, MAX_SITE, offset);
        assert_eq!((head.kind(), head.has_body(), head.site(), head.offset()), (Kind::Note, true, MAX_SITE, offset));
    }
}
