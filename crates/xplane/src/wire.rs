//! Protobuf fields, one at a time. Events go through here rather than through
//! generated structs, which cost several times the time and memory.

use crate::error::Cause;

/// The numbers of the fields in `proto/xplane.proto` that are handled here.
pub(crate) mod number {
    pub(crate) const SPACE_PLANE: u64 = 1;
    pub(crate) const PLANE_NAME: u64 = 2;
    pub(crate) const PLANE_LINE: u64 = 3;
    pub(crate) const PLANE_EVENT_METADATA: u64 = 4;
    pub(crate) const PLANE_STAT_METADATA: u64 = 5;
    pub(crate) const PLANE_STAT: u64 = 6;
    pub(crate) const LINE_ID: u64 = 1;
    pub(crate) const LINE_NAME: u64 = 2;
    pub(crate) const LINE_TIMESTAMP: u64 = 3;
    pub(crate) const LINE_EVENT: u64 = 4;
    pub(crate) const LINE_DISPLAY_NAME: u64 = 11;
    pub(crate) const EVENT_NAME_ID: u64 = 1;
    pub(crate) const EVENT_OFFSET: u64 = 2;
    pub(crate) const EVENT_DURATION: u64 = 3;
    pub(crate) const EVENT_STAT: u64 = 4;
    pub(crate) const EVENT_OCCURRENCES: u64 = 5;
    pub(crate) const STAT_NAME_ID: u64 = 1;
    pub(crate) const STAT_FLOAT: u64 = 2;
    pub(crate) const STAT_UINT: u64 = 3;
    pub(crate) const STAT_INT: u64 = 4;
    pub(crate) const STAT_TEXT: u64 = 5;
    pub(crate) const STAT_BYTES: u64 = 6;
    pub(crate) const STAT_INTERNED: u64 = 7;
    pub(crate) const ENTRY_KEY: u64 = 1;
    pub(crate) const ENTRY_VALUE: u64 = 2;
    pub(crate) const METADATA_ID: u64 = 1;
    pub(crate) const METADATA_NAME: u64 = 2;
    pub(crate) const METADATA_DISPLAY_NAME: u64 = 4;
    pub(crate) const METADATA_STAT: u64 = 5;
}

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const BYTES: u64 = 2;
const FIXED32: u64 = 5;

/// With no more bytes than this in its second field, a message's length takes one byte.
pub(crate) const MAX_SMALL_BYTES: usize = 123;

#[inline(always)]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Writes a message that starts with up to three integer fields, whose numbers are below 16. `rest` adds any others.
///
/// Events and their stats are such messages. Room for their start is made once, which is quicker than making it for
/// each byte.
#[inline(always)]
pub(crate) fn put_message_of_integers<const N: usize>(
    out: &mut Vec<u8>,
    number: u64,
    integers: [(u64, u64); N],
    rest: impl FnOnce(&mut Vec<u8>),
) {
    const { assert!(N <= 3) };
    let begin = out.len();
    out.extend_from_slice(&[0; 48]);
    let start: &mut [u8; 48] = out.last_chunk_mut().expect("they have just been added");
    start[0] = (number << 3 | BYTES) as u8;
    let mut len = 2;
    for (number, value) in integers {
        start[len] = (number << 3 | VARINT) as u8;
        len += 1 + write_varint(start[len + 1..].first_chunk_mut().expect("room for three"), value);
    }
    out.truncate(begin + len);
    rest(out);
    fill_in_length(out, begin + 1);
}

/// Like [`put_message_of_integers`] for a message of two integer fields, the first with a value below 128. That shape is
/// most of a profile with arguments, and its first five bytes are one store.
#[inline(always)]
pub(crate) fn put_small_pair(out: &mut Vec<u8>, number: u64, (first, small): (u64, u8), (second, value): (u64, u64)) {
    let (varint, varint_len) = if value < 0x80 { (value, 1) } else { spread(value) };
    let start = [number << 3 | BYTES, 3 + varint_len as u64, first << 3 | VARINT, small.into(), second << 3 | VARINT];
    let start = start.into_iter().rev().fold(0, |bytes, byte| bytes << 8 | byte);
    let end = out.len() + 5 + varint_len;
    let rest = u128::from(varint) | u128::from(value >> 56 | 1 << 8) << 64;
    out.extend_from_slice(&(u128::from(start) | rest << 40).to_le_bytes());
    out.truncate(end);
}

