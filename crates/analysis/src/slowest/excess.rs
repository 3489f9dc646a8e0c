//! Which paths grew, and which of them is to blame.

use std::cmp::Reverse;

use tracewright_model::internal::{InTable, PathId, PathTable};

use super::anatomy::{Anatomy, Cost};
use super::cause::Examined;
use super::typical::median;
use super::{PathExcess, Relation, SlowStep, WaitedOn};

/// For each relation.
const MAX_PATHS: usize = 8;

pub(super) fn grown_paths(
    step: &Anatomy<'_>,
    peers: &[Examined<'_>],
    relation: Relation,
    least_ps: u64,
    paths: &PathTable,
) -> Vec<PathExcess> {
    let compare = |(&index, cost): (&PathId, &Cost)| {
        let typical = |figure: fn(&Cost) -> u64| {
            median(peers.iter().map(|peer| {
                (peer.anatomy.costs(relation).get(&index).map_or(0, figure) as f64 * peer.scale).round() as u64
            }))
        };
        let typical_ps = typical(Cost::self_ps);
        let excess_ps = Some(cost.self_ps().saturating_sub(typical_ps))
            .filter(|&excess| excess >= least_ps && cost.self_ps() > 0)?;
        let (self_ps, count, typical_count) = (cost.self_ps(), cost.count, typical(|cost| cost.count));
        Some(PathExcess { path: paths.get(index), relation, self_ps, typical_ps, excess_ps, count, typical_count })
    };
    let mut grown: Vec<_> = step.costs(relation).iter().filter_map(compare).collect();
    // Among those that hardly grew, the largest say the most.
    let notable_ps = if least_ps == 0 { grown.iter().map(|grown| grown.excess_ps / 100).max().unwrap_or(0) } else { 0 };
    let rank = |grown: &PathExcess| (if grown.excess_ps >= notable_ps { grown.excess_ps } else { 0 }, grown.self_ps);
    grown.sort_unstable_by_key(|grown| (Reverse(rank(grown)), grown.path.id()));
    grown.truncate(MAX_PATHS);
    grown
}

impl SlowStep {
    /// The culprit. A wait is passed over for what was waited for, if that explains half of it.
    pub(super) fn blamed(&self, is_computing_itself: bool) -> Option<&PathExcess> {
        // The await that grew while no worker was free is a victim.
        if self.waited_on == Some(WaitedOn::Worker) {
            return self
                .paths_with(Relation::Concurrent)
                .next()
                .filter(|holder| holder.excess_ps >= self.excess_ps / 2);
        }
        let most = |relation| self.paths_with(relation).next().map_or(0, |path| path.excess_ps);
        let all = |relation| self.paths_with(relation).fold(0, |sum, path| path.excess_ps.saturating_add(sum));
        let explains = |deeper, relation| all(deeper) > 0 && all(deeper) >= most(relation) / 2;
        let handed_on =
            if all(Relation::QueueWait) > all(Relation::Linked) { Relation::QueueWait } else { Relation::Linked };
        let relation = match handed_on {
            _ if is_computing_itself => Relation::Inside,
            // Another request's work took the step's own thread.
            _ if all(Relation::QueuedBehind) > most(Relation::Inside).max(all(handed_on)) => Relation::QueuedBehind,
            _ if !explains(handed_on, Relation::Inside) => Relation::Inside,
            Relation::QueueWait if explains(Relation::QueuedBehind, Relation::QueueWait) => Relation::QueuedBehind,
            _ => handed_on,
        };
        self.paths_with(relation).next().filter(|culprit| culprit.excess_ps > 0 && self.excess_ps > 0)
    }
}
