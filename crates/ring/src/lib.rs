//! The consumer that keeps the recent past, in memory or in a file: the newest chunks push out the oldest.
//!
//! A flight recorder has one by itself, so this crate has no public items.

mod file;
mod incidents;
mod ledger;
mod limits;
mod ring;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::file::{Arena, FileMemory, log_in};
    pub use crate::incidents::Incident;
    pub use crate::ledger::{Cause, Hang, MAX_ALARMS, arena_bytes, open_spans};
    pub use crate::ring::{Alarm, HangWatch, Pulse, Ring, RingHandle};
}
