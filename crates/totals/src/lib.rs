//! The consumer that adds up every span by path, and keeps only the sums.
//!
//! Sessions, flight recorders and pages for Prometheus have one by themselves, so this crate has no public items.

mod adder;
mod backlog;
mod fold;
mod lookup;
mod paths;
mod timer;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::adder::{Adder, Observer, Pace};
    pub use crate::fold::{Fold, LongSpan};
    pub use crate::paths::{Footing, MAX_PATHS, NewPath, Path, PathId, Paths, Scope, Selection};
    pub use crate::timer::{LOST_IN_TIMERS, Timer, closed_without_lifetime};
}
