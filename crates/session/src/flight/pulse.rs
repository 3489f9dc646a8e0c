//! The thread that keeps the time in a ring file.
//!
//! A process that hangs and is then killed records nothing at its death. Its last pulse says how long its open spans
//! had lasted by then, and has the readings of its devices' clocks that a snapshot would take.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracewright_process::internal::{Background, StopRequest};
use tracewright_traceme::internal::mute_thread;

use super::source::Source;
use crate::device::DeviceClocks;

const PERIOD: Duration = Duration::from_millis(50);
/// A device's clock is a user's code and may be dear, so it is read no more often than its launches have it read.
const DEVICE_PERIOD: Duration = Duration::from_secs(1);

pub(super) fn start(source: Arc<Source>) -> io::Result<Background<()>> {
    Background::spawn("ring-pulse", move |stop| beat_until_stopped(&source, stop))
}

fn beat_until_stopped(source: &Source, stop: &StopRequest) {
    // An allocator that records spans must not add this thread to the profile.
    mute_thread();
    let clocks = source.device_clocks.as_ref();
    let (mut anchors, mut devices, mut anchored) = (Vec::new(), 0, Instant::now());
    let mut _latest = None;
    while !stop.comes_within(PERIOD) {
        let count = clocks.map_or(0, DeviceClocks::count);
        if count != devices || anchored.elapsed() > DEVICE_PERIOD {
            (anchors, devices, anchored) =
                (clocks.map(DeviceClocks::anchors).unwrap_or_default(), count, Instant::now());
        }
        // The new pulse is in the file before the old one goes.
        _latest = source.ring.pulse(&anchors);
    }
}
