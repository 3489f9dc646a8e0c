//! What the macros and Tracewright's other crates call. None of it is public API.

#![allow(missing_docs)]

pub use tracewright_annotation_stack::is_enabled as is_annotating;

pub use crate::annotated::{annotate, annotated, unannotated};
use crate::filter::Filter;
use crate::record::Kind;
pub use crate::record::SITE_BITS;
use crate::recorder::chunk::Position;
use crate::recorder::draft::{Draft, Source};
pub use crate::recorder::locks::{Guard, Lock};
pub use crate::recorder::ring::Cause;
use crate::recorder::writer;
pub use crate::recorder::writer::mute_thread;
use crate::recorder::{gate, hub};
pub use crate::ring::{Alarm, Ring};
pub use crate::site::Site;
pub use crate::step::{StepObserver, begin_step, observe_steps, step};
pub use crate::usage::{process_cpu_time, thread_cpu_time};
use crate::{Value, clock, guard};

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

/// A site's id, which is nonzero and fits in [`SITE_BITS`].
pub fn register(site: &'static Site) -> Option<u32> {
    hub::lock()?.register(site)
}

/// A reading of the recorder's clock.
#[derive(Clone, Copy, Debug)]
pub struct Stamp(u64);

impl Stamp {
    #[inline(always)]
    pub fn now() -> Self {
        Self(clock::now())
    }
}

/// A record without a guard: nothing ends it unless told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Begun(Position);

impl Begun {
    pub const NONE: Self = Self(Position::NONE);

    /// A span of a site whose id came from [`register`], without reading the site.
    #[inline(always)]
    pub fn span(id: u32, level: u8, values: &[Value<'_>]) -> Self {
        Self(writer::write(Draft { kind: Kind::Span, source: Source::Registered { id, level }, values }))
    }

    pub fn instant(site: &'static Site, values: &[Value<'_>]) {
        Self::write(Kind::Instant, site, values);
    }

    #[inline(always)]
    fn write(kind: Kind, site: &'static Site, values: &[Value<'_>]) -> Self {
        Self(writer::write(Draft { kind, source: Source::Site(site), values }))
    }

    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0.0
    }

    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(Position(bits))
    }

    /// Ends the span where it began, whichever thread calls.
    #[inline(always)]
    pub fn end(self) {
        if self != Self::NONE {
            self.end_at(Stamp::now());
        }
    }

    #[inline(always)]
    pub fn end_at(self, stamp: Stamp) {
        writer::end(self.0, stamp.0);
    }

    /// Adds pairs of key and value, from any thread, even after the end.
    pub fn amend(self, pairs: &[Value<'_>]) {
        if self != Self::NONE && !pairs.is_empty() && crate::is_active(1) {
            guard::amend(self.0, pairs);
        }
    }
}

/// A call site holds only the test of the gate. The rest is one function for
/// each number of values, in which the loops over them unroll.
macro_rules! form {
    ($form:ident, $kind:expr, |$position:ident| -> $guard:ty $finish:block) => {
        pub mod $form {
            use super::*;

            #[inline(never)]
            pub fn begin<const N: usize>(site: &'static Site, values: &[Value<'_>; N]) -> Begun {
                Begun::write($kind, site, values)
            }

            #[inline(always)]
            pub fn finish(Begun($position): Begun) -> $guard $finish
        }
    };
}

form!(span, Kind::Span, |position| -> crate::TraceMe { crate::TraceMe::at(position) });
form!(activity, Kind::Activity, |position| -> crate::Activity { crate::Activity { position } });
form!(instant, Kind::Instant, |_position| -> () {});
