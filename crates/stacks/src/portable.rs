//! Stands in for the sampler on systems that it does not know.

use std::io;
use std::sync::Arc;

use tracewright_traceme::internal::{Arena, Records};

/// There is never one on this system.
#[derive(Debug)]
pub enum StackSampling {}

impl StackSampling {
    /// Starts nothing.
    ///
    /// # Errors
    ///
    /// Always on this system.
    pub fn start(_hz: u32, _history_bytes: usize, _file: Option<Arc<Arena>>) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only Linux on x86-64 and aarch64 has them"))
    }

    /// It cannot be called.
    pub fn add_to(&self, _records: &mut Records, _is_ring: bool) {
        match *self {}
    }
}
