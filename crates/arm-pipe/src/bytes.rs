//! Numbers and strings, in either byte order.

use crate::EncodeError;
use crate::error::Problem;

const TOO_SHORT: Problem = "it ends in the middle of a field";

/// The order of a stream's numbers. The client chooses, and the server answers in kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    /// Least significant byte first, as Arm NN sends.
    Little,
    /// Most significant byte first.
    Big,
}

impl ByteOrder {
    /// From little-endian to this order, or back.
    fn arrange<const N: usize>(self, mut bytes: [u8; N]) -> [u8; N] {
        if self == Self::Big {
            bytes.reverse();
        }
        bytes
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(crate) rest: &'a [u8],
    pub(crate) order: ByteOrder,
}

impl<'a> Reader<'a> {
    /// A second reader, this many bytes further on.
    pub(crate) fn at(self, offset: u32) -> Result<Self, Problem> {
        Ok(Self { rest: self.rest.get(offset as usize..).ok_or("an offset is out of range")?, ..self })
    }

    fn number<const N: usize>(&mut self) -> Result<[u8; N], Problem> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(TOO_SHORT)?;
        self.rest = rest;
        Ok(self.order.arrange(*bytes))
    }

    pub(crate) fn u8(&mut self) -> Result<u8, Problem> {
        self.number().map(u8::from_le_bytes)
    }

    pub(crate) fn u16(&mut self) -> Result<u16, Problem> {
        self.number().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32, Problem> {
        self.number().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64, Problem> {
        self.number().map(u64::from_le_bytes)
    }

    /// The high and the low half of one word.
    pub(crate) fn halves(&mut self) -> Result<(u16, u16), Problem> {
        self.u32().map(|word| ((word >> 16) as u16, word as u16))
    }

    /// A length, that many bytes with their NUL, and padding to a multiple of 4.
    pub(crate) fn string(&mut self) -> Result<String, Problem> {
        let length = self.u32()? as usize;
        let padded = self.rest.split_off(..length.checked_next_multiple_of(4).ok_or(TOO_SHORT)?);
        Ok(up_to_nul(&padded.ok_or("a string runs past its end")?[..length]))
    }

    /// Reads entries until nothing is left.
    pub(crate) fn entries<T>(mut self, entry: impl Fn(&mut Self) -> Result<T, Problem>) -> Result<Vec<T>, Problem> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| entry(&mut self))).collect()
    }
}

/// A peer's text should be ASCII, but a process's name, for one, need not be.
pub(crate) fn up_to_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

pub(crate) struct Writer<'a> {
    pub(crate) out: &'a mut Vec<u8>,
    pub(crate) order: ByteOrder,
}

impl Writer<'_> {
    pub(crate) fn position(&self) -> usize {
        self.out.len()
    }

    pub(crate) fn u16(&mut self, number: u16) {
        self.out.extend(self.order.arrange(number.to_le_bytes()));
    }

    pub(crate) fn u32(&mut self, number: u32) {
        self.out.extend(self.order.arrange(number.to_le_bytes()));
    }

    pub(crate) fn u64(&mut self, number: u64) {
        self.out.extend(self.order.arrange(number.to_le_bytes()));
    }

    pub(crate) fn halves(&mut self, high: u16, low: u16) {
        self.u32(u32::from(high) << 16 | u32::from(low));
    }

    pub(crate) fn count(&mut self, count: usize) -> Result<(), EncodeError> {
        self.halves(count.try_into().map_err(|_| EncodeError::TooLarge)?, 0);
        Ok(())
    }

    /// Leaves words of 0 for offsets that are not known yet, and returns where they begin.
    pub(crate) fn reserve(&mut self, words: usize) -> usize {
        let start = self.position();
        self.out.resize(start + 4 * words, 0);
        start
    }

    /// Makes the word at `slot` the distance from `base` to what is written next.
    pub(crate) fn point_here(&mut self, slot: usize, base: usize) {
        let offset = (self.position() - base) as u32;
        self.out[slot..slot + 4].copy_from_slice(&self.order.arrange(offset.to_le_bytes()));
    }

    pub(crate) fn nul_terminated(&mut self, text: &str) -> Result<(), EncodeError> {
        check_text(text)?;
        self.out.extend(text.bytes().chain([0]));
        Ok(())
    }

    pub(crate) fn string(&mut self, text: &str) -> Result<(), EncodeError> {
        let end = self.position() + string_len(text);
        self.u32(text.len() as u32 + 1);
        self.nul_terminated(text)?;
        self.out.resize(end, 0);
        Ok(())
    }
}

pub(crate) fn string_len(text: &str) -> usize {
    4 + (text.len() + 1).next_multiple_of(4)
}

pub(crate) fn check_text(text: &str) -> Result<(), EncodeError> {
    if text.is_ascii() && !text.contains('\0') { Ok(()) } else { Err(EncodeError::NotAscii(text.into())) }
}
