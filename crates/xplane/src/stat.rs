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

#[inline(always)]
pub(crate) fn encode_raw(value: RawValue<'_>, name_id: u64, out: &mut Vec<u8>) {
    let name = (number::STAT_NAME_ID, name_id);
    let (field, bits) = match value {
        RawValue::Int(value) => (number::STAT_INT, value as u64),
        RawValue::Uint(value) => (number::STAT_UINT, value),
        _ => {
            return wire::put_message_of_integers(
                out,
                number::EVENT_STAT,
                [name],
                #[inline(always)]
                |out| encode_other(value, out),
            );
        }
    };
    wire::put_message_of_integers(out, number::EVENT_STAT, [name, (field, bits)], |_| ());
}

#[inline(always)]
fn encode_other(value: RawValue<'_>, out: &mut Vec<u8>) {
    match value {
        RawValue::Float(value) => wire::put_fixed(out, number::STAT_FLOAT, value.to_bits()),
        RawValue::Text(text) => wire::put_bytes(out, number::STAT_TEXT, text),
        RawValue::Bytes(bytes) => wire::put_bytes(out, number::STAT_BYTES, bytes),
        RawValue::Int(_) | RawValue::Uint(_) => {}
    }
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
