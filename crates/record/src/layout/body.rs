//! How a record's values are laid out.
//!
//! ```text
//! | length, tags of 7 values | those values | tags of 8 values | those values | ...   until a zero tag
//! ```
//!
//! The length and each tag are a byte, from the word's low end. The length counts the body's words, so that a
//! record can be stepped over without reading its values. It is 0 in a body of more than 255.
//!
//! A number is one word. Short text has its length in its tag. Other text, bytes and lists of integers have their
//! length in bytes in a word before them, and a list has a word for each integer. Every value that goes in a
//! profile takes at least one word, which keeps a profile within twice the size of its records.

use std::sync::atomic::Ordering::Relaxed;

use super::BodyValue;
use super::Word;

pub(crate) const INT: u8 = 1;
pub(crate) const UINT: u8 = 2;
pub(crate) const FLOAT: u8 = 3;
pub(crate) const ABSENT: u8 = 4;
pub(crate) const INTS: u8 = 5;
pub(crate) const UINTS: u8 = 6;
pub(crate) const BYTES: u8 = 7;
const LONG_TEXT: u8 = 8;
/// Each tag above [`LONG_TEXT`] is text of as many bytes as it is above.
const MAX_SHORT_TEXT: usize = (u8::MAX - LONG_TEXT) as usize;

/// The first word's other byte is the length.
pub(crate) const TAGS_IN_FIRST_WORD: usize = 7;

/// Whether a value with this tag has its length in a word of its own.
#[inline(always)]
pub(crate) fn has_length_word(tag: u8) -> bool {
    matches!(tag, INTS | UINTS | BYTES | LONG_TEXT)
}

/// What can follow a record's fixed words.
pub trait Body {
    /// The words that it takes. No values take none.
    fn words(&self) -> usize;

    /// Fills the first [`words`](Self::words) of `to`, which must be at least one.
    fn write(&self, to: &[Word]);

    /// False if it has text that is empty or long. Code that has ruled that out writes text in far fewer steps.
    #[inline(always)]
    fn has_only_short_text(&self) -> bool {
        true
    }
}

impl Body for [BodyValue<'_>] {
    #[inline]
    fn words(&self) -> usize {
        tag_words(self.len()) + self.iter().map(value_words).sum::<usize>()
    }

    #[inline]
    fn write(&self, to: &[Word]) {
        let mut writer = BodyWriter::new(to);
        for value in self {
            writer.add(value);
        }
        writer.finish();
    }
}

/// Runs `$step` for each value. The compiler does not unroll a loop this large by itself, and only once it is
/// unrolled do the tests of the values' types fold away.
macro_rules! for_each_unrolled {
    ($values:expr, |$value:ident| $step:expr) => {
        for_each_unrolled!(@ $values, $value, $step, 0 1 2 3 4 5 6 7);
        for $value in $values.get(8..).unwrap_or_default() {
            $step;
        }
    };
    (@ $values:expr, $value:ident, $step:expr, $($index:literal)+) => {$(
        if const { $index < N } && let Some($value) = $values.get($index) {
            $step;
        }
    )+};
}

/// For values whose types the compiler knows, this comes down to a store for each word.
impl<const N: usize> Body for [BodyValue<'_>; N] {
    #[inline(always)]
    fn words(&self) -> usize {
        let mut words = tag_words(N);
        for_each_unrolled!(self, |value| words += value_words(value));
        words
    }

    #[inline(always)]
    fn write(&self, to: &[Word]) {
        let mut writer = BodyWriter::new(to);
        for_each_unrolled!(self, |value| writer.add(value));
        writer.finish();
    }

    #[inline(always)]
    fn has_only_short_text(&self) -> bool {
        for_each_unrolled!(self, |value| if matches!(value, BodyValue::Text(text) if !is_short(text)) {
            return false;
        });
        true
    }
}

/// A body that was written earlier, to be copied as it is.
#[derive(Clone, Copy, Debug)]
pub struct EncodedBody<'a>(pub &'a [Word]);

impl Body for EncodedBody<'_> {
    #[inline(always)]
    fn words(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn write(&self, to: &[Word]) {
        self.0.iter().zip(to).for_each(|(from, to)| to.store(from.load(Relaxed), Relaxed));
    }
}

/// The words for the length, the tags of so many values, and the zero tag.
#[inline(always)]
fn tag_words(values: usize) -> usize {
    if values == 0 { 0 } else { (values + 1) / 8 + 1 }
}