/// Like [`put_small_pair`] for a second field of at most [`MAX_SMALL_BYTES`] bytes.
#[inline(always)]
pub(crate) fn put_small_bytes(
    out: &mut Vec<u8>,
    number: u64,
    (first, small): (u64, u8),
    (second, bytes): (u64, &[u8]),
) {
    let [number, first, second] = [number << 3 | BYTES, first << 3 | VARINT, second << 3 | BYTES].map(|tag| tag as u8);
    let len = bytes.len() as u8;
    out.extend_from_slice(&[number, 4 + len, first, small, second, len]);
    out.extend_from_slice(bytes);
}

/// Returns its length. The bytes after it are left with any content.
#[inline(always)]
fn write_varint(bytes: &mut [u8; 10], value: u64) -> usize {
    if value < 0x80 {
        bytes[0] = value as u8;
        return 1;
    }
    let (first_eight, len) = spread(value);
    bytes[..8].copy_from_slice(&first_eight.to_le_bytes());
    bytes[8] = (value >> 56) as u8;
    bytes[9] = 1;
    len
}

/// The first eight bytes of a varint above 0, and its length. They are made at once, since a length is hard to predict.
#[inline(always)]
fn spread(value: u64) -> (u64, usize) {
    let len = value.ilog2() as usize / 7 + 1;
    let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let fourteens = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
    let sevens = fourteens & 0x007f_007f_007f_007f | (fourteens & 0x3f80_3f80_3f80_3f80) << 1;
    let continued = 0x8080_8080_8080_8080 >> (8 * 9_usize.saturating_sub(len));
    (sevens | continued, len)
}

/// Writes a field of any varint type.
#[inline(always)]
pub fn put_integer(out: &mut Vec<u8>, number: u64, value: u64) {
    put_varint(out, number << 3 | VARINT);
    put_varint(out, value);
}

/// Writes a `fixed64`, or the bits of a `double`.
#[inline(always)]
pub fn put_fixed(out: &mut Vec<u8>, number: u64, value: u64) {
    put_varint(out, number << 3 | FIXED64);
    out.extend_from_slice(&value.to_le_bytes());
}

/// What comes before `len` bytes of text or of a message.
#[inline(always)]
pub(crate) fn put_prefix(out: &mut Vec<u8>, number: u64, len: usize) {
    put_varint(out, number << 3 | BYTES);
    put_varint(out, len as u64);
}

/// Writes text or bytes.
#[inline(always)]
pub fn put_bytes(out: &mut Vec<u8>, number: u64, bytes: &[u8]) {
    put_prefix(out, number, bytes.len());
    out.extend_from_slice(bytes);
}

/// Writes a message whose length is not known yet. Most fit the one byte that
/// is left for it; a longer one is moved along.
#[inline(always)]
pub fn put_message(out: &mut Vec<u8>, number: u64, fields: impl FnOnce(&mut Vec<u8>)) {
    put_prefix(out, number, 0);
    let length_at = out.len() - 1;
    fields(out);
    fill_in_length(out, length_at);
}

/// Writes a repeated field of integers in its packed form.
pub fn put_packed(out: &mut Vec<u8>, number: u64, values: &[u64]) {
    put_message(out, number, |out| {
        for &value in values {
            put_varint(out, value);
        }
    });
}

#[inline(always)]
fn fill_in_length(out: &mut Vec<u8>, at: usize) {
    match out.len() - at - 1 {
        len @ ..0x80 => out[at] = len as u8,
        len => widen_length(out, at, len),
    }
}

#[cold]
fn widen_length(out: &mut Vec<u8>, at: usize, len: usize) {
    let mut encoded = Vec::new();
    put_varint(&mut encoded, len as u64);
    out.splice(at..=at, encoded);
}

