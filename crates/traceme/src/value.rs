use std::borrow::Cow;
use std::fmt::{self, Debug, Write};
use std::rc::Rc;
use std::sync::Arc;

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

/// What can be an argument: numbers, `bool`, text, a list such as a tensor's shape (as its
/// `Debug` text), and `format_args!` for anything else with `Display` or `Debug`.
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

texts!(str, String, Cow<'_, str>);

impl ToValue for fmt::Arguments<'_> {
    fn to_value(&self) -> Value<'_> {
        formatted(*self)
    }
}

impl<T: Debug> ToValue for [T] {
    fn to_value(&self) -> Value<'_> {
        formatted(format_args!("{self:?}"))
    }
}

impl<T: Debug, const N: usize> ToValue for [T; N] {
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }
}

impl<T: Debug> ToValue for Vec<T> {
    fn to_value(&self) -> Value<'_> {
        self[..].to_value()
    }
}

fn formatted(arguments: fmt::Arguments<'_>) -> Value<'static> {
    // `to_string` would panic on a `Display` that fails; keep what it wrote.
    let mut text = String::new();
    let _ = text.write_fmt(arguments);
    Value::Text(text.into())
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

macro_rules! pointers {
    ($($pointer:ty),+) => {$(
        impl<T: ToValue + ?Sized> ToValue for $pointer {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                (**self).to_value()
            }
        }
    )+};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);
