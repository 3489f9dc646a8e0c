//! What a sampler is to the schedule and to its recording.

use std::fmt;
use std::time::{Duration, Instant};

use tracewright_traceme::internal::Records;

/// Takes samples for one recording, in *rounds*, until it is dropped.
///
/// Rounds run on a thread that samplers share, which has its own table of descriptors and may run none of the program's
/// callbacks. While the host is idle, they come far more seldom than a sampler asks.
pub trait Sampler: Send + 'static {
    /// Takes a round, and returns the pause before the next. `waking_cost` is the CPU time that the thread took to wake.
    fn take_round(&mut self, waking_cost: Duration) -> Duration;

    /// Takes a last round, and adds the samples to a stopped session's records or to a snapshot.
    fn add_to(&mut self, _records: &mut Records) {}

    /// When the next round is needed even if the host, which has been idle since this moment, stays so.
    fn deadline(&self, _idle_since: Instant) -> Option<Instant> {
        None
    }

    /// Whether a round may take long, or wait for one of the program's locks. Such samplers have a second thread.
    fn may_block() -> bool
    where
        Self: Sized,
    {
        false
    }
}

/// Requiring `Debug` of each implementation would compile that for every type inside it.
impl fmt::Debug for dyn Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sampler")
    }
}
