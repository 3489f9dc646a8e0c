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
/// The pauses double from this. Times after the last pulse are reckoned by the rate until then, and a worker may die young.
const FIRST_PAUSE: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(super) struct PulseWriter {
    ring: RingHandle,
    has_devices: bool,
    pause: Duration,
    _latest: Option<Pulse>,
}

impl PulseWriter {
    pub(super) fn new(ring: RingHandle, has_devices: bool) -> Self {
        Self { ring, has_devices, pause: FIRST_PAUSE / 2, _latest: None }
    }
}

impl Sampler for PulseWriter {
    fn take_round(&mut self, _: Duration) -> Duration {
        let anchors = if self.has_devices { DeviceClocks::known_anchors() } else { Vec::new() };
        // The new pulse is in the file before the old one goes.
        self._latest = self.ring.pulse(&anchors);
        self.pause = PERIOD.min(2 * self.pause);
        self.pause
    }
}
