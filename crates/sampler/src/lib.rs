//! What the samplers of vitals, stacks, the heap and counters share: one schedule, and the storage for their samples.
//!
//! Sessions and flight recorders start samplers by themselves, so this crate has no public items.

mod blocked;
mod board;
mod history;
mod host;
mod one_per_process;
mod other_clock;
mod sampler;
mod samplers;
mod samples;
mod schedule;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use tracewright_ring::internal::Arena;

    pub use crate::blocked::Blocked;
    pub use crate::board::{Board, Place};
    pub use crate::history::History;
    pub use crate::one_per_process::OnePerProcess;
    pub use crate::other_clock::stamp_beside;
    pub use crate::sampler::Sampler;
    pub use crate::samplers::Samplers;
    pub use crate::samples::{Allowance, Samples, Thinning, TrackId};
}
