//! Stands in for the sampler on systems that it does not know.

use std::io;
use std::time::Duration;

use tracewright_sampler::internal::{Allowance, Sampler};

/// There is never one on this system.
#[derive(Debug)]
pub enum StackSampler {}

impl StackSampler {
    /// Starts nothing.
    ///
    /// # Errors
    ///
    /// Always on this system.
    pub fn start(_hz: u32, _history_bytes: usize, _allowance: &Allowance) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only Linux on x86-64 and aarch64 has them"))
    }
}

impl Sampler for StackSampler {
    fn take_round(&mut self, _: Duration) -> Duration {
        match *self {}
    }
}
