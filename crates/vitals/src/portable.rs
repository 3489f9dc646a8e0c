//! Stands in for the sampler on systems whose kernels it cannot read.

use std::io;
use std::time::Duration;

use tracewright_sampler::internal::{Allowance, Sampler};

/// Samples nothing.
#[derive(Debug)]
pub struct Vitals(());

impl Vitals {
    /// Subscribes a recording to nothing.
    ///
    /// # Errors
    ///
    /// Never on this system.
    pub fn start(_allowance: Allowance) -> io::Result<Self> {
        Ok(Self(()))
    }
}

impl Sampler for Vitals {
    fn take_round(&mut self, _: Duration) -> Duration {
        Duration::MAX
    }
}

/// This system has no cgroups.
pub fn memory_limit() -> usize {
    usize::MAX
}
