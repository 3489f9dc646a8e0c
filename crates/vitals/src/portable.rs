//! Stands in for the sampler on systems whose kernels it cannot read.

use std::io;

use tracewright_traceme::internal::{Allowance, Records};

/// Samples nothing.
#[derive(Debug)]
pub struct Vitals(());

impl Vitals {
    /// Starts no thread.
    ///
    /// # Errors
    ///
    /// Never on this system.
    pub fn start(_allowance: Allowance) -> io::Result<Self> {
        Ok(Self(()))
    }

    /// Adds no track.
    pub fn add_to(&self, _records: &mut Records) {}
}
