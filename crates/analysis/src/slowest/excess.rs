//! Which paths grew, and which of them is to blame.

use std::cmp::Reverse;

use super::anatomy::{Anatomy, Cost, Place};
use super::typical::median;
use super::{Cause, PathExcess, SlowStep};
use crate::SpanPath;

/// In each of a step's lists.
const MAX_PATHS: usize = 8;

pub(super) fn grown_paths(
    step: &Anatomy,
    peers: &[&Anatomy],
    place: Place,
    least_ps: u64,
    path: impl Fn(u32) -> SpanPath,
) -> Vec<PathExcess> {
    let compare = |(&index, cost): (&u32, &Cost)| {
        let typical =
            |figure: fn(&Cost) -> u64| median(peers.iter().map(|peer| peer.costs(place).get(&index).map_or(0, figure)));
        let typical_ps = typical(|cost| cost.self_ps);
        let excess_ps =
            Some(cost.self_ps.saturating_sub(typical_ps)).filter(|&excess| excess >= least_ps && cost.self_ps > 0)?;
        let (self_ps, count, typical_count) = (cost.self_ps, cost.count, typical(|cost| cost.count));
        Some(PathExcess { path: path(index), self_ps, typical_ps, excess_ps, count, typical_count })
    };
    let mut grown: Vec<_> = step.costs(place).iter().filter_map(compare).collect();
    // Among those that hardly grew, the largest say the most.
    let notable_ps = grown.iter().map(|grown| grown.excess_ps / 100).max().filter(|_| least_ps == 0).unwrap_or(0);
    let rank = |grown: &PathExcess| (if grown.excess_ps >= notable_ps { grown.excess_ps } else { 0 }, grown.self_ps);
    grown.sort_unstable_by_key(|grown| (Reverse(rank(grown)), grown.path.index));
    grown.truncate(MAX_PATHS);
    grown
}

impl SlowStep {
    pub(super) fn paths_in(&self, place: Place) -> &[PathExcess] {
        match place {
            Place::Inside => &self.paths,
            Place::Linked => &self.linked_paths,
            Place::Queued => &self.queue_waits,
            Place::Ahead => &self.queued_behind,
            Place::Meanwhile => &self.concurrent_paths,
        }
    }

    /// Where the culprit is. A wait is passed over for what was waited for, if that explains half of it.
    pub(super) fn blamed(&self) -> Option<Place> {
        let most = |place| self.paths_in(place).first().map_or(0, |path| path.excess_ps);
        let all = |place| self.paths_in(place).iter().fold(0, |sum, path| path.excess_ps.saturating_add(sum));
        let explains = |deeper, place| all(deeper) > 0 && all(deeper) >= most(place) / 2;
        let handed_on = if all(Place::Queued) > all(Place::Linked) { Place::Queued } else { Place::Linked };
        let place = match handed_on {
            _ if self.cause == Some(Cause::Computing) || !explains(handed_on, Place::Inside) => Place::Inside,
            Place::Queued if explains(Place::Ahead, Place::Queued) => Place::Ahead,
            _ => handed_on,
        };
        (most(place) > 0 && self.excess_ps > 0).then_some(place)
    }
}
