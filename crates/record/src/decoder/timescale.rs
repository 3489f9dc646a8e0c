//! Turns stamps into nanoseconds.
//!
//! The CPU's counter has no unit, and it drifts against the system's clock. So a stamp is placed on the
//! straight line between the two anchors around it.
//!
//! That fails where one of the clocks stood still, as the system's does while a laptop sleeps: the line
//! would be too flat, and every duration on it too short. Such a stretch is drawn at the counter's known
//! rate instead, and the time that the system's clock missed is reported.
//!
//! Time that is to be left out of the profile becomes a stretch of its own, whose line is level.

use std::cell::Cell;
use std::ops::Range;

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

    /// Takes these stamps out of the time axis, so that no span includes them. They are in order, and do not overlap.
    pub(super) fn leave_out(&mut self, gaps: &[Range<u64>]) {
        let (mut pieces, mut removed_nanos) = (Vec::new(), 0);
        for stretch in &self.stretches {
            let (start, end) = (stretch.from.stamp, stretch.from.stamp + stretch.ticks);
            let within = gaps[gaps.partition_point(|gap| gap.end <= start)..].iter().take_while(|gap| gap.start < end);
            let edges = within.flat_map(|gap| [(gap.start.max(start), false), (gap.end.min(end), true)]);
            let mut from = start;
            for (to, is_gap) in edges.chain([(end, false)]) {
                let offset = stretch.nanos_after(from - start);
                pieces.push(Stretch {
                    from: Anchor { stamp: from, nanos: stretch.from.nanos.saturating_add(offset) },
                    ticks: to - from,
                    axis_nanos: stretch.axis_nanos.saturating_add(offset) - removed_nanos,
                    nanos_per_tick: if is_gap { 0 } else { stretch.nanos_per_tick },
                    pause_nanos: 0,
                });
                removed_nanos += if is_gap { stretch.nanos_after(to - start) - offset } else { 0 };
                from = to;
            }
            pieces.last_mut().into_iter().for_each(|last| last.pause_nanos = stretch.pause_nanos);
        }
        self.latest.set(pieces[0]);
        self.stretches = pieces;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_that_is_left_out_is_in_no_duration() {
        const SECOND: u64 = 1_000_000_000;
        let anchor = |seconds| Anchor { stamp: 2 * seconds * SECOND, nanos: seconds * SECOND };
        let mut scale = Timescale::new(anchor(1), anchor(9), vec![anchor(5)], 0.5);
        // The first began before the recording, and the last lies across an anchor.
        scale.leave_out(&[0..4 * SECOND, 6 * SECOND..7 * SECOND, 8 * SECOND..12 * SECOND]);
        let millis =
            [2, 4, 6, 7, 8, 10, 12, 14, 18, 5].map(|half_seconds| scale.nanos(half_seconds * SECOND) / 1_000_000);
        assert_eq!(millis, [0, 0, 1000, 1000, 1500, 1500, 1500, 2500, 4500, 500]);
    }
}
