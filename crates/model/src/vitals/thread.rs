//! One thread's vitals: its time on a CPU and runnable, and the waits that it was seen in.

use std::ops::Range;

use super::curve::Curve;
use crate::stretch::{length, nanos};

/// Two tracks place one round of sampling at most this far apart.
const SAME_MOMENT_NS: i64 = 200_000;
/// Samples that are further apart have been thinned, and the sightings at their ends may be gone.
const LONGEST_PERIOD_NS: i64 = 150_000_000;

/// One thread's totals.
#[derive(Default)]
pub struct ThreadVitals {
    /// The system's name for it.
    pub name: String,
    /// The thread's time on a CPU.
    pub cpu: Curve,
    /// The part of that outside the kernel.
    pub user: Curve,
    /// The thread's time waiting for a CPU.
    pub runnable: Curve,
    /// How often it went to sleep, times 10⁹. Only a thread that is hardly ever asleep has these counted.
    pub sleeps: Curve,
    /// In order.
    pub sightings: Vec<Sighting>,
    /// Whether it is one of Tracewright's own.
    pub is_profilers: bool,
    /// Whether it is of another process than the one that these vitals are of.
    pub is_elsewhere: bool,
    /// The first three again, each with its rise between two samples put where the sightings say that it was.
    sharpened: [Curve; 3],
}

/// A thread was in one wait all through these nanoseconds, which may be a single moment.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// From the first time that it was seen there to the last.
    pub nanos: Range<i64>,
    /// An index into the profile's [waits](super::Vitals::waits).
    pub wait: usize,
}

/// What a thread did in a stretch of time, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Load {
    pub cpu: f64,
    pub kernel: f64,
    pub runnable: f64,
}

impl Load {
    /// The CPU time that it would have used if it had had a CPU whenever it could run.
    pub fn wanted(&self) -> f64 {
        self.cpu + self.runnable
    }

    /// Each figure, multiplied.
    #[must_use]
    pub fn times(self, part: f64) -> Self {
        Self { cpu: self.cpu * part, kernel: self.kernel * part, runnable: self.runnable * part }
    }
}

impl std::ops::Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, kernel: self.kernel + other.kernel, runnable: self.runnable + other.runnable }
    }
}

impl std::iter::Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        loads.fold(Self::default(), |sum, load| sum + load)
    }
}

impl ThreadVitals {
    /// Call this once all its tracks have been read.
    pub(super) fn finish(&mut self) {
        self.sightings.sort_by_key(|sighting| sighting.nanos.start);
        self.sightings.dedup_by(|later, earlier| {
            // A socket whose peer was named late has two sightings of one wait, and the longer has the name.
            let is_same_start = later.nanos.start <= earlier.nanos.start.saturating_add(SAME_MOMENT_NS);
            if is_same_start && later.nanos.end > earlier.nanos.end {
                earlier.wait = later.wait;
            }
            let goes_on = is_same_start
                || later.wait == earlier.wait && later.nanos.start <= earlier.nanos.end.saturating_add(SAME_MOMENT_NS);
            if goes_on {
                earlier.nanos.end = earlier.nanos.end.max(later.nanos.end);
            }
            goes_on
        });
        // A thread that was blocked at just one of two samples did its work next to the other.
        let awake_part = |period: Range<i64>| {
            let is_blocked = |at: i64| {
                self.seen_during(&(at.saturating_sub(SAME_MOMENT_NS)..at.saturating_add(SAME_MOMENT_NS)))
                    .next()
                    .is_some()
            };
            let awake_ns = (self.cpu.during(&period) + self.runnable.during(&period)).min(length(&period)) as i64;
            match (is_blocked(period.start), is_blocked(period.end)) {
                _ if nanos(&period) > LONGEST_PERIOD_NS => period,
                (false, true) => period.start..period.start + awake_ns,
                (true, false) => period.end - awake_ns..period.end,
                _ => period,
            }
        };
        let [cpu, user, runnable] = [&self.cpu, &self.user, &self.runnable].map(|curve| curve.sharpened(awake_part));
        self.sharpened = [cpu, user, runnable.spread_back()];
        self.runnable = std::mem::take(&mut self.runnable).spread_back();
    }

    /// The best estimate for a stretch.
    pub fn load(&self, stretch: &Range<i64>) -> Load {
        let [cpu, user, runnable] = self.sharpened.each_ref().map(|curve| curve.during(stretch));
        Load { cpu, kernel: cpu - user, runnable }
    }

    /// The sightings that overlap a stretch.
    pub fn seen_during(&self, stretch: &Range<i64>) -> impl DoubleEndedIterator<Item = &Sighting> + Clone + use<'_> {
        let begun = &self.sightings[..self.sightings.partition_point(|sighting| sighting.nanos.start <= stretch.end)];
        begun[begun.partition_point(|sighting| sighting.nanos.end < stretch.start)..].iter()
    }

    /// The wait that the thread was likeliest in if it slept at a moment: the last one, if it has not run since, and
    /// otherwise the nearest that was seen `within` a stretch.
    pub fn wait_at(&self, moment: i64, within: &Range<i64>) -> Option<&Sighting> {
        let (before, after) =
            self.sightings.split_at(self.sightings.partition_point(|seen| seen.nanos.start <= moment));
        let goes_on = |last: &&Sighting| {
            moment <= last.nanos.end || last.nanos.end >= self.cpu.extent().end.saturating_sub(SAME_MOMENT_NS)
        };
        let distance = |seen: &&Sighting| seen.nanos.start.abs_diff(moment).min(seen.nanos.end.abs_diff(moment));
        let is_near = |seen: &&Sighting| {
            within.start <= seen.nanos.end
                && seen.nanos.start <= within.end
                && distance(seen) <= LONGEST_PERIOD_NS as u64
        };
        before
            .last()
            .filter(goes_on)
            .or_else(|| before.last().into_iter().chain(after.first()).filter(is_near).min_by_key(distance))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_that_was_named_late_has_that_name_throughout() {
        // The start of a long sighting is rounded, and may fall on either side of the first one.
        for start in [999, 1001] {
            let sightings =
                vec![Sighting { nanos: 1000..1000, wait: 0 }, Sighting { nanos: start..900_000_000, wait: 1 }];
            let mut thread = ThreadVitals { sightings, ..ThreadVitals::default() };
            thread.finish();
            let seen = Vec::from_iter(thread.sightings.iter().map(|seen| (seen.wait, seen.nanos.end)));
            assert_eq!(seen, [(1, 900_000_000)]);
        }
    }
}
