//! What one step spent its time on.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_model::internal::stretch::{Coverage, picos};
use tracewright_model::internal::{NameId, PathId, ThreadId, Trail};

use super::bars::Bars;
use super::{Relation, Usage};

#[derive(Default)]
pub(super) struct Anatomy<'a> {
    pub(super) trail: Trail,
    pub(super) usage: Option<Usage>,
    pub(super) has_partial_linked_work: bool,
    /// By relation, and then by path.
    pub(super) costs: [HashMap<PathId, Cost>; Relation::ALL.len()],
    /// The step's outermost spans on each thread: its own, its polls and its linked work.
    pub(super) stints: Vec<Stint>,
    pub(super) has_linked_stints: bool,
    /// Other requests' work inside those spans.
    pub(super) stolen: Vec<Stint>,
    /// The step's work's waits to be taken up, each with the thread that it waited for.
    pub(super) queued: Vec<Stint>,
    /// For a slow step: every moment at which one of its spans began or ended.
    pub(super) progress_ns: Option<Vec<i64>>,
    /// For a slow step and for the typical one beside it.
    pub(super) bars: Option<Bars>,
    /// For a slow step: the names of its own spans.
    pub(super) own_names: HashSet<&'a str>,
    /// The names of the untied spans that ran elsewhere within it.
    pub(super) concurrent_names: HashSet<NameId>,
    /// The threads that ran those untied spans.
    pub(super) concurrent_threads: HashSet<ThreadId>,
    /// The sums of its arguments that are numbers.
    pub(super) amounts: HashMap<AmountKey<'a>, f64>,
}

/// A stretch of one thread's time.
#[derive(Clone, Debug)]
pub(super) struct Stint {
    pub(super) thread: ThreadId,
    pub(super) nanos: Range<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct AmountKey<'a> {
    /// The path of the spans that have the argument, unless it is the step's own.
    pub(super) path: Option<PathId>,
    pub(super) key: &'a str,
}

/// Spans are met in any order, so a parent's time and its children's are added up apart.
#[derive(Default)]
pub(super) struct Cost {
    pub(super) total_ps: u64,
    children_ps: u64,
    pub(super) count: u64,
    /// When the calls ran that are parts of a request. Those can run at once, as the futures in a `join` do.
    pub(super) parts: Vec<Range<i64>>,
    /// The part of the total in which an earlier one of those was running too.
    overlap_ps: u64,
}

impl Cost {
    pub(super) fn give_to_child(&mut self, picos: u64) {
        self.children_ps = self.children_ps.saturating_add(picos);
    }

    /// Call this once all parts are known.
    pub(super) fn find_overlap(&mut self) {
        let (mut parts, mut covered) = (std::mem::take(&mut self.parts), Coverage::default());
        parts.sort_unstable_by_key(|part| part.start);
        let overlap_ps: u128 = parts.iter().map(|part| picos(part) - picos(&covered.add(part))).sum();
        self.overlap_ps = overlap_ps.min(self.total_ps.into()) as u64;
    }

    /// Parts that ran at once held their request up only once.
    pub(super) fn self_ps(&self) -> u64 {
        let added_up_ps = u128::from(self.total_ps.saturating_sub(self.children_ps));
        (added_up_ps * u128::from(self.total_ps - self.overlap_ps) / u128::from(self.total_ps.max(1))) as u64
    }
}

impl Anatomy<'_> {
    /// Whether its linked work was on another thread than `own`, or waiting for one, during this stretch.
    pub(super) fn has_work_elsewhere(&self, own: ThreadId, stretch: &Range<i64>) -> bool {
        let linked = self.stints.iter().filter(|stint| self.has_linked_stints && stint.thread != own);
        linked.chain(&self.queued).any(|stint| stint.nanos.contains(&stretch.start.midpoint(stretch.end)))
    }

    pub(super) fn add_call(&mut self, relation: Relation, path: PathId, nanos: &Range<i64>, picos: u64) {
        let cost = self.cost(relation, path);
        (cost.total_ps, cost.count) = (cost.total_ps.saturating_add(picos), cost.count + 1);
        if let Some(bars) = &mut self.bars {
            bars.add(relation, path, nanos);
        }
    }

    pub(super) fn costs(&self, relation: Relation) -> &HashMap<PathId, Cost> {
        &self.costs[relation as usize]
    }

    pub(super) fn cost(&mut self, relation: Relation, path: PathId) -> &mut Cost {
        self.costs[relation as usize].entry(path).or_default()
    }
}
