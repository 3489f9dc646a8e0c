//! A running total that is known at some moments, and taken to rise evenly between them.

use std::ops::Range;

use crate::stretch::length;

/// Totals are a rate times nanoseconds. So for a rate in CPUs they are nanoseconds of CPU time.
#[derive(Debug, Default)]
pub struct Curve {
    /// Moments in order, each with the total by then.
    points: Vec<(i64, f64)>,
}

impl Curve {
    pub(super) const EMPTY: Self = Self { points: Vec::new() };

    /// Each rate holds from its moment until the next.
    pub(super) fn of_rates(rates: &[(i64, f64)]) -> Self {
        let mut points: Vec<_> = rates.first().map(|&(first, _)| (first, 0.0)).into_iter().collect();
        for (&(from, rate), &(to, _)) in rates.iter().zip(rates.iter().skip(1)) {
            points.push((to, points[points.len() - 1].1 + rate.max(0.0) * length(&(from..to))));
        }
        Self { points }
    }

    /// The kernel counts a thread's wait for a CPU only when the wait ends. This moves what cannot have happened
    /// between two samples back in time, so that the total never rises faster than time passes.
    pub(super) fn spread_back(self) -> Self {
        let mut points = Vec::<(i64, f64)>::with_capacity(self.points.len());
        for (nanos, total) in self.points.into_iter().rev() {
            let Some(&(later, later_total)) = points.last() else {
                points.push((nanos, total));
                continue;
            };
            let (rise, room) = (later_total - total, length(&(nanos..later)));
            // A wait that was moved here from later on ends where this stretch does.
            if rise > 0.0
                && rise < room
                && points.len() >= 2
                && is_steepest(points[points.len() - 2], (later, later_total))
            {
                points.push((later.saturating_sub(rise as i64), total));
            }
            points.push((nanos, total.max(later_total - room)));
        }
        points.reverse();
        Self { points }
    }

    /// The same total, whose rise between each two moments all falls in the part that `rising_part` gives.
    pub(super) fn sharpened(&self, rising_part: impl Fn(Range<i64>) -> Range<i64>) -> Self {
        let mut points = Vec::from_iter(self.points.first().copied());
        for (&(from, low), &(to, high)) in self.points.iter().zip(self.points.iter().skip(1)) {
            let part = if high > low { rising_part(from..to) } else { from..to };
            points.extend([(part.start, low), (part.end, high)].into_iter().filter(|&(at, _)| from < at && at < to));
            points.push((to, high));
        }
        Self { points }
    }

    /// The stretches between its samples, from the one around the start of `stretch` to the one around its end.
    pub fn periods(&self, stretch: &Range<i64>) -> impl Iterator<Item = Range<i64>> + use<'_> {
        let first = self.points.partition_point(|&(nanos, _)| nanos <= stretch.start).saturating_sub(1);
        let end = stretch.end;
        self.points[first..].windows(2).map(|pair| pair[0].0..pair[1].0).take_while(move |period| period.start < end)
    }

    /// Whether it is known at fewer than two moments.
    pub fn is_empty(&self) -> bool {
        self.points.len() < 2
    }

    /// From its first moment to its last.
    pub fn extent(&self) -> Range<i64> {
        self.points.first().zip(self.points.last()).map_or(0..0, |(first, last)| first.0..last.0)
    }

    /// The rise over a stretch.
    pub fn during(&self, stretch: &Range<i64>) -> f64 {
        (self.at(stretch.end) - self.at(stretch.start)).max(0.0)
    }

    /// The most that it can have risen by over a stretch.
    pub fn at_most(&self, stretch: &Range<i64>) -> f64 {
        self.during(&self.between_samples(stretch))
    }

    /// The least that one thread's total can have risen by over a stretch.
    pub fn at_least(&self, stretch: &Range<i64>) -> f64 {
        let wider = self.between_samples(stretch);
        let outside = length(&(wider.start..stretch.start)) + length(&(stretch.end..wider.end));
        (self.during(&wider) - outside).max(0.0)
    }

    /// A stretch, widened to the samples on either side of it.
    pub fn between_samples(&self, stretch: &Range<i64>) -> Range<i64> {
        let before = self.points[..self.points.partition_point(|&(nanos, _)| nanos <= stretch.start)].last();
        let after = self.points.get(self.points.partition_point(|&(nanos, _)| nanos < stretch.end));
        before.map_or(stretch.start, |point| point.0)..after.map_or(stretch.end, |point| point.0)
    }

    fn at(&self, nanos: i64) -> f64 {
        let (before, after) = self.points.split_at(self.points.partition_point(|&(moment, _)| moment <= nanos));
        match (before.last(), after.first()) {
            (Some(&(from, low)), Some(&(to, high))) => {
                low + (high - low) * length(&(from..nanos)) / length(&(from..to))
            }
            (nearest, first) => nearest.or(first).map_or(0.0, |&(_, total)| total),
        }
    }
}

/// Whether the total rises as fast as time passes, from the second point to the first.
fn is_steepest((to, high): (i64, f64), (from, low): (i64, f64)) -> bool {
    high - low >= 0.999 * length(&(from..to))
}

#[cfg(test)]
mod tests {
    use super::Curve;

    #[test]
    fn a_stretch_between_samples_has_an_estimate_and_bounds() {
        let curve = Curve::of_rates(&[(0, 0.0), (100, 0.75), (120, 0.0), (200, 0.0)]);
        let stretch = 104..120;
        assert_eq!([curve.at_least(&stretch), curve.during(&stretch), curve.at_most(&stretch)], [11.0, 12.0, 15.0]);
        assert_eq!(curve.during(&(-50..999)), 15.0);
    }

    #[test]
    fn a_long_wait_that_was_counted_at_its_end_lies_just_before_that_end() {
        let curve = Curve::of_rates(&[(0, 0.0), (1000, 5.0), (1020, 0.0), (2000, 0.0)]).spread_back();
        assert_eq!([0..920, 920..1000, 1000..1020].map(|stretch| curve.during(&stretch)), [0.0, 80.0, 20.0]);
    }
}
