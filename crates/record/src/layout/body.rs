//! How a record's values are laid out.
//!
//! ```text
//! | tags of 8 values, a byte each | those values | tags | values | ...   until a zero tag
//! ```
//!
//! A number is one word. Short text has its length in its tag, and other text in a word before it. Every
//! value takes at least one word, which keeps a profile within twice the size of its records.

use std::sync::atomic::Ordering::Relaxed;

use super::Word;
use crate::Value;

pub(super) const INT: u8 = 1;
pub(super) const UINT: u8 = 2;
pub(super) const FLOAT: u8 = 3;
pub(super) const BYTES: u8 = 4;
const LONG_TEXT: u8 = 5;
/// Each tag above [`LONG_TEXT`] is text of as many bytes as it is above.
const MAX_SHORT_TEXT: usize = (u8::MAX - LONG_TEXT) as usize;

/// A number's tag and bits.
#[inline(always)]
fn as_number(value: &Value<'_>) -> Option<(u8, u64)> {
    let bits = match *value {
        Value::Int(number) => number as u64,
        Value::Uint(number) => number,
        Value::Float(number) => number.to_bits(),
        _ => return None,
    };
    // Apart from the bits, the tag compiles to arithmetic instead of a jump.
    Some((INT + u8::from(!matches!(value, Value::Int(_))) + u8::from(matches!(value, Value::Float(_))), bits))
}

#[inline(always)]
fn as_short_text<'a>(value: &'a Value<'_>) -> Option<&'a str> {
    let Value::Text(text) = value else { return None };
    (1..=MAX_SHORT_TEXT).contains(&text.len()).then_some(text)
}

/// Calls `$step` for each value and its index. The compiler does not unroll a loop this large by itself, and a span
/// with three arguments would take half as many instructions again.
macro_rules! for_each_unrolled {
    ($values:expr, |$index:ident, $value:ident| $step:expr) => {
        for_each_unrolled!(@ $values, $index, $value, $step, 0 1 2 3);
        for ($index, $value) in $values.iter().enumerate().skip(4) {
            $step;
        }
    };
    (@ $values:expr, $index:ident, $value:ident, $step:expr, $($first:literal)+) => {$(
        if let ($index, Some($value)) = ($first, $values.get($first)) {
            $step;
        }
    )+};
}

/// The words that these values take. No values take none.
#[inline(always)]
pub fn body_words(values: &[Value<'_>]) -> usize {
    if values.is_empty() {
        return 0;
    }
    let mut words = values.len() / 8 + 1;
    for_each_unrolled!(values, |_index, value| words += value_words(value));
    words
}

#[inline(always)]
fn value_words(value: &Value<'_>) -> usize {
    if as_number(value).is_some() {
        1
    } else if let Some(text) = as_short_text(value) {
        text.len().div_ceil(8)
    } else {
        long_value_words(value)
    }
}

/// Fills `body`, which is [`body_words`] long, with at least one value.
#[inline(always)]
pub fn write_body(body: &[Word], values: &[Value<'_>]) {
    let mut writer = BodyWriter { body, tags: 0, tags_at: 0, next: 1 };
    for_each_unrolled!(values, |index, value| writer.add(index, value));
    body[writer.tags_at].store(writer.tags, Relaxed);
}

struct BodyWriter<'a> {
    body: &'a [Word],
    /// The tags of the current eight values, and the word that was left for them.
    tags: u64,
    tags_at: usize,
    next: usize,
}

impl BodyWriter<'_> {
    #[inline(always)]
    fn add(&mut self, index: usize, value: &Value<'_>) {
        let tag = if let Some((tag, bits)) = as_number(value) {
            self.body[self.next].store(bits, Relaxed);
            self.next += 1;
            tag
        } else if let Some(text) = as_short_text(value) {
            self.next += write_bytes(&self.body[self.next..], text.as_bytes());
            LONG_TEXT + text.len() as u8
        } else {
            let (tag, words) = write_long_value(&self.body[self.next..], value);
            self.next += words;
            tag
        };
        self.tags |= u64::from(tag) << (index % 8 * 8);
        if index % 8 == 7 {
            self.body[self.tags_at].store(self.tags, Relaxed);
            self.tags = 0;
            self.tags_at = self.next;
            self.next += 1;
        }
    }
}

