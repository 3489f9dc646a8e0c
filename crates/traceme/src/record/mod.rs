//! How events are laid out in a chunk of 64-bit words.
//!
//! ```text
//!         63                24 23      4   3    2  0
//! head   | begin - chunk base |  site  | body | kind |
//! end    | stamp, or 0 while the span is open         |  an amendment: its span's position
//! ender  | the thread that ended it, or 0             |  activities only
//! body   | tags for 8 values, a byte each | the values | tags | ...  until a zero tag
//! ```
//!
//! A plain span is the first two words. Its end is reserved with its begin and
//! filled in later, so it needs no room of its own, records are already in
//! order of start, and nothing has to be paired.

mod values;

use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::values::Values;
use crate::Value;
use crate::sync::AtomicU64;

pub(crate) const OFFSET_BITS: u32 = 40;
/// The width of a site's id.
pub const SITE_BITS: u32 = 20;
pub(crate) const MAX_SITE: u32 = (1 << SITE_BITS) - 1;
/// The record's first two values are its level and its name.
pub(crate) const NO_SITE: u32 = 0;

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
/// Followed by a word that holds the length.
const LONG_TEXT: u8 = 4;
/// This tag and all above it: text of `tag - SHORT_TEXT` bytes.
const SHORT_TEXT: u8 = 5;
const MAX_SHORT_TEXT: usize = (u8::MAX - SHORT_TEXT) as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Span = 0,
    Instant = 1,
    Activity = 2,
    /// A span whose name is in the `name#k=v#` form.
    TextSpan = 3,
    /// Arguments added to an earlier record.
    Amendment = 4,
}

impl Kind {
    /// The words before the body.
    #[inline]
    pub(crate) const fn fixed_words(self) -> usize {
        if matches!(self, Self::Activity) { 3 } else { 2 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Head(pub(crate) u64);

impl Head {
    #[inline]
    pub(crate) fn new(kind: Kind, has_body: bool, site: u32, offset: u64) -> Self {
        Self(offset << (64 - OFFSET_BITS) | u64::from(site) << 4 | u64::from(has_body) << 3 | kind as u64)
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self.0 & 7 {
            0 => Kind::Span,
            1 => Kind::Instant,
            2 => Kind::Activity,
            3 => Kind::TextSpan,
            _ => Kind::Amendment,
        }
    }

    #[inline]
    pub(crate) fn has_body(self) -> bool {
        self.0 & 8 != 0
    }

    /// A [`Kind::Span`] without a body.
    #[inline]
    pub(crate) fn is_plain_span(self) -> bool {
        self.0 & 15 == 0
    }

    #[inline]
    pub(crate) fn site(self) -> u32 {
        (self.0 >> 4) as u32 & MAX_SITE
    }

    #[inline]
    pub(crate) fn offset(self) -> u64 {
        self.0 >> (64 - OFFSET_BITS)
    }
}

#[inline(always)]
pub(crate) fn body_words(values: &[Value<'_>]) -> usize {
    if values.is_empty() {
        return 0;
    }
    let mut words = values.len() / 8 + 1;
    for value in values {
        words += match value {
            Value::Text(text) => text.len().div_ceil(8) + usize::from(text.len() > MAX_SHORT_TEXT),
            _ => 1,
        };
    }
    words
}

/// Fills `body`, which is [`body_words`] long.
#[inline(always)]
pub(crate) fn write_body(body: &[AtomicU64], values: &[Value<'_>]) {
    let (mut tags, mut tags_at, mut next) = (0, 0, 1);
    for (index, value) in values.iter().enumerate() {
        let mut put = |word: u64| {
            body[next].store(word, Relaxed);
            next += 1;
        };
        let tag = match value {
            Value::Int(number) => {
                put(*number as u64);
                INT
            }
            Value::Uint(number) => {
                put(*number);
                UINT
            }
            Value::Float(number) => {
                put(number.to_bits());
                FLOAT
            }
            Value::Text(text) => write_text(text.as_bytes(), put),
        };
        tags |= u64::from(tag) << (index % 8 * 8);
        if index % 8 == 7 {
            body[tags_at].store(tags, Relaxed);
            (tags, tags_at, next) = (0, next, next + 1);
        }
    }
    body[tags_at].store(tags, Relaxed);
}

#[inline(always)]
fn write_text(bytes: &[u8], mut put: impl FnMut(u64)) -> u8 {
    let tag = if bytes.len() > MAX_SHORT_TEXT {
        put(bytes.len() as u64);
        LONG_TEXT
    } else {
        SHORT_TEXT + bytes.len() as u8
    };
    let (words, tail) = bytes.as_chunks::<8>();
    for word in words {
        put(u64::from_le_bytes(*word));
    }
    if !tail.is_empty() {
        // One overlapping load, where the text is long enough, beats a byte loop.
        put(match bytes.last_chunk::<8>() {
            Some(last) => u64::from_le_bytes(*last) >> (64 - 8 * tail.len()),
            None => tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        });
    }
    tag
}

/// Walks the body at the start of `words`, and returns its length. `each` gets
/// a tag, the value's words and, for text, its length in bytes.
#[inline]
fn walk_body(words: &[AtomicU64], mut each: impl FnMut(u8, &[AtomicU64], usize)) -> usize {
    let mut next = 0;
    loop {
        let tags = words[next].load(Relaxed).to_le_bytes();
        next += 1;
        for tag in tags {
            let bytes = match tag {
                0 => return next,
                INT | UINT | FLOAT => 8,
                LONG_TEXT => {
                    next += 1;
                    words[next - 1].load(Relaxed) as usize
                }
                _ => usize::from(tag - SHORT_TEXT),
            };
            let end = next + bytes.div_ceil(8);
            each(tag, &words[next..end], bytes);
            next = end;
        }
    }
}

/// The length of the record at the start of `words`.
#[inline]
pub(crate) fn record_words(words: &[AtomicU64]) -> usize {
    let head = Head(words[0].load(Relaxed));
    let fixed = head.kind().fixed_words();
    fixed + if head.has_body() { walk_body(&words[fixed..], |_, _, _| ()) } else { 0 }
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value<'static>> {
        prop_oneof![
            any::<i64>().prop_map(Value::Int),
            any::<u64>().prop_map(Value::Uint),
            any::<f64>().prop_map(Value::Float),
            "(?s).{0,20}|[a-z]{248,253}".prop_map(|text| Value::Text(text.into())),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_body_reads_back_from_dirty_memory(values in prop::collection::vec(any_value(), 1..20)) {
            let words: Vec<_> = (0..body_words(&values)).map(|_| AtomicU64::new(u64::MAX)).collect();
            write_body(&words, &values);
            let mut read = Values::default();
            prop_assert_eq!(read.read_body(&words), words.len());
            prop_assert_eq!((0..read.len()).filter_map(|index| read.get(index)).collect::<Vec<_>>(), values);
        }
    }

    #[test]
    fn a_head_keeps_its_fields_at_their_limits() {
        let offset = (1 << OFFSET_BITS) - 1;
        let head = Head::new(Kind::Activity, true, MAX_SITE, offset);
        assert_eq!(
            (head.kind(), head.has_body(), head.site(), head.offset()),
            (Kind::Activity, true, MAX_SITE, offset)
        );
    }

    #[test]
    fn two_integers_and_a_short_string_take_seven_words() {
        let values = [Value::Int(1), Value::Int(2), Value::Text("fifteen bytes..".into())];
        assert_eq!(Kind::Span.fixed_words() + body_words(&values), 7);
    }
}
