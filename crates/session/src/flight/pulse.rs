//! Keeps the time in a ring file.
//!
//! A process that hangs and is then killed records nothing at its death. Its last pulse says how long its open spans
//! had lasted by then. A pulse also repeats anchors of the devices' clocks, whose own records the ring may overwrite. It
//! runs none of the program's code, since whatever has hung may be behind any of it.

use std::time::Duration;

use tracewright_ring::internal::{Pulse, RingHandle};
use tracewright_sampler::internal::Sampler;

use crate::device::DeviceClocks;

const PERIOD: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct PulseWriter {
    ring: RingHandle,
    has_devices: bool,
    _latest: Option<Pulse>,
}

impl PulseWriter {
    pub(super) fn new(ring: RingHandle, has_devices: bool) -> Self {
        Self { ring, has_devices, _latest: None }
    }
}

impl Sampler for PulseWriter {
    fn take_round(&mut self, _: Duration) -> Duration {
        let anchors = if self.has_devices { DeviceClocks::known_anchors() } else { Vec::new() };
        // The new pulse is in the file before the old one goes.
        self._latest = self.ring.pulse(&anchors);
        PERIOD
    }
}
