//! Lists of integers, such as a tensor's shape. They are recorded as numbers, and become text only when decoded.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use crate::word::Word;

/// The text of an integer is at most this long, with its sign and the comma and space after it.
const MAX_TEXT_BYTES: usize = 22;
/// A longer list is formatted at once, so that the limit on text applies to it.
const MAX_INTEGERS: usize = 1 << 16;

/// A slice of any integer type of up to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integers<'a> {
    /// The slice as it lies in memory.
    pub bytes: &'a [u8],
    /// The bytes of each integer: 1, 2, 4 or 8.
    pub width: u8,
    /// Whether the type has negative values.
    pub is_signed: bool,
}

impl Integers<'_> {
    #[inline(always)]
    pub(crate) fn count(self) -> usize {
        self.bytes.len() >> self.width.trailing_zeros()
    }

    /// Whether it can be recorded as integers. Its text has to be under twice the size of its record, which the memory
    /// that saving takes relies on. With only a few integers, the record's fixed words see to that.
    #[inline(always)]
    pub fn has_short_text(self) -> bool {
        const MOST_WITH_11_DIGITS: u64 = 99_999_999_999;
        let size = |bytes: &[u8; 8]| match self.is_signed {
            true => i64::from_ne_bytes(*bytes).unsigned_abs(),
            false => u64::from_ne_bytes(*bytes),
        };
        let are_small =
            || self.width < 8 || self.bytes.as_chunks().0.iter().all(|bytes| size(bytes) <= MOST_WITH_11_DIGITS);
        self.count() <= 4 || self.count() <= MAX_INTEGERS && are_small()
    }

    /// Stores each integer in a word.
    #[inline(always)]
    pub(crate) fn widen_into(self, words: &[Word]) {
        match self.width {
            1 => self.widen_each(words, |bytes| u8::from_ne_bytes(bytes).into()),
            2 => self.widen_each(words, |bytes| u16::from_ne_bytes(bytes).into()),
            4 => self.widen_each(words, |bytes| u32::from_ne_bytes(bytes).into()),
            _ => self.widen_each(words, u64::from_ne_bytes),
        }
    }

    #[inline(always)]
    fn widen_each<const WIDTH: usize>(self, words: &[Word], read: impl Fn([u8; WIDTH]) -> u64) {
        // Shifting up and back down copies the sign into the bits above the integer.
        let above = if self.is_signed { 64 - 8 * WIDTH } else { 0 };
        for (word, bytes) in words.iter().zip(self.bytes.as_chunks().0) {
            word.store(((read(*bytes) << above) as i64 >> above) as u64, Relaxed);
        }
    }
}

/// Appends what `Debug` writes for a slice of these integers. `None` if there is no memory.
pub(crate) fn write_text(words: &[Word], is_signed: bool, text: &mut Vec<u8>) -> Option<()> {
    text.try_reserve(2 + MAX_TEXT_BYTES * words.len()).ok()?;
    text.push(b'[');
    for (index, word) in words.iter().enumerate() {
        text.extend_from_slice(if index == 0 { b"" } else { b", " });
        let bits = word.load(Relaxed);
        if is_signed { write!(text, "{}", bits as i64) } else { write!(text, "{bits}") }.ok()?;
    }
    text.push(b']');
    Some(())
}