/// The size of a field of `len` bytes whose number is below 16.
pub(crate) fn field_len(len: usize) -> usize {
    1 + prost::length_delimiter_len(len) + len
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Payload<'a> {
    Integer(u64),
    Float(f64),
    Bytes(&'a [u8]),
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<'a> {
    pub(crate) number: u64,
    pub(crate) payload: Payload<'a>,
    /// The whole field, as it is encoded.
    pub(crate) raw: &'a [u8],
}

impl<'a> Field<'a> {
    /// The content, if this is field `number` and holds bytes.
    #[inline]
    pub(crate) fn bytes(self, number: u64) -> Option<&'a [u8]> {
        match self.payload {
            Payload::Bytes(bytes) if self.number == number => Some(bytes),
            _ => None,
        }
    }
}

/// Why a field cannot be read. It is small, since every read may return one.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Broken {
    Truncated,
    Malformed,
}

impl From<Broken> for Cause {
    fn from(broken: Broken) -> Self {
        match broken {
            Broken::Truncated => Self::Truncated,
            Broken::Malformed => Self::Malformed,
        }
    }
}

/// Calls `each` with every field of a message that has not been checked.
#[inline(always)]
pub(crate) fn try_each_field<'a>(
    mut message: &'a [u8],
    mut each: impl FnMut(Field<'a>) -> Result<(), Cause>,
) -> Result<(), Cause> {
    while !message.is_empty() {
        each(take_field(&mut message)?)?;
    }
    Ok(())
}

/// The fields of a message that was built here or has been checked.
#[inline(always)]
pub(crate) fn fields(message: &[u8]) -> Fields<'_> {
    Fields(message)
}

/// The messages in the repeated field `number` of such a message. The number is below 16.
#[inline(always)]
pub(crate) fn repeated(message: &[u8], number: u64) -> Repeated<'_> {
    Repeated { rest: message, number }
}

pub(crate) struct Repeated<'a> {
    rest: &'a [u8],
    number: u64,
}

impl<'a> Iterator for Repeated<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        if let Some(len) = short_field_len(self.rest, self.number) {
            return self.rest.split_off(..len).map(|field| &field[2..]);
        }
        if self.rest.is_empty() { None } else { self.next_in_any_form() }
    }
}

impl<'a> Repeated<'a> {
    #[inline(never)]
    fn next_in_any_form(&mut self) -> Option<&'a [u8]> {
        loop {
            if let Some(message) = take_field(&mut self.rest).ok()?.bytes(self.number) {
                return Some(message);
            }
        }
    }
}

/// Takes the next field if it is this integer, whose number is below 16. Producers
/// write fields in order, and expecting them is much quicker than finding out.
#[inline(always)]
pub(crate) fn take_expected(input: &mut &[u8], number: u64) -> Option<u64> {
    let mut rest = input.strip_prefix(&[(number << 3 | VARINT) as u8])?;
    let value = take_varint(&mut rest).ok()?;
    *input = rest;
    Some(value)
}

/// The length of the field that `input` starts with, if that is a message of under 128 bytes with this `number`, which
/// is below 16. Nearly every event is such a field.
#[inline(always)]
pub(crate) fn short_field_len(input: &[u8], number: u64) -> Option<usize> {
    match *input {
        [key, len @ ..0x80, ..] if u64::from(key) == number << 3 | BYTES && usize::from(len) + 2 <= input.len() => {
            Some(usize::from(len) + 2)
        }
        _ => None,
    }
}

/// Reads a short message that starts with the integer fields 1, 2 and 3, as nearly every event does. Gives those, the
/// message, and what it has after them. `input` starts with the message's own field, and may go on beyond it, which
/// lets each integer be read as one word.
#[inline(always)]
pub(crate) fn three_integers(input: &[u8], number: u64) -> Option<([u64; 3], &[u8], &[u8])> {
    let (window, end) = (input.first_chunk::<32>()?, short_field_len(input, number)?);
    let (mut at, mut integers) = (2, [0; 3]);
    for (integer, number) in integers.iter_mut().zip(1_u8..) {
        if window[at] != number << 3 {
            return None;
        }
        let (value, len) = match window[at + 1] {
            byte @ ..0x80 if number == 1 => (byte.into(), 1),
            _ => varint_in_word(u64::from_le_bytes(*window[at + 1..].first_chunk()?))?,
        };
        (*integer, at) = (value, at + 1 + len);
    }
    Some((integers, &input[2..end], input.get(at..end)?))
}

