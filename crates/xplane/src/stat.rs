//! An argument as a file holds it, which XSpace calls a stat.

use tracewright_record::internal::RawValue;

use crate::Value;
use crate::catalog::Catalog;
use crate::reserved::as_given;
use crate::wire::{self, Payload, number};

/// Writes an event's `XStat`.
#[inline(always)]
pub(crate) fn encode(value: &Value<'_>, name_id: u64, out: &mut Vec<u8>) {
    let raw = match value {
        Value::Int(number) => RawValue::Int(*number),
        Value::Uint(number) => RawValue::Uint(*number),
        Value::Float(number) => RawValue::Float(*number),
        Value::Text(text) => RawValue::Text(text.as_bytes()),
        Value::Bytes(bytes) => RawValue::Bytes(bytes),
        unknown => return encode_unknown(unknown, name_id, out),
    };
    encode_raw(raw, name_id, out);
}

#[cold]
fn encode_unknown(value: &Value<'_>, name_id: u64, out: &mut Vec<u8>) {
    encode_raw(RawValue::Text(format!("{value:?}").as_bytes()), name_id, out);
}

/// Nearly every plane has fewer than 128 keys, and most values are integers or short text.
#[inline(always)]
pub(crate) fn encode_raw(value: RawValue<'_>, name_id: u64, out: &mut Vec<u8>) {
    let (stat, name) = (number::EVENT_STAT, (number::STAT_NAME_ID, name_id as u8));
    match value {
        _ if name_id >= 0x80 => encode_any(value, name_id, out),
        RawValue::Int(value) => wire::put_small_pair(out, stat, name, (number::STAT_INT, value as u64)),
        RawValue::Uint(value) => wire::put_small_pair(out, stat, name, (number::STAT_UINT, value)),
        RawValue::Text(text) if text.len() <= wire::MAX_SMALL_BYTES => {
            wire::put_small_bytes(out, stat, name, (number::STAT_TEXT, text));
        }
        _ => encode_any(value, name_id, out),
    }
}

#[inline(never)]
fn encode_any(value: RawValue<'_>, name_id: u64, out: &mut Vec<u8>) {
    wire::put_message_of_integers(out, number::EVENT_STAT, [(number::STAT_NAME_ID, name_id)], |out| match value {
        RawValue::Int(value) => wire::put_integer(out, number::STAT_INT, value as u64),
        RawValue::Uint(value) => wire::put_integer(out, number::STAT_UINT, value),
        RawValue::Float(value) => wire::put_fixed(out, number::STAT_FLOAT, value.to_bits()),
        RawValue::Text(text) => wire::put_bytes(out, number::STAT_TEXT, text),
        RawValue::Bytes(bytes) => wire::put_bytes(out, number::STAT_BYTES, bytes),
    });
}

/// An `XStat`'s name and value. `None` if it has no value of a known type.
#[inline]
pub(crate) fn decode<'a>(message: &'a [u8], catalog: &'a Catalog) -> Option<(&'a str, Value<'a>)> {
    let name = |id: u64| catalog.stat_name(id as i64);
    let (mut name_id, mut value) = (0, None);
    for field in wire::fields(message) {
        match (field.number, field.payload) {
            (number::STAT_NAME_ID, Payload::Integer(id)) => name_id = id,
            (number::STAT_INT, Payload::Integer(bits)) => value = Some(Value::Int(bits as i64)),
            (number::STAT_UINT, Payload::Integer(bits)) => value = Some(Value::Uint(bits)),
            (number::STAT_FLOAT, Payload::Float(float)) => value = Some(Value::Float(float)),
            (number::STAT_TEXT, Payload::Bytes(text)) => {
                value = str::from_utf8(text).ok().map(|text| Value::Text(text.into()))
            }
            (number::STAT_BYTES, Payload::Bytes(bytes)) => value = Some(Value::Bytes(bytes)),
            (number::STAT_INTERNED, Payload::Integer(id)) => value = Some(Value::Text(name(id).into())),
            _ => {}
        }
    }
    Some((as_given(name(name_id)), value?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_forms_have_the_bytes_of_the_general_one() {
        let numbers = (0..64).flat_map(|bit| [(1_u64 << bit) - 1, 1 << bit, !(1 << bit)]);
        let numbers = numbers.flat_map(|bits| [RawValue::Uint(bits), RawValue::Int(bits as i64)]);
        let texts = (0..130).map(|len| RawValue::Text(&[b'x'; 130][..len]));
        for value in numbers.chain(texts) {
            for name_id in [1, 127, 128] {
                let (mut quick, mut general) = (vec![7], vec![7]);
                encode_raw(value, name_id, &mut quick);
                encode_any(value, name_id, &mut general);
                assert_eq!(quick, general, "{value:?}");
            }
        }
    }
}
