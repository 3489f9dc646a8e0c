//! The functions that a call site is made of, once its macro has been expanded.

#![allow(missing_docs)]

pub use tracewright_annotation_stack::is_enabled as is_annotating;
pub use tracewright_record::internal::keys::{IS_STEP, STEP_NUMBER};
use tracewright_record::internal::{Filter, Kind, body_words};

use crate::Value;
pub use crate::guards::annotated::{annotate, annotated, unannotated};
pub use crate::guards::step::step;
pub use crate::observer::{Observed, begin_step};
use crate::recorder::draft::{Draft, Source};
use crate::recorder::{gate, writer};
pub use crate::site::Site;
use crate::store::Begun;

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

/// A call site holds the test of the gate, and the size of its values, which is nearly constant where their types are
/// known. The rest is one function for each number of values, in which the loop over them unrolls.
macro_rules! form {
    ($form:ident, $kind:expr, |$position:ident| -> $guard:ty $finish:block) => {
        pub mod $form {
            use super::*;

            #[inline]
            pub fn begin<const N: usize>(site: &'static Site, values: &[Value<'_>; N]) -> Begun {
                write(site, values, body_words(values))
            }

            #[inline(never)]
            fn write<const N: usize>(site: &'static Site, values: &[Value<'_>; N], body_words: usize) -> Begun {
                Begun(writer::write(Draft::measured($kind, Source::Site(site), values, body_words)))
            }

            #[inline(always)]
            pub fn finish(Begun($position): Begun) -> $guard $finish
        }
    };
}

form!(span, Kind::Span, |position| -> crate::TraceMe { crate::TraceMe::at(position) });
form!(activity, Kind::Activity, |position| -> crate::Activity { crate::Activity { position } });
form!(instant, Kind::Instant, |_position| -> () {});
