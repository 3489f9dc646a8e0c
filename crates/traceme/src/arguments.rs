//! Writes a span with code that is compiled for the types of its values.
//!
//! Once the compiler knows which variant each [`Value`] is, writing it is a store or two. A call site knows, but has
//! only room for a call. So the types go along with the values, and call sites with the same types share their code.

use std::borrow::Cow;
use std::mem::ManuallyDrop;

use tracewright_record::internal::{BodyValue, Kind};

use crate::recorder::draft::Source;
use crate::recorder::site::Site;
use crate::recorder::writer;
use crate::store::Begun;
use crate::to_value::{as_short_integers, to_argument};
use crate::type_test::{gives_float, gives_int, gives_text, gives_uint};
use crate::{ToValue, Value};

/// A value of type `T`, on its way from a call site to the code that writes it.
///
/// Numbers and text are copied. A variable whose address went to a call would have to be kept in memory, even while
/// nothing records.
#[derive(Debug)]
pub struct Argument<'a, T: ?Sized> {
    /// The bits of a number. `T` says which kind.
    number: u64,
    other: Other<'a, T>,
}

#[derive(Debug)]
enum Other<'a, T: ?Sized> {
    Nothing,
    Text(&'a str),
    /// A list of integers stays a `T`, which tells the compiler their width, and for an array their count.
    List(&'a T),
    Converted(Value<'a>),
}

// SAFETY: the only `T` in it is a list of integers, perhaps behind pointers, and reading one changes nothing. A task
// holds an argument across an `.await` in a later one's expression, and must not need `T: Sync` for that.
#[allow(unsafe_code)]
unsafe impl<T: ?Sized> Send for Argument<'_, T> {}

/// A program's own `to_value` runs here, before the next value's expression can lock or change what it reads.
#[inline(always)]
pub fn argument<T: ToValue + ?Sized>(value: &T) -> Argument<'_, T> {
    if value.__integers().is_some() {
        return Argument { number: 0, other: Other::List(value) };
    }
    let (number, other) = match value.to_value() {
        Value::Int(number) if gives_int::<T>() => (number as u64, Other::Nothing),
        Value::Uint(number) if gives_uint::<T>() => (number, Other::Nothing),
        Value::Float(number) if gives_float::<T>() => (number.to_bits(), Other::Nothing),
        Value::Text(Cow::Borrowed(text)) if gives_text::<T>() => (0, Other::Text(text)),
        converted => (0, Other::Converted(converted)),
    };
    Argument { number, other }
}

impl<T: ToValue + ?Sized> Argument<'_, T> {
    /// The value, if it owns nothing and the compiler knows its variant from `T`.
    #[inline(always)]
    fn known_value(&self) -> Option<ManuallyDrop<BodyValue<'_>>> {
        Some(ManuallyDrop::new(match self.other {
            _ if gives_int::<T>() => BodyValue::Int(self.number as i64),
            _ if gives_uint::<T>() => BodyValue::Uint(self.number),
            _ if gives_float::<T>() => BodyValue::Float(f64::from_bits(self.number)),
            Other::Text(text) if gives_text::<T>() => text.into(),
            Other::List(list) => BodyValue::Integers(as_short_integers(list)?),
            _ => return None,
        }))
    }

    #[inline]
    fn value(&self) -> BodyValue<'_> {
        match self.other {
            Other::List(list) => to_argument(list),
            Other::Converted(ref value) => value.to_value().into(),
            _ => self.known_value().map_or(BodyValue::Absent, ManuallyDrop::into_inner),
        }
    }
}

#[inline(always)]
fn is_number<T: ToValue + ?Sized>() -> bool {
    gives_int::<T>() || gives_uint::<T>() || gives_float::<T>()
}

/// A tuple that has an [`Argument`] for each of a span's values.
pub trait Arguments {
    /// Writes a record that has them.
    fn write(&self, kind: Kind, site: &'static Site) -> Begun;
}

macro_rules! tuples {
    ($($count:literal: ($($value:ident: $type:ident),*);)+) => {$(
        impl<$($type: ToValue + ?Sized),*> Arguments for ($(Argument<'_, $type>,)*) {
            #[inline(always)]
            fn write(&self, kind: Kind, site: &'static Site) -> Begun {
                let ($($value,)*) = self;
                // These values stay in registers, since no call or destructor gets their address.
                let quickly = || {
                    $(let $value = $value.known_value()?;)*
                    let values = ManuallyDrop::<[BodyValue<'_>; $count]>::new([$(ManuallyDrop::into_inner($value)),*]);
                    // The compiler knows the first part, so a span that has only numbers tests nothing.
                    if (false $(|| !is_number::<$type>())*) && site.may_have_secrets() {
                        return None;
                    }
                    writer::try_write(kind, Source::Site(site), &*values)
                };
                Begun(match quickly() {
                    Some(position) => position,
                    None => writer::write_at_site(kind, site, &[$($value.value()),*]),
                })
            }
        }
    )+};
}

tuples! {
    0: ();
    1: (a: A);
    2: (a: A, b: B);
    3: (a: A, b: B, c: C);
    4: (a: A, b: B, c: C, d: D);
    5: (a: A, b: B, c: C, d: D, e: E);
    6: (a: A, b: B, c: C, d: D, e: E, f: F);
    7: (a: A, b: B, c: C, d: D, e: E, f: F, g: G);
    8: (a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);
}
