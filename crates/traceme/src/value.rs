use std::borrow::Cow;
use std::fmt::{self, Write};

/// The value of an argument.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A signed integer, or a `bool` as 0 or 1.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A floating-point number.
    Float(f64),
    /// Text, which is never read as a number.
    Text(Cow<'a, str>),
}

/// What can be an argument: numbers, `bool`, text, and `format_args!` for
/// anything with `Display` or `Debug`.
pub trait ToValue {
    /// Called only when the argument will be recorded.
    fn to_value(&self) -> Value<'_>;
}

macro_rules! numbers {
    ($variant:ident as $wide:ty: $($type:ty),+) => {$(
        impl ToValue for $type {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                Value::$variant(*self as $wide)
            }
        }
    )+};
}

numbers!(Int as i64: bool, i8, i16, i32, i64, isize);
numbers!(Uint as u64: u8, u16, u32, u64, usize);
numbers!(Float as f64: f32, f64);

macro_rules! texts {
    ($($type:ty),+) => {$(
        impl ToValue for $type {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                Value::Text(Cow::Borrowed(self))
            }
        }
    )+};
}

texts!(str, String, Cow<'_, str>, Box<str>, std::sync::Arc<str>);

impl ToValue for fmt::Arguments<'_> {
    fn to_value(&self) -> Value<'_> {
        // `to_string` would panic on a `Display` that fails; keep what it wrote.
        let mut text = String::new();
        let _ = text.write_fmt(*self);
        Value::Text(text.into())
    }
}

impl ToValue for Value<'_> {
    #[inline]
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Text(text) => text.to_value(),
            number => number.clone(),
        }
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    #[inline]
    fn to_value(&self) -> Value<'_> {
        (**self).to_value()
    }
}
