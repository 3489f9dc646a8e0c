//! The consumer that keeps only how long the spans of some names took.
//!
//! A page for Prometheus has one by itself, so this crate has no public items.

mod choice;
mod durations;
mod gather;
mod ledger;
mod sums;
mod timer;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::durations::{Durations, bounds};
    pub use crate::ledger::LOST_IN_TIMERS;
    pub use crate::timer::{Timer, closed_without_lifetime};
}
