//! Writes a span with code that is compiled for the types of its values.
//!
//! Once the compiler knows which variant each [`Value`] is, writing it is a store or two. That holds only while the
//! values stay in registers, so here their address never reaches a call or a destructor.

use std::mem::ManuallyDrop;

use tracewright_record::internal::Kind;

use crate::recorder::draft::Source;
use crate::recorder::writer;
use crate::site::Site;
use crate::store::Begun;
use crate::{ToValue, Value};

/// Gives the error for a value that is not [`ToValue`] the place of that value.
#[inline(always)]
pub fn argument<T: ToValue + ?Sized>(value: &T) -> &T {
    value
}

/// A tuple of references to a span's values.
pub trait Arguments {
    /// Writes a record that has them.
    fn write(self, kind: Kind, site: &'static Site) -> Begun;
}

macro_rules! tuples {
    ($($count:literal: ($($value:ident: $type:ident),*);)+) => {$(
        impl<$($type: ToValue + ?Sized),*> Arguments for ($(&$type,)*) {
            #[inline(always)]
            fn write(self, kind: Kind, site: &'static Site) -> Begun {
                let ($($value,)*) = self;
                // A program's own `to_value` may record spans, so it runs before the recorder is entered.
                $(let $value = $value.__to_argument();)*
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
