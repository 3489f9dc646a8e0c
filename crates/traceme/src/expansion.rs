//! The functions that a call site is made of, once its macro has been expanded.

#![allow(missing_docs)]

pub use tracewright_annotation_stack::is_enabled as is_annotating;
pub use tracewright_record::internal::keys::{INFERENCE_STEP, IS_STEP, STEP_NUMBER};
use tracewright_record::internal::{BodyValue, Filter, Kind};

pub use crate::arguments::{Argument, Arguments, argument};
pub use crate::guards::annotated::{annotate, annotated, unannotated};
pub use crate::guards::step::step;
pub use crate::observer::{Observed, begin_step};
pub use crate::recorder::site::Site;
use crate::recorder::{gate, writer};
use crate::store::Begun;
pub use crate::to_value::to_argument;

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

/// A call site holds only the test of the gate and a call. `begin` is compiled once for each list of types, so it
/// tests no value's type and sites share it. `begin_with_many` is for more values than a tuple here can have.
macro_rules! form {
    ($form:ident, $kind:expr, |$position:ident| -> $guard:ty $finish:block) => {
        pub mod $form {
            use super::*;

            #[inline(never)]
            pub fn begin(site: &'static Site, arguments: &impl Arguments) -> Begun {
                arguments.write($kind, site)
            }

            pub fn begin_with_many(site: &'static Site, values: &[BodyValue<'_>]) -> Begun {
                Begun(writer::write_at_site($kind, site, values))
            }

            #[inline(always)]
            pub fn finish(Begun($position): Begun) -> $guard $finish
        }
    };
}

form!(span, Kind::Span, |position| -> crate::TraceMe { crate::TraceMe::at(position) });
form!(activity, Kind::Activity, |position| -> crate::Activity { crate::Activity { position } });
form!(instant, Kind::Instant, |_position| -> () {});
