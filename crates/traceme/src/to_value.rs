//! How a program's own values become arguments.

use std::borrow::Cow;
use std::fmt::{self, Debug, Write};
use std::rc::Rc;
use std::sync::Arc;

use tracewright_record::internal::{BodyValue, Integers};

use crate::{Value, type_test};

/// What can be an argument: numbers, `bool`, text, a list such as a tensor's shape (as its
/// `Debug` text), and `format_args!` for anything else with `Display` or `Debug`.
///
/// A list of integers is recorded as numbers, and becomes that text only in the profile. Other lists and
/// `format_args!` are formatted as the span begins, which costs several times as much.
///
/// ```
/// use tracewright_traceme::{ToValue, Value, trace_me};
///
/// struct Gpu(u32);
///
/// impl ToValue for Gpu {
///     fn to_value(&self) -> Value<'_> {
///         Value::Text(format!("gpu {}", self.0).into())
///     }
/// }
///
/// let _span = trace_me!("matmul", device = Gpu(0), shape = [8, 128]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the argument of a span",
    note = "pass a number or text, write `format_args!(\"{{value:?}}\")`, or implement `ToValue`"
)]
pub trait ToValue {
    /// Called only when the argument will be recorded.
    fn to_value(&self) -> Value<'_>;

    /// The value, if it is a list of integers. It is not public API.
    #[doc(hidden)]
    #[inline(always)]
    fn __integers(&self) -> Option<Integers<'_>> {
        None
    }
}

/// What is recorded for a value.
#[inline]
pub fn to_argument<T: ToValue + ?Sized>(value: &T) -> BodyValue<'_> {
    as_short_integers(value).map_or_else(|| value.to_value().into(), BodyValue::Integers)
}

/// `None` unless the value is a list that can be recorded as integers.
#[inline(always)]
pub(crate) fn as_short_integers<T: ToValue + ?Sized>(value: &T) -> Option<Integers<'_>> {
    value.__integers().filter(|list| list.has_short_text())
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl ToValue for $type {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                (*self).into()
            }
        }
    )+};
}

numbers!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);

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

texts!(str, String, Cow<'_, str>);

impl ToValue for fmt::Arguments<'_> {
    #[inline]
    fn to_value(&self) -> Value<'_> {
        formatted(*self).into()
    }
}

impl<T: Debug> ToValue for [T] {
    #[inline]
    fn to_value(&self) -> Value<'_> {
        formatted(format_args!("{self:?}")).into()
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn __integers(&self) -> Option<Integers<'_>> {
        let is_signed = type_test::is_signed::<T>();
        (is_signed || type_test::is_unsigned::<T>()).then(|| {
            // SAFETY: the items are integers, so all of their bytes are initialised and none can change while borrowed.
            let bytes = unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), size_of_val(self)) };
            Integers { bytes, width: size_of::<T>() as u8, is_signed }
        })
    }
}

impl<T: Debug, const N: usize> ToValue for [T; N] {
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }

    #[inline(always)]
    fn __integers(&self) -> Option<Integers<'_>> {
        self[..].__integers()
    }
}

impl<T: Debug> ToValue for Vec<T> {
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }

    #[inline(always)]
    fn __integers(&self) -> Option<Integers<'_>> {
        self[..].__integers()
    }
}

fn formatted(arguments: fmt::Arguments<'_>) -> String {
    // `to_string` would panic on a `Display` that fails; keep what it wrote.
    let mut text = String::new();
    let _ = text.write_fmt(arguments);
    text
}

impl ToValue for Value<'_> {
    #[inline(always)]
    fn to_value(&self) -> Value<'_> {
        match *self {
            Self::Int(number) => Value::Int(number),
            Self::Uint(number) => Value::Uint(number),
            Self::Float(number) => Value::Float(number),
            Self::Text(ref text) => Value::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            _ => self.clone(),
        }
    }
}

macro_rules! pointers {
    ($($pointer:ty),+) => {$(
        impl<T: ToValue + ?Sized> ToValue for $pointer {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                (**self).to_value()
            }

            #[inline(always)]
            fn __integers(&self) -> Option<Integers<'_>> {
                (**self).__integers()
            }
        }
    )+};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);
