//! Runs of the commonest events, which a sink can take straight from their records.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Event;
use super::descriptions::Descriptions;
use crate::layout::body::{self, ABSENT, BYTES, FLOAT, INT, INTS, UINT, UINTS};
use crate::layout::values::Values;
use crate::layout::{Address, Kind, Word};
use crate::{Thread, integers};

/// Spans in a row on one thread, which have ended and have no marks. Their sites have their names and their keys.
#[derive(Debug)]
pub struct SimpleSpans<'a> {
    /// The thread that ran them.
    pub thread: &'a Thread,
    /// In order of start.
    pub spans: &'a [SimpleSpan],
    pub(super) first: Address,
    pub(super) words: &'a [Word],
    pub(super) descriptions: &'a Descriptions,
    pub(super) values: &'a mut Values,
}

/// One of [`SimpleSpans`].
#[derive(Debug)]
pub struct SimpleSpan {
    /// The id of its call site.
    pub site: u32,
    /// Its start and its end.
    pub nanos: Range<u64>,
    /// The index of its record among the run's words.
    pub(super) at: u16,
    pub(super) body_words: u8,
}

impl SimpleSpan {
    /// Whether it may have arguments.
    #[inline(always)]
    pub fn has_body(&self) -> bool {
        self.body_words > 0
    }
}

/// An argument's value on its way into a file, which takes text as bytes.
#[derive(Clone, Copy, Debug)]
pub enum RawValue<'a> {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A double.
    Float(f64),
    /// UTF-8.
    Text(&'a [u8]),
    /// Any bytes.
    Bytes(&'a [u8]),
}

impl<'a> SimpleSpans<'a> {
    /// The name of a site's spans.
    #[inline]
    pub fn name(&self, site: u32) -> &'a str {
        self.descriptions.literal_name(site).unwrap_or_default()
    }

    /// The keys of a site's arguments.
    #[inline]
    pub fn keys(&self, site: u32) -> &'a [Box<str>] {
        self.descriptions.site(site).map_or(&[], |site| &site.keys)
    }

    /// Calls `each` with the index of each argument's key, and its value. `buffer` is for text.
    #[inline(always)]
    pub fn for_each_argument(
        &self,
        span: &SimpleSpan,
        buffer: &mut Vec<u8>,
        mut each: impl FnMut(usize, RawValue<'_>),
    ) {
        let mut values = 0;
        body::walk(
            self.body(span),
            #[inline(always)]
            |tag, words, bytes| {
                let key = values;
                values += 1;
                match tag {
                    INT => each(key, RawValue::Int(words[0].load(Relaxed) as i64)),
                    UINT => each(key, RawValue::Uint(words[0].load(Relaxed))),
                    FLOAT => each(key, RawValue::Float(f64::from_bits(words[0].load(Relaxed)))),
                    ABSENT => {}
                    _ => each(key, read_content(tag, words, bytes, buffer)?),
                }
                Some(())
            },
        );
    }

    #[inline(always)]
    fn body(&self, span: &SimpleSpan) -> &'a [Word] {
        &self.words[usize::from(span.at) + Kind::Span.fixed_words()..][..span.body_words.into()]
    }

    #[inline]
    pub(super) fn event(&mut self, span: &SimpleSpan) -> Event<'_> {
        self.values.clear();
        if span.has_body() {
            self.values.read_body(self.body(span));
        }
        Event {
            name: self.name(span.site),
            has_literal_name: true,
            thread: self.thread,
            nanos: span.nanos.clone(),
            address: Address(self.first.0.wrapping_add(span.at.into())),
            is_activity: false,
            is_clipped: false,
            is_partly_overwritten: false,
            is_trigger: false,
            site: span.site,
            descriptions: self.descriptions,
            keys: if span.has_body() { self.keys(span.site) } else { &[] },
            values: self.values,
        }
    }
}

/// Text that is damaged reads as empty.
#[inline(always)]
fn read_content<'b>(tag: u8, words: &[Word], bytes: usize, buffer: &'b mut Vec<u8>) -> Option<RawValue<'b>> {
    const NOT_ASCII: u64 = 0x8080_8080_8080_8080;
    if matches!(tag, INTS | UINTS) {
        buffer.clear();
        integers::write_text(words, tag == INTS, buffer)?;
        return Some(RawValue::Text(buffer));
    }
    if buffer.len() < 8 * words.len() {
        buffer.resize(8 * words.len(), 0);
    }
    let mut all_bits = 0;
    for (word, bytes) in words.iter().map(|word| word.load(Relaxed)).zip(buffer.as_chunks_mut().0) {
        *bytes = word.to_le_bytes();
        all_bits |= word;
    }
    let content = &buffer[..bytes];
    Some(match tag {
        BYTES => RawValue::Bytes(content),
        _ if all_bits & NOT_ASCII == 0 || str::from_utf8(content).is_ok() => RawValue::Text(content),
        _ => RawValue::Text(&[]),
    })
}