/// The value and the length of the varint that a word starts with, if it ends within the word.
#[inline(always)]
fn varint_in_word(word: u64) -> Option<(u64, usize)> {
    let last_bytes = !word & 0x8080_8080_8080_8080;
    if last_bytes == 0 {
        return None;
    }
    let sevens = word & (last_bytes ^ (last_bytes - 1));
    let fourteens = sevens & 0x007f_007f_007f_007f | (sevens & 0x7f00_7f00_7f00_7f00) >> 1;
    let halves = fourteens & 0x0000_3fff_0000_3fff | (fourteens & 0x3fff_0000_3fff_0000) >> 2;
    Some((halves & 0x0fff_ffff | halves >> 32 << 28, last_bytes.trailing_zeros() as usize / 8 + 1))
}

/// Reads a message of two integer fields, as nearly every stat is. The first is field 1, with a value below 128. Gives
/// the second one's number and value.
#[inline(always)]
pub(crate) fn small_pair(message: &[u8]) -> Option<(u64, u64)> {
    let [8, ..0x80, key @ 8..0x80, varint @ ..] = message else { return None };
    let (last, before) = varint.split_last()?;
    if key & 7 != VARINT as u8 || *last >= 0x80 || before.len() >= 10 {
        return None;
    }
    let mut value = u64::from(*last);
    for &byte in before.iter().rev() {
        if byte < 0x80 {
            return None;
        }
        value = value << 7 | u64::from(byte & 0x7f);
    }
    Some((u64::from(key >> 3), value))
}

pub(crate) struct Fields<'a>(&'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        take_field(&mut self.0).ok()
    }
}

#[inline(always)]
pub(crate) fn take_field<'a>(input: &mut &'a [u8]) -> Result<Field<'a>, Broken> {
    let start = *input;
    let key = take_varint(input)?;
    let payload = match key & 7 {
        _ if key >> 3 == 0 => return Err(Broken::Malformed),
        VARINT => Payload::Integer(take_varint(input)?),
        FIXED64 => {
            let (bytes, rest) = input.split_first_chunk().ok_or(Broken::Truncated)?;
            *input = rest;
            Payload::Float(f64::from_le_bytes(*bytes))
        }
        BYTES => {
            let len = usize::try_from(take_varint(input)?).unwrap_or(usize::MAX);
            Payload::Bytes(input.split_off(..len).ok_or(Broken::Truncated)?)
        }
        FIXED32 => input.split_off(..4).map(|_| Payload::Other).ok_or(Broken::Truncated)?,
        _ => return Err(Broken::Malformed),
    };
    Ok(Field { number: key >> 3, payload, raw: &start[..start.len() - input.len()] })
}

#[inline(always)]
fn take_varint(input: &mut &[u8]) -> Result<u64, Broken> {
    if let [byte @ ..0x80, rest @ ..] = *input {
        *input = rest;
        return Ok((*byte).into());
    }
    // All the bytes at once where there is room, since a varying length is hard to predict.
    if let Some((value, len)) = input.first_chunk().and_then(|bytes| varint_in_word(u64::from_le_bytes(*bytes))) {
        *input = &input[len..];
        return Ok(value);
    }
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let Some(&byte) = input.split_off_first() else { return Err(Broken::Truncated) };
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Broken::Malformed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn varints_of_every_length_are_as_prost_writes_them() {
        for value in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 0x9e37_79b9_7f4a_7c15_u64 >> bit]) {
            let (mut ours, mut theirs) = ([0; 10], Vec::new());
            let len = super::write_varint(&mut ours, value);
            prost::encoding::encode_varint(value, &mut theirs);
            assert_eq!(ours[..len], theirs, "{value:#x}");
        }
    }
}
