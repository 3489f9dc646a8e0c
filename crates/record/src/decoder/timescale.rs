//! Turns stamps into nanoseconds.
//!
//! The CPU's counter has no unit, and it drifts against the system's clock. So a stamp is placed on the
//! straight line between the two anchors around it.
//!
//! That fails where one of the clocks stood still, as the system's does while a laptop sleeps: the line
//! would be too flat, and every duration on it too short. Such a stretch is drawn at the counter's known
//! rate instead, and the time that the system's clock missed is reported.

use std::cell::Cell;

use crate::layout::header::Anchor;

/// Anchors that are closer than this add more jitter than they remove drift.
const MIN_SPACING_NANOS: f64 = 1e9;
/// The clocks may disagree by this many nanoseconds and this share of a stretch without a pause being the cause.
const TOLERANCE: (f64, f64) = (2e6, 0.01);

#[derive(Debug)]
pub(super) struct Timescale {
    /// In order, and never empty.
    stretches: Vec<Stretch>,
    stop: u64,
    /// The stretch of the last stamp, where the next one usually is too.
    latest: Cell<Stretch>,
}

/// The time from one anchor to the next.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    from: Anchor,
    ticks: u64,
    /// Where it starts on the profile's time axis, which includes the pauses.
    axis_nanos: u64,
    /// Fixed point, with 32 fractional bits.
    nanos_per_tick: u64,
    /// How much less the system's clock advanced than the counter did. Negative if it advanced more.
    pause_nanos: i64,
}

impl Stretch {
    #[inline]
    fn nanos_after(&self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.nanos_per_tick)) >> 32) as u64
    }
}

impl Timescale {
    /// `between` may be in any order, and those that are not between `start` and `stop` are passed over.
    pub(super) fn new(start: Anchor, stop: Anchor, mut between: Vec<Anchor>, nanos_per_tick: f64) -> Self {
        let is_well_before = |early: Anchor, late: Anchor| {
            early.nanos < late.nanos
                && late.stamp.saturating_sub(early.stamp) as f64 * nanos_per_tick >= MIN_SPACING_NANOS
        };
        between.sort_unstable();
        let mut anchors = vec![start];
        for anchor in between {
            if is_well_before(anchors[anchors.len() - 1], anchor) && is_well_before(anchor, stop) {
                anchors.push(anchor);
            }
        }
        anchors.push(stop);

        let mut axis_nanos = 0_u64;
        let stretch = |pair: &[Anchor]| {
            let ticks = pair[1].stamp.saturating_sub(pair[0].stamp);
            let by_system = pair[1].nanos.saturating_sub(pair[0].nanos) as f64;
            let by_counter = ticks as f64 * nanos_per_tick;
            let has_pause = ticks > 0 && (by_counter - by_system).abs() > TOLERANCE.0 + TOLERANCE.1 * by_counter;
            let lasted = if has_pause { by_counter } else { by_system };
            let stretch = Stretch {
                from: pair[0],
                ticks,
                axis_nanos,
                nanos_per_tick: (u128::from(lasted as u64) << 32).checked_div(ticks.into()).unwrap_or(0) as u64,
                pause_nanos: (lasted - by_system) as i64,
            };
            axis_nanos = axis_nanos.saturating_add(lasted.max(by_system) as u64);
            stretch
        };
        let stretches: Vec<_> = anchors.windows(2).map(stretch).collect();
        Self { latest: Cell::new(stretches[0]), stretches, stop: stop.stamp.max(start.stamp) }
    }

    /// The nanoseconds since the start. A stamp outside the recording is moved to its nearer end.
    #[inline]
    pub(super) fn nanos(&self, stamp: u64) -> u64 {
        let latest = self.latest.get();
        match stamp.wrapping_sub(latest.from.stamp) {
            ticks if ticks < latest.ticks => latest.axis_nanos.saturating_add(latest.nanos_after(ticks)),
            _ => self.search(stamp),
        }
    }

    fn search(&self, stamp: u64) -> u64 {
        let (stretch, ticks) = self.locate(stamp);
        self.latest.set(stretch);
        stretch.axis_nanos.saturating_add(stretch.nanos_after(ticks))
    }

    /// The stretch that holds `stamp`, and the ticks since its start.
    fn locate(&self, stamp: u64) -> (Stretch, u64) {
        let stamp = stamp.clamp(self.stretches[0].from.stamp, self.stop);
        let stretch = self.stretches[self.stretches.partition_point(|stretch| stretch.from.stamp <= stamp) - 1];
        (stretch, stamp - stretch.from.stamp)
    }

    /// What the system's clock read at `stamp`. In a stretch with a pause, the pause is taken to come later.
    pub(super) fn system_nanos(&self, stamp: u64) -> u64 {
        let (stretch, ticks) = self.locate(stamp);
        let whole = stretch.nanos_after(stretch.ticks).saturating_sub(stretch.pause_nanos.max(0) as u64);
        stretch.from.nanos.saturating_add(stretch.nanos_after(ticks).min(whole))
    }

    /// The time from `stamp` on that the system's clock missed, and the time that the counter missed.
    pub(super) fn pauses_since(&self, stamp: u64) -> (u64, u64) {
        let since = self.stretches.iter().filter(|stretch| stretch.from.stamp + stretch.ticks > stamp);
        since.fold((0_u64, 0_u64), |(of_system, of_counter), stretch| match stretch.pause_nanos {
            nanos @ 0.. => (of_system.saturating_add(nanos as u64), of_counter),
            nanos => (of_system, of_counter.saturating_add(nanos.unsigned_abs())),
        })
    }
}
