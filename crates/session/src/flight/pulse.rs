//! The thread that keeps the time in a ring file.
//!
//! A process that hangs and is then killed records nothing at its death. Its last pulse says how long its open spans
//! had lasted by then. It also repeats anchors of the devices' clocks, whose own records the ring may overwrite. It runs
//! none of the program's code, since whatever has hung may be behind any of it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tracewright_process::internal::{Background, StopRequest};
use tracewright_traceme::internal::mute_thread;

use super::source::Source;
use crate::device::DeviceClocks;

const PERIOD: Duration = Duration::from_millis(50);

pub(super) fn start(source: Arc<Source>) -> io::Result<Background<()>> {
    Background::spawn("ring-pulse", move |stop| beat_until_stopped(&source, stop))
}

fn beat_until_stopped(source: &Source, stop: &StopRequest) {
    // An allocator that records spans must not add this thread to the profile.
    mute_thread();
    let mut _latest = None;
    while !stop.comes_within(PERIOD) {
        let anchors = source.device_clocks.as_ref().map(DeviceClocks::known_anchors).unwrap_or_default();
        // The new pulse is in the file before the old one goes.
        _latest = source.ring.pulse(&anchors);
    }
}
