//! What a record's body can hold, which is more than a program can pass or get back.

use std::borrow::Cow;

use crate::Value;
use crate::integers::Integers;

/// A [`Value`], or one of two things that go into a record and never come out as they are.
#[derive(Clone, Debug, PartialEq)]
// A tag of its own is quicker to test, when a span is written, than one that is folded into the text's capacity.
#[repr(u64)]
#[allow(missing_docs)]
pub enum BodyValue<'a> {
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    /// It comes out as text.
    Integers(Integers<'a>),
    /// Holds the place of a `tracing` field that has no value. It does not come out at all.
    Absent,
}

impl<'a, T: Into<Value<'a>>> From<T> for BodyValue<'a> {
    #[inline(always)]
    fn from(value: T) -> Self {
        match value.into() {
            Value::Int(number) => Self::Int(number),
            Value::Uint(number) => Self::Uint(number),
            Value::Float(number) => Self::Float(number),
            Value::Text(text) => Self::Text(text),
            Value::Bytes(bytes) => Self::Bytes(bytes),
        }
    }
}

impl BodyValue<'_> {
    /// The same value, without a copy of its text.
    #[inline(always)]
    pub fn borrowed(&self) -> BodyValue<'_> {
        match *self {
            Self::Int(number) => BodyValue::Int(number),
            Self::Uint(number) => BodyValue::Uint(number),
            Self::Float(number) => BodyValue::Float(number),
            Self::Text(ref text) => BodyValue::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => BodyValue::Bytes(bytes),
            Self::Integers(list) => BodyValue::Integers(list),
            Self::Absent => BodyValue::Absent,
        }
    }
}
