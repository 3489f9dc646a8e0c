//! Reads what a file says of its capture, and passes over its events.

use std::io::{self, Read};

use crate::Space;
use crate::wire::{self, number};

/// A plane's name follows its id, so it is within so many bytes of the plane's start.
const NAME_WITHIN_BYTES: u64 = 48;
const MAX_PLANE_BYTES: u64 = 64 << 20;

/// A profile with only the plane of this name, if the file has that. `skip` passes over so many bytes.
///
/// # Errors
///
/// If reading `input` fails, or if the input is damaged.
pub fn skim<R: Read>(
    mut input: R,
    name: &str,
    skip: impl Fn(&mut R, u64) -> io::Result<()>,
) -> io::Result<Option<Space>> {
    // Every field of an XSpace has a length.
    while read_varint(&mut input)?.is_some_and(|key| key & 7 == 2) {
        let len = read_varint(&mut input)?.unwrap_or(0);
        let mut plane = Vec::new();
        let rest = len - input.by_ref().take(len.min(NAME_WITHIN_BYTES)).read_to_end(&mut plane)? as u64;
        if len <= MAX_PLANE_BYTES && wire::repeated(&plane, number::PLANE_NAME).next() == Some(name.as_bytes()) {
            input.take(rest).read_to_end(&mut plane)?;
            let mut file = Vec::new();
            wire::put_bytes(&mut file, number::SPACE_PLANE, &plane);
            return Ok(Some(Space::decode(file)?));
        }
        skip(&mut input, rest)?;
    }
    Ok(None)
}

/// `None` at the input's end.
fn read_varint(input: &mut impl Read) -> io::Result<Option<u64>> {
    let (mut value, mut byte) = (0, [0]);
    for shift in (0..64).step_by(7) {
        if input.read(&mut byte)? == 0 {
            break;
        }
        value |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            return Ok(Some(value));
        }
    }
    Ok(None)
}
