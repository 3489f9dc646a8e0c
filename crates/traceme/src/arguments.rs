//! Writes a span with code that is compiled for the types of its values.
//!
//! Once the compiler knows which variant each [`Value`] is, writing it is a store or two. That holds only while the
//! values stay in registers, so here their address never reaches a call or a destructor.

use std::borrow::Cow;
use std::mem::ManuallyDrop;

use tracewright_record::internal::Kind;

use crate::recorder::draft::Source;
use crate::recorder::writer;
use crate::site::Site;
use crate::store::Begun;
use crate::type_test::{is_borrowed_text, is_float, is_signed, is_unsigned};
use crate::{ToValue, Value};

/// A value on its way from a call site to the code that writes it.
///
/// A variable whose address goes to a call has to be kept in memory, even while nothing records. So the values that
/// a program usually has in registers are copied. `T` decides the field, which spares the tests of an enum's tag.
#[allow(missing_debug_implementations)]
pub union Argument<'a, T: ?Sized> {
    signed: i64,
    unsigned: u64,
    float: f64,
    text: &'a str,
    other: &'a T,
}

/// Being a function, it also gives the error for a value that is not [`ToValue`] the place of that value.
#[inline(always)]
pub fn argument<T: ToValue + ?Sized>(value: &T) -> Argument<'_, T> {
    if !(is_signed::<T>() || is_unsigned::<T>() || is_float::<T>() || is_borrowed_text::<T>()) {
        return Argument { other: value };
    }
    match *ManuallyDrop::new(value.to_value()) {
        Value::Int(signed) if is_signed::<T>() => Argument { signed },
        Value::Uint(unsigned) if is_unsigned::<T>() => Argument { unsigned },
        Value::Float(float) if is_float::<T>() => Argument { float },
        Value::Text(Cow::Borrowed(text)) if is_borrowed_text::<T>() => Argument { text },
        _ => unreachable!("this crate implements `ToValue` for these types"),
    }
}

impl<'a, T: ToValue + ?Sized> Argument<'a, T> {
    #[inline(always)]
    #[allow(unsafe_code)]
    fn into_value(self) -> Value<'a> {
        // SAFETY: only `argument` makes one, and it chooses the field by the same tests of `T`.
        unsafe {
            if is_signed::<T>() {
                Value::Int(self.signed)
            } else if is_unsigned::<T>() {
                Value::Uint(self.unsigned)
            } else if is_float::<T>() {
                Value::Float(self.float)
            } else if is_borrowed_text::<T>() {
                Value::Text(Cow::Borrowed(self.text))
            } else {
                self.other.__to_argument()
            }
        }
    }
}

/// A tuple that has an [`Argument`] for each of a span's values.
pub trait Arguments {
    /// Writes a record that has them.
    fn write(self, kind: Kind, site: &'static Site) -> Begun;
}

macro_rules! tuples {
    ($($count:literal: ($($value:ident: $type:ident),*);)+) => {$(
        impl<$($type: ToValue + ?Sized),*> Arguments for ($(Argument<'_, $type>,)*) {
            #[inline(always)]
            fn write(self, kind: Kind, site: &'static Site) -> Begun {
                let ($($value,)*) = self;
                // A program's own `to_value` may record spans, so it runs before the recorder is entered.
                $(let $value = $value.into_value();)*
                $(let $value = ManuallyDrop::new($value);)*
                let quick = ManuallyDrop::<[Value<'_>; $count]>::new([$($value.to_value()),*]);
                let position = match writer::try_write(kind, Source::Site(site), &*quick) {
                    Some(position) => position,
                    // The call gets copies of its own, which are made only here.
                    None => writer::write_at_site(kind, site, &*ManuallyDrop::new([$($value.to_value()),*])),
                };
                $(drop(ManuallyDrop::into_inner($value));)*
                Begun(position)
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
