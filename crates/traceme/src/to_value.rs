//! How a program's own values become arguments.

use std::borrow::Cow;
use std::fmt::{self, Debug, Write};
use std::rc::Rc;
use std::sync::Arc;

use tracewright_record::internal::Integers;

use crate::{Value, type_test};

/// A longer list is formatted at once, so that the limit on text applies to it.
const MAX_INTEGERS: usize = 1 << 16;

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

    /// What the macros record. It is not public API.
    #[doc(hidden)]
    #[inline(always)]
    fn __to_argument(&self) -> Value<'_> {
        self.to_value()
    }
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
    fn __to_argument(&self) -> Value<'_> {
        match as_integers(self) {
            Some(list) => Value::Integers(list),
            None => self.to_value(),
        }
    }
}

/// `None` for a list that has to be formatted at once.
#[inline(always)]
#[allow(unsafe_code)]
fn as_integers<T>(items: &[T]) -> Option<Integers<'_>> {
    let is_signed = type_test::is_signed::<T>();
    if !(is_signed || type_test::is_unsigned::<T>()) || items.len() > MAX_INTEGERS {
        return None;
    }
    // SAFETY: the items are integers, so all of their bytes are initialised and none can change while borrowed.
    let bytes = unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) };
    Some(Integers { bytes, width: size_of::<T>() as u8, is_signed }).filter(|list| list.has_short_text())
}

impl<T: Debug, const N: usize> ToValue for [T; N] {
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }

    #[inline(always)]
    fn __to_argument(&self) -> Value<'_> {
        self[..].__to_argument()
    }
}

impl<T: Debug> ToValue for Vec<T> {
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }

    #[inline(always)]
    fn __to_argument(&self) -> Value<'_> {
        self[..].__to_argument()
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
            Self::Integers(list) => Value::Integers(list),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            _ => Value::Absent,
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
            fn __to_argument(&self) -> Value<'_> {
                (**self).__to_argument()
            }
        }
    )+};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);
