//! An argument as a file holds it, which XSpace calls a stat.

use tracewright_record::internal::RawValue;

use crate::Value;
use crate::catalog::Tables;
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
pub(crate) fn decode<'a>(message: &'a [u8], tables: &'a Tables) -> Option<(&'a str, Value<'a>)> {
    Some((key(message, tables), value(message, tables)?))
}

/// An `XStat`'s name, as its program gave it.
#[inline]
pub(crate) fn key<'a>(message: &[u8], tables: &'a Tables) -> &'a str {
    as_given(tables.catalog().stat_name(key_id(message)))
}

/// The id of an `XStat`'s name, which nearly every producer writes first.
#[inline(always)]
pub(crate) fn key_id(message: &[u8]) -> i64 {
    let id = |field: wire::Field<'_>| match (field.number, field.payload) {
        (number::STAT_NAME_ID, Payload::Integer(id)) => Some(id),
        _ => None,
    };
    let usual = wire::take_expected(&mut { message }, number::STAT_NAME_ID);
    usual.or_else(|| wire::fields(message).filter_map(id).last()).unwrap_or(0) as i64
}

/// `None` if an `XStat` has no value of a known type.
#[inline(always)]
pub(crate) fn value<'a>(message: &'a [u8], tables: &'a Tables) -> Option<Value<'a>> {
    match wire::small_pair(message) {
        Some((number::STAT_INT, bits)) => Some(Value::Int(bits as i64)),
        Some((number::STAT_UINT, bits)) => Some(Value::Uint(bits)),
        _ => value_in_any_form(message, tables),
    }
}

#[inline(never)]
fn value_in_any_form<'a>(message: &'a [u8], tables: &'a Tables) -> Option<Value<'a>> {
    wire::fields(message).find_map(|field| match (field.number, field.payload) {
        (number::STAT_INT, Payload::Integer(bits)) => Some(Value::Int(bits as i64)),
        (number::STAT_UINT, Payload::Integer(bits)) => Some(Value::Uint(bits)),
        (number::STAT_FLOAT, Payload::Float(float)) => Some(Value::Float(float)),
        (number::STAT_TEXT, Payload::Bytes(text)) => str::from_utf8(text).ok().map(|text| Value::Text(text.into())),
        (number::STAT_BYTES, Payload::Bytes(bytes)) => Some(Value::Bytes(bytes)),
        (number::STAT_INTERNED, Payload::Integer(id)) => {
            Some(Value::Text(tables.catalog().stat_name(id as i64).into()))
        }
        _ => None,
    })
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