/// A slice's length cannot overflow here, and this takes fewer steps than `div_ceil`.
#[inline(always)]
fn words_for(bytes: usize) -> usize {
    bytes.wrapping_add(7) / 8
}

#[inline(always)]
fn is_short(text: &str) -> bool {
    (1..=MAX_SHORT_TEXT).contains(&text.len())
}

#[inline(always)]
fn value_words(value: &BodyValue<'_>) -> usize {
    match value {
        BodyValue::Int(_) | BodyValue::Uint(_) | BodyValue::Float(_) => 1,
        BodyValue::Text(text) => usize::from(!is_short(text)) + words_for(text.len()),
        BodyValue::Bytes(bytes) => 1 + words_for(bytes.len()),
        BodyValue::Integers(list) => 1 + list.count(),
        BodyValue::Absent => 0,
    }
}

/// Writes a body one value at a time.
#[derive(Clone, Copy, Debug)]
pub struct BodyWriter<'a> {
    body: &'a [Word],
    next: usize,
    /// The current word of tags, the index that was left for it, and how many of its bytes are taken.
    tags: u64,
    tags_at: usize,
    tags_taken: u32,
}

impl<'a> BodyWriter<'a> {
    /// `body` has at least one word.
    #[inline(always)]
    pub fn new(body: &'a [Word]) -> Self {
        Self { body, next: 1, tags: 0, tags_at: 0, tags_taken: 1 }
    }

    /// Whether [`add`](Self::add) can take this value, even if a word of tags has to follow it.
    #[inline(always)]
    pub fn has_room_for(&self, value: &BodyValue<'_>) -> bool {
        self.next + value_words(value) < self.body.len()
    }

    /// Panics if there is no room. Without optimisation, each inlined copy would take kilobytes of the host's stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add(&mut self, value: &BodyValue<'_>) {
        let tag = match *value {
            BodyValue::Int(number) => self.put_word(INT, number as u64),
            BodyValue::Uint(number) => self.put_word(UINT, number),
            BodyValue::Float(number) => self.put_word(FLOAT, number.to_bits()),
            BodyValue::Text(ref text) => {
                let len = text.len();
                let tag = if is_short(text) { LONG_TEXT + len as u8 } else { self.put_word(LONG_TEXT, len as u64) };
                write_bytes(self.take(words_for(len)), text.as_bytes());
                tag
            }
            BodyValue::Bytes(bytes) => {
                let tag = self.put_word(BYTES, bytes.len() as u64);
                write_bytes(self.take(words_for(bytes.len())), bytes);
                tag
            }
            BodyValue::Integers(list) => {
                let tag = self.put_word(if list.is_signed { INTS } else { UINTS }, 8 * list.count() as u64);
                list.widen_into(self.take(list.count()));
                tag
            }
            BodyValue::Absent => ABSENT,
        };
        self.tags |= u64::from(tag) << (8 * self.tags_taken);
        self.tags_taken += 1;
        if self.tags_taken == 8 {
            self.body[self.tags_at].store(self.tags, Relaxed);
            (self.tags, self.tags_at, self.tags_taken) = (0, self.next, 0);
            self.next += 1;
        }
    }

    /// Completes the body, and returns its words.
    #[inline(always)]
    pub fn finish(self) -> &'a [Word] {
        let len = u64::from(u8::try_from(self.next).unwrap_or(0));
        if self.tags_at == 0 {
            self.body[0].store(self.tags | len, Relaxed);
        } else {
            self.body[self.tags_at].store(self.tags, Relaxed);
            self.body[0].store(self.body[0].load(Relaxed) | len, Relaxed);
        }
        &self.body[..self.next]
    }

    /// Passes `tag` through.
    #[inline(always)]
    fn put_word(&mut self, tag: u8, word: u64) -> u8 {
        self.body[self.next].store(word, Relaxed);
        self.next += 1;
        tag
    }

    #[inline(always)]
    fn take(&mut self, words: usize) -> &'a [Word] {
        self.next += words;
        &self.body[self.next - words..][..words]
    }
}

/// `words` is just long enough. Loads that overlap take the place of a loop over the last bytes.
#[inline(always)]
fn write_bytes(words: &[Word], bytes: &[u8]) {
    let Some((last_word, whole_words)) = words.split_last() else { return };
    let len = bytes.len();
    let last = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        words[0].store(u64::from_le_bytes(*first), Relaxed);
        if len > 16 {
            for (index, word) in (1..).zip(&whole_words[1..]) {
                word.store(u64::from_le_bytes(bytes.as_chunks().0[index]), Relaxed);
            }
        }
        u64::from_le_bytes(*last) >> (8 * (len.wrapping_neg() % 8))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4))
    } else {
        let byte_in_place = |at: usize| u64::from(bytes[at]) << (8 * at);
        byte_in_place(0) | byte_in_place(len / 2) | byte_in_place(len - 1)
    };
    last_word.store(last, Relaxed);
}

