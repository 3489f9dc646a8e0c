//! The functions that a call site is made of, once its macro has been expanded.

#![allow(missing_docs)]

pub use tracewright_annotation_stack::is_enabled as is_annotating;
pub use tracewright_record::internal::keys::{IS_STEP, STEP_NUMBER};
use tracewright_record::internal::{Filter, Kind};

pub use crate::guards::annotated::{annotate, annotated, unannotated};
pub use crate::guards::step::step;
pub use crate::observer::{Observed, begin_step};
use crate::recorder::draft::Source;
use crate::recorder::{gate, writer};
pub use crate::site::Site;
use crate::store::Begun;
use crate::{ToValue, Value};

pub const NOT_BEGUN: Begun = Begun::NONE;

#[inline(always)]
pub fn is_active(level: u8, mask: u64) -> bool {
    gate::admits(Filter::of_span(level, mask))
}

#[inline(always)]
pub fn name<N: AsRef<str> + ?Sized>(name: &N) -> &str {
    name.as_ref()
}

/// XProf reads a step number of any other type as 0.
#[inline(always)]
pub fn step_number(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Gives the error for a value that is not [`ToValue`] the place of that value.
#[inline(always)]
pub fn argument<T: ToValue + ?Sized>(value: &T) -> &T {
    value
}

/// A tuple of references to a span's values.
pub trait Arguments<'a, const N: usize> {
    fn values(self) -> [Value<'a>; N];
}

macro_rules! arguments {
    ($($count:literal: $($type:ident $index:tt)*;)+) => {$(
        impl<'a, $($type: ToValue + ?Sized),*> Arguments<'a, $count> for ($(&'a $type,)*) {
            #[inline(always)]
            fn values(self) -> [Value<'a>; $count] {
                [$(self.$index.__to_argument()),*]
            }
        }
    )+};
}

arguments! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
    7: A 0 B 1 C 2 D 3 E 4 F 5 G 6;
    8: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
}

/// A call site holds only the test of the gate and a call. `begin` is compiled once for each list of types, so it
/// tests no value's type and sites share it. `begin_with_many` is for more values than a tuple here can have.
macro_rules! form {
    ($form:ident, $kind:expr, |$position:ident| -> $guard:ty $finish:block) => {
        pub mod $form {
            use super::*;

            #[inline(never)]
            pub fn begin<'a, const N: usize>(site: &'static Site, arguments: impl Arguments<'a, N>) -> Begun {
                Begun(writer::write_typed($kind, Source::Site(site), &arguments.values()))
            }

            pub fn begin_with_many(site: &'static Site, values: &[Value<'_>]) -> Begun {
                Begun(writer::write($kind, Source::Site(site), values))
            }

            #[inline(always)]
            pub fn finish(Begun($position): Begun) -> $guard $finish
        }
    };
}

form!(span, Kind::Span, |position| -> crate::TraceMe { crate::TraceMe::at(position) });
form!(activity, Kind::Activity, |position| -> crate::Activity { crate::Activity { position } });
form!(instant, Kind::Instant, |_position| -> () {});
