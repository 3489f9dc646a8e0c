use std::borrow::Cow;

use crate::catalog::Catalog;
use crate::wire::{self, Payload, number};

/// The value of an argument, as a file holds it. Numbers, `bool` and text convert to one with `into`.
///
/// XProf reads most of its own arguments as 0 if they have the wrong one of the two integer types.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// `int64`.
    Int(i64),
    /// `uint64`.
    Uint(u64),
    /// `double`.
    Float(f64),
    /// Text, interned or not.
    Text(Cow<'a, str>),
    /// Raw bytes.
    Bytes(&'a [u8]),
}

macro_rules! from_numbers {
    ($variant:ident as $wide:ty: $($type:ty),+) => {$(
        impl From<$type> for Value<'_> {
            fn from(number: $type) -> Self {
                Self::$variant(number as $wide)
            }
        }
    )+};
}

from_numbers!(Int as i64: bool, i8, i16, i32, i64, isize);
from_numbers!(Uint as u64: u8, u16, u32, u64, usize);
from_numbers!(Float as f64: f32, f64);

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> Value<'a> {
    /// Writes the fields of an `XStat`.
    #[inline(always)]
    pub(crate) fn encode(&self, name_id: u64, out: &mut Vec<u8>) {
        wire::put_integer(out, number::STAT_NAME_ID, name_id);
        match self {
            Self::Int(value) => wire::put_integer(out, number::STAT_INT, *value as u64),
            Self::Uint(value) => wire::put_integer(out, number::STAT_UINT, *value),
            Self::Float(value) => wire::put_fixed(out, number::STAT_FLOAT, value.to_bits()),
            Self::Text(text) => wire::put_bytes(out, number::STAT_TEXT, text.as_bytes()),
            Self::Bytes(bytes) => wire::put_bytes(out, number::STAT_BYTES, bytes),
        }
    }

    /// An `XStat`'s name and value. `None` if it has no value of a known type.
    #[inline]
    pub(crate) fn decode(message: &'a [u8], catalog: &'a Catalog) -> Option<(&'a str, Self)> {
        let name = |id: u64| catalog.stat_name(id as i64);
        let (mut name_id, mut value) = (0, None);
        for field in wire::fields(message) {
            match (field.number, field.payload) {
                (number::STAT_NAME_ID, Payload::Integer(id)) => name_id = id,
                (number::STAT_INT, Payload::Integer(bits)) => value = Some(Self::Int(bits as i64)),
                (number::STAT_UINT, Payload::Integer(bits)) => value = Some(Self::Uint(bits)),
                (number::STAT_FLOAT, Payload::Float(float)) => value = Some(Self::Float(float)),
                (number::STAT_TEXT, Payload::Bytes(text)) => {
                    value = str::from_utf8(text).ok().map(|text| Self::Text(text.into()))
                }
                (number::STAT_BYTES, Payload::Bytes(bytes)) => value = Some(Self::Bytes(bytes)),
                (number::STAT_INTERNED, Payload::Integer(id)) => value = Some(Self::Text(name(id).into())),
                _ => {}
            }
        }
        Some((name(name_id), value?))
    }
}