// Values that have their length in a word are handled out of line, which keeps the hot path small.

fn tag_and_content<'a>(long: &'a Value<'_>) -> (u8, &'a [u8]) {
    match long {
        Value::Text(text) => (LONG_TEXT, text.as_bytes()),
        Value::Bytes(bytes) => (BYTES, bytes),
        Value::Int(_) | Value::Uint(_) | Value::Float(_) => (BYTES, &[]),
    }
}

#[cold]
#[inline(never)]
fn long_value_words(long: &Value<'_>) -> usize {
    1 + tag_and_content(long).1.len().div_ceil(8)
}

/// Returns its tag, and the words written.
#[cold]
#[inline(never)]
fn write_long_value(words: &[Word], long: &Value<'_>) -> (u8, usize) {
    let (tag, content) = tag_and_content(long);
    words[0].store(content.len() as u64, Relaxed);
    (tag, 1 + write_bytes(&words[1..], content))
}

/// Returns the words written.
#[inline(always)]
fn write_bytes(words: &[Word], bytes: &[u8]) -> usize {
    let (whole, tail) = bytes.as_chunks::<8>();
    for (index, eight) in whole.iter().enumerate() {
        words[index].store(u64::from_le_bytes(*eight), Relaxed);
    }
    if tail.is_empty() {
        return whole.len();
    }
    // One overlapping load, where the text is long enough, beats a byte loop.
    let last = match bytes.last_chunk::<8>() {
        Some(last) => u64::from_le_bytes(*last) >> (64 - 8 * tail.len()),
        None => tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    words[whole.len()].store(last, Relaxed);
    whole.len() + 1
}

/// Walks the body at the start of `words`, and returns its length. `each` gets a tag, the value's words
/// and its length in bytes. `None` if the body runs past the end of `words`, or `each` gives up.
#[inline(always)]
pub(super) fn walk(words: &[Word], mut each: impl FnMut(u8, &[Word], usize) -> Option<()>) -> Option<usize> {
    let mut next = 0;
    loop {
        let mut tags = words.get(next)?.load(Relaxed);
        next += 1;
        for _ in 0..8 {
            let tag = tags as u8;
            tags >>= 8;
            let bytes = match tag {
                0 => return Some(next),
                INT | UINT | FLOAT => 8,
                BYTES | LONG_TEXT => {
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
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::layout::Kind;
    use crate::layout::values::Values;

    fn any_value() -> impl Strategy<Value = Value<'static>> {
        prop_oneof![
            any::<i64>().prop_map(Value::Int),
            any::<u64>().prop_map(Value::Uint),
            any::<f64>().prop_map(Value::Float),
            "(?s).{0,20}|[a-z]{248,253}".prop_map(|text| Value::Text(text.into())),
            (0..20_usize).prop_map(|len| Value::Bytes(&[0xff; 20][..len])),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_body_reads_back_from_dirty_memory(values in prop::collection::vec(any_value(), 1..20)) {
            let words: Vec<_> = (0..body_words(&values)).map(|_| Word::new(u64::MAX)).collect();
            write_body(&words, &values);
            let mut read = Values::default();
            prop_assert_eq!(read.read_body(&words), Some(words.len()));
            prop_assert_eq!((0..read.len()).filter_map(|index| read.get(index)).collect::<Vec<_>>(), values);
        }
    }

    #[test]
    fn two_integers_and_a_short_string_take_seven_words() {
        let values = [Value::Int(1), Value::Int(2), Value::Text("fifteen bytes..".into())];
        assert_eq!(Kind::Span.fixed_words() + body_words(&values), 7);
    }
}
