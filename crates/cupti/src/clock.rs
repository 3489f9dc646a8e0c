//! Turns CUPTI's times into the recorder's stamps.
//!
//! CUPTI keeps the wall clock, which can be set. So each buffer is placed by a fresh reading of both clocks, and the
//! rate comes from the system's steady clock, which runs as fast as the wall clock does but never jumps.

use tracewright_record::internal::Anchor;
use tracewright_traceme::internal::clock;

/// The rate is measured over at least this long, once so much time has passed.
const BASELINE_NANOS: u64 = 1_000_000_000;
/// A time that is impossible by more than this means that the wall clock was set. Time servers step it by 128 ms or more.
const TOLERANCE_NANOS: f64 = 100e6;

/// Measures how fast the recorder's clock runs.
pub(crate) struct Rate {
    older: Anchor,
    newer: Anchor,
}

impl Rate {
    pub(crate) fn new() -> Self {
        let now = clock::anchor();
        Self { older: now, newer: now }
    }

    pub(crate) fn ticks_per_nano(&mut self) -> f64 {
        let now = clock::anchor();
        if now.nanos - self.newer.nanos >= BASELINE_NANOS {
            (self.older, self.newer) = (self.newer, now);
        }
        let measured = now.stamp.saturating_sub(self.older.stamp) as f64 / (now.nanos - self.older.nanos) as f64;
        // The two differ if either clock has stood still, as in a machine that was suspended.
        let rough = clock::nanos_per_tick().recip();
        if (measured / rough - 1.0).abs() < 0.01 { measured } else { rough }
    }
}

/// One moment on both clocks, after all the work of a buffer.
pub(crate) struct Conversion {
    pub(crate) stamp: u64,
    pub(crate) cupti_nanos: u64,
    pub(crate) ticks_per_nano: f64,
}

impl Conversion {
    /// The stamp of the start of work that was launched at a stamp. `None` if its times cannot be true.
    #[inline]
    pub(crate) fn start_of(&self, start: u64, end: u64, launched: Option<u64>) -> Option<u64> {
        let nanos_ago = |time: u64| self.cupti_nanos.wrapping_sub(time) as i64 as f64;
        let stamp = self.stamp.checked_add_signed((-nanos_ago(start) * self.ticks_per_nano) as i64)?;
        let ticks_too_early = launched.map_or(0, |launched| launched.saturating_sub(stamp));
        let is_possible = start <= end
            && nanos_ago(end) > -TOLERANCE_NANOS
            && (ticks_too_early as f64) < TOLERANCE_NANOS * self.ticks_per_nano;
        is_possible.then_some(stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_lies_between_its_launch_and_its_collection_or_has_no_place() {
        const SECOND: u64 = 1_000_000_000;
        let now = 1_800_000_000 * SECOND;
        let conversion = Conversion { stamp: 300 * SECOND, cupti_nanos: now, ticks_per_nano: 3.0 };
        let place = |start, end| conversion.start_of(start, end, Some(294 * SECOND));
        assert_eq!(place(now - SECOND - 1, now - SECOND), Some(297 * SECOND - 3));
        assert_eq!(place(now + 10, now + 20), Some(300 * SECOND + 30), "the GPU's clock may be a little ahead");
        assert_eq!(place(now - 3 * SECOND, now - SECOND), None, "the wall clock was set forward");
        assert_eq!(place(now + SECOND, now + SECOND + 1), None, "the wall clock was set back");
        assert_eq!(place(now - 1, now - 2), None);
        assert_eq!(conversion.start_of(1, 2, None), None);
    }
}
