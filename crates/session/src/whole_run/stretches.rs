//! Sets of moments.

use std::ops::Range;

/// Stretches of time that are in order, and do not overlap.
pub(super) struct Stretches(pub(super) Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Stretches {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(stretches: I) -> Self {
        let mut stretches = Vec::from_iter(stretches);
        stretches.sort_by_key(|stretch| stretch.start);
        stretches.dedup_by(|later, earlier| {
            let overlaps = later.start <= earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        Self(stretches)
    }
}

impl Stretches {
    /// Numbers the stretches with odd numbers, and the gaps around them with even ones.
    pub(super) fn region_of(&self, moment: u64) -> usize {
        let ended = self.0.partition_point(|stretch| stretch.end < moment);
        2 * ended + usize::from(self.0.get(ended).is_some_and(|stretch| stretch.start <= moment))
    }

    /// Whether one of them has all of `inner`.
    pub(super) fn cover(&self, inner: &Range<u64>) -> bool {
        self.has(inner.start) && self.region_of(inner.start) == self.region_of(inner.end)
    }

    pub(super) fn has(&self, moment: u64) -> bool {
        self.region_of(moment) % 2 == 1
    }

    pub(super) fn overlap(&self, other: &Range<u64>) -> bool {
        self.has(other.start) || self.region_of(other.start) != self.region_of(other.end)
    }
}