/// The length of the body at the start of `words`, which may be more than there are if it is damaged.
#[inline(always)]
pub(super) fn len(words: &[Word]) -> Option<usize> {
    #[cold]
    fn of_long_body(words: &[Word]) -> Option<usize> {
        walk(words, |_, _, _| Some(()))
    }
    stated_len(words).or_else(|| of_long_body(words))
}

/// `None` if the body is too long to state its length.
#[inline(always)]
pub(super) fn stated_len(words: &[Word]) -> Option<usize> {
    Some(usize::from(words.first()?.load(Relaxed) as u8)).filter(|&len| len > 0)
}

/// If a body's first value is short text: its length in bytes, and its words, whose unused bytes are zeros.
#[inline(always)]
pub fn first_short_text(body: &[Word]) -> Option<(usize, &[Word])> {
    let (tags, values) = body.split_first()?;
    let len = usize::from(((tags.load(Relaxed) >> 8) as u8).checked_sub(LONG_TEXT).filter(|&len| len > 0)?);
    Some((len, values.get(..words_for(len))?))
}

/// Walks the body at the start of `words`, and returns its length. `each` gets a tag, the value's words
/// and its length in bytes. `None` if the body is damaged, or `each` gives up.
#[inline(always)]
pub(crate) fn walk(words: &[Word], mut each: impl FnMut(u8, &[Word], usize) -> Option<()>) -> Option<usize> {
    let first = words.first()?.load(Relaxed);
    let (mut tags, mut tags_left, mut next) = (first >> 8, TAGS_IN_FIRST_WORD, 1);
    loop {
        if tags_left == 0 {
            (tags, tags_left) = (words.get(next)?.load(Relaxed), 8);
            next += 1;
        }
        let tag = tags as u8;
        (tags, tags_left) = (tags >> 8, tags_left - 1);
        // Numbers come first and by themselves, so that `each` is compiled for them without a table of jumps.
        if matches!(tag, INT | UINT | FLOAT) {
            each(tag, words.get(next..next + 1)?, 8)?;
            next += 1;
            continue;
        }
        let bytes = match tag {
            0 => return (first as u8 == u8::try_from(next).unwrap_or(0)).then_some(next),
            ABSENT => 0,
            _ if has_length_word(tag) => {
                next += 1;
                usize::try_from(words.get(next - 1)?.load(Relaxed)).ok()?
            }
            _ => usize::from(tag - LONG_TEXT),
        };
        let end = next + bytes.div_ceil(8);
        each(tag, words.get(next..end)?, bytes)?;
        next = end;
    }
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::layout::Kind;
    use crate::layout::values::Values;

    fn any_value() -> impl Strategy<Value = BodyValue<'static>> {
        prop_oneof![
            Just(BodyValue::Absent),
            any::<i64>().prop_map(BodyValue::Int),
            any::<u64>().prop_map(BodyValue::Uint),
            any::<f64>().prop_map(BodyValue::Float),
            "(?s).{0,20}|[a-z]{245,250}|[a-z]{2020,2040}".prop_map(|text| BodyValue::Text(text.into())),
            (0..20_usize).prop_map(|len| BodyValue::Bytes(&[0xff; 20][..len])),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_body_reads_back_from_dirty_memory(values in prop::collection::vec(any_value(), 1..20)) {
            let words: Vec<_> = (0..values.words()).map(|_| Word::new(u64::MAX)).collect();
            values.write(&words);
            prop_assert_eq!(len(&words), Some(words.len()));
            let mut read = Values::default();
            prop_assert_eq!(read.read_body(&words), Some(words.len()));
            let read_back = |index| read.get(index).map_or(BodyValue::Absent, BodyValue::from);
            prop_assert_eq!((0..read.len()).map(read_back).collect::<Vec<_>>(), values);
        }
    }

    #[test]
    fn two_integers_and_a_short_string_take_seven_words() {
        let values = [BodyValue::Int(1), BodyValue::Int(2), BodyValue::Text("fifteen bytes..".into())];
        assert_eq!(Kind::Span.fixed_words() + values.words(), 7);
    }
}
