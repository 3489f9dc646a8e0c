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

#[inline(always)]
fn is_short(text: &str) -> bool {
    (1..=MAX_SHORT_TEXT).contains(&text.len())
}

/// The words that these values take. No values take none.
#[inline(always)]
pub fn body_words(values: &[Value<'_>]) -> usize {
    if values.is_empty() {
        return 0;
    }
    let mut words = values.len() / 8 + 1;
    for value in values {
        words += match value {
            Value::Text(text) => text.len().div_ceil(8) + usize::from(!is_short(text)),
            Value::Bytes(bytes) => bytes.len().div_ceil(8) + 1,
            _ => 1,
        };
    }
    words
}

/// Fills `body`, which is [`body_words`] long, with at least one value.
#[inline(always)]
pub fn write_body(body: &[Word], values: &[Value<'_>]) {
    let mut tags = 0;
    let mut tags_at = 0;
    let mut next = 1;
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
            Value::Text(text) => {
                let tag = if is_short(text) {
                    LONG_TEXT + text.len() as u8
                } else {
                    put(text.len() as u64);
                    LONG_TEXT
                };
                write_bytes(text.as_bytes(), put);
                tag
            }
            Value::Bytes(bytes) => {
                put(bytes.len() as u64);
                write_bytes(bytes, put);
                BYTES
            }
        };
        tags |= u64::from(tag) << (index % 8 * 8);
        if index % 8 == 7 {
            body[tags_at].store(tags, Relaxed);
            tags = 0;
            tags_at = next;
            next += 1;
        }
    }
    body[tags_at].store(tags, Relaxed);
}

#[inline(always)]
fn write_bytes(bytes: &[u8], mut put: impl FnMut(u64)) {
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
}

/// Walks the body at the start of `words`, and returns its length. `each` gets a tag, the value's words
/// and its length in bytes. `None` if the body runs past the end of `words`, or `each` gives up.
#[inline]
pub(super) fn walk(words: &[Word], mut each: impl FnMut(u8, &[Word], usize) -> Option<()>) -> Option<usize> {
    let mut rest = words;
    loop {
        for tag in rest.split_off_first()?.load(Relaxed).to_le_bytes() {
            let bytes = match tag {
                0 => return Some(words.len() - rest.len()),
                INT | UINT | FLOAT => 8,
                BYTES | LONG_TEXT => usize::try_from(rest.split_off_first()?.load(Relaxed)).ok()?,
                _ => usize::from(tag - LONG_TEXT),
            };
            each(tag, rest.split_off(..bytes.div_ceil(8))?, bytes)?;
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
