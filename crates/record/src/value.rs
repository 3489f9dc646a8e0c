//! The one type for an argument's value, from the macro to the file.

use std::borrow::Cow;

/// Short text has room for a UUID, a route or a model's name, and not for a prompt.
pub const SHORT_TEXT_BYTES: usize = 40;

/// The value of an argument, in a span and in a file. Numbers, `bool` and text convert to one with `into`.
///
/// XProf reads most of its own arguments as 0 if they have the wrong one of the two integer types.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
// A tag of its own is quicker to test, when a span is written, than one that is folded into the text's capacity.
#[repr(u64)]
pub enum Value<'a> {
    /// A signed integer, or a `bool` as 0 or 1.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A floating-point number.
    Float(f64),
    /// Text, which is never read as a number.
    Text(Cow<'a, str>),
    /// Raw bytes.
    Bytes(&'a [u8]),
}

macro_rules! from_numbers {
    ($variant:ident as $wide:ty: $($type:ty),+) => {$(
        impl From<$type> for Value<'_> {
            #[inline]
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
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    #[inline]
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// A number or a text as a person reads it. Bytes have no such form.
pub fn value_as_text(value: Value<'_>) -> Option<Cow<'_, str>> {
    match value {
        Value::Int(number) => Some(number.to_string().into()),
        Value::Uint(number) => Some(number.to_string().into()),
        Value::Float(number) => Some(number.to_string().into()),
        Value::Text(text) => Some(text),
        Value::Bytes(_) => None,
    }
}

/// The longest start of `text` that has at most `max_bytes`.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    (0..=max_bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}
