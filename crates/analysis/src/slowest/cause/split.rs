//! Splits one request's wall time by what its threads were doing.
//!
//! The request is cut into slices, at every change of its workers and at least every few milliseconds. Within a
//! slice, it was *active* for as long as its threads together wanted a CPU, and otherwise it was waiting. The active
//! time is computing as far as the threads got their usual share of what they wanted, and the rest is *lost*.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use tracewright_model::internal::stretch::length;
use tracewright_model::internal::{ThreadId, ThreadVitals};
use tracewright_record::internal::vitals::{STEAL, THROTTLED};

use super::crew::{Crew, Member};
use super::{Case, Examined};
use crate::slowest::anatomy::Stint;

const SHORTEST_SLICE_NS: i64 = 10_000_000;
const MAX_EVEN_SLICES: i64 = 512;

/// All figures are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Split {
    pub(super) duration: f64,
    /// Wall time in which its workers computed, and in which only its helpers did.
    pub(super) worked: f64,
    pub(super) helped: f64,
    /// Wall time that went to threads which were runnable for longer than usual.
    pub(super) lost: f64,
    /// Wall time in which its threads wanted a CPU while the cgroup was throttled.
    pub(super) throttled: f64,
    /// The request's threads' totals, and the helpers' part of those.
    pub(super) threads: Load,
    pub(super) helpers: Load,
    /// The wall time in which the helpers' work could be this request's.
    pub(super) open_to_helpers: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub(super) cpu: f64,
    pub(super) kernel: f64,
    pub(super) runnable: f64,
}

impl Load {
    fn of(thread: &ThreadVitals, slice: &Range<i64>) -> Self {
        let cpu = thread.cpu.during(slice);
        Self { cpu, kernel: cpu - thread.user.during(slice), runnable: thread.runnable.during(slice) }
    }

    fn times(self, part: f64) -> Self {
        Self { cpu: self.cpu * part, kernel: self.kernel * part, runnable: self.runnable * part }
    }

    pub(super) fn wanted(&self) -> f64 {
        self.cpu + self.runnable
    }

    /// How much of the CPU time that the threads wanted they got, from 0 to 1.
    pub(super) fn share_granted(&self) -> f64 {
        if self.wanted() > 0.0 { self.cpu / self.wanted() } else { 1.0 }
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            cpu: self.cpu + other.cpu,
            kernel: self.kernel + other.kernel,
            runnable: self.runnable + other.runnable,
        };
    }
}

/// How many stints and waits are open on each thread.
#[derive(Default)]
struct Engaged {
    working: BTreeMap<ThreadId, i32>,
    /// The threads that it is known to be waiting behind.
    behind: BTreeMap<ThreadId, i32>,
}

/// A stint or a wait opens (1) or closes (-1) on a thread.
struct Edge {
    nanos: i64,
    thread: ThreadId,
    working: i32,
    behind: i32,
}

pub(super) struct Splitter<'s> {
    pub(super) case: &'s Case<'s>,
    pub(super) crew: &'s Crew<'s>,
    /// The typical request's [`Load::share_granted`]. A busy machine is no cause if it is always as busy.
    pub(super) usual_share: f64,
}

impl Splitter<'_> {
    /// `held_up` are more stretches in which it waited behind a thread.
    pub(super) fn split(&self, request: &Examined<'_>, held_up: &[Stint]) -> Split {
        let (window, anatomy) = (request.window(), request.anatomy);
        let kinds = [(&*anatomy.stints, 1, 0), (&anatomy.stolen, -1, 1), (&anatomy.queued, 0, 1), (held_up, 0, 1)];
        let edges = kinds.into_iter().flat_map(|(stints, working, behind)| {
            stints.iter().flat_map(move |&Stint { thread, ref nanos }| {
                [(nanos.start, 1), (nanos.end, -1)].map(|(nanos, sign)| Edge {
                    nanos,
                    thread,
                    working: sign * working,
                    behind: sign * behind,
                })
            })
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable_by_key(|edge| edge.nanos);

        let (helpers, unseen) = (self.crew.helpers(&window), self.crew.unseen(&window));
        let unseen = Load { cpu: unseen.cpu_ns, kernel: unseen.kernel_ns, runnable: 0.0 };
        let unseen = unseen.times(f64::from(self.crew.has_passing_helpers) / length(&window).max(1.0));
        let longest_ns = SHORTEST_SLICE_NS.max(window.end.saturating_sub(window.start) / MAX_EVEN_SLICES);
        let (mut split, mut open, mut edges, mut from) =
            (Split::default(), Engaged::default(), edges.iter().peekable(), window.start);
        while from < window.end {
            while let Some(edge) = edges.next_if(|edge| edge.nanos <= from) {
                open.apply(edge);
            }
            let to =
                edges.peek().map_or(i64::MAX, |edge| edge.nanos).min(from.saturating_add(longest_ns)).min(window.end);
            self.add_slice(&mut split, &(from..to), &open, &helpers, unseen);
            from = to;
        }
        Split { duration: length(&window), ..split }
    }

    /// `unseen` is the load, for each nanosecond, of helpers that were too short-lived to be sampled.
    fn add_slice(&self, split: &mut Split, slice: &Range<i64>, open: &Engaged, helpers: &[Member<'_>], unseen: Load) {
        let (workers, ahead) = (self.os_ids(&open.working), self.os_ids(&open.behind));
        // With no span of its own open, a pool's work is that of the request which has one.
        let is_pool_taken = || self.case.tied.iter().any(|tied| covers(tied, slice.start.midpoint(slice.end)));
        if open.working.is_empty() && open.behind.is_empty() && is_pool_taken() {
            return;
        }
        let load_of =
            |os_id| self.crew.vitals.threads.get(os_id).map(|thread| Load::of(thread, slice)).unwrap_or_default();
        let (mut own, mut others) = (Load::default(), unseen.times(length(slice)));
        for os_id in &workers {
            own += load_of(os_id);
        }
        for os_id in ahead.iter().filter(|os_id| !workers.contains(os_id)) {
            others += load_of(os_id);
        }
        for helper in helpers.iter().filter(|helper| !workers.contains(&helper.os_id) && !ahead.contains(&helper.os_id))
        {
            others += Load::of(helper.vitals, slice).times(helper.free_part(slice));
        }
        // The time that a hypervisor takes is in no thread's totals.
        let stolen_share = (self.crew.vitals.process(STEAL).during(slice) / length(slice)).min(0.9);
        for load in [&mut own, &mut others] {
            load.runnable += load.cpu * stolen_share / (1.0 - stolen_share);
        }

        let mut all = own;
        all += others;
        let (active, own_active) = (all.wanted().min(length(slice)), own.wanted().min(length(slice)));
        let computing_part = (all.share_granted() / self.usual_share).min(1.0);
        split.worked += own_active * computing_part;
        split.lost += active * (1.0 - computing_part);
        split.throttled += self.crew.vitals.process(THROTTLED).during(slice).min(active);
        split.threads += own;
        // While it is behind other work, that work's progress is its waiting. Time lost there is still lost to it.
        if open.behind.is_empty() {
            split.helped += (active - own_active) * computing_part;
            split.threads += others;
            split.helpers += others;
            split.open_to_helpers += length(slice) - own_active;
        }
    }

    fn os_ids(&self, threads: &BTreeMap<ThreadId, i32>) -> Vec<i64> {
        let threads = threads.iter().filter(|&(_, &count)| count > 0).map(|(&id, _)| self.case.model.table.thread(id));
        threads.filter(|thread| thread.is_host()).map(|thread| thread.os_id()).collect()
    }
}

impl Engaged {
    fn apply(&mut self, edge: &Edge) {
        for (counts, change) in [(&mut self.working, edge.working), (&mut self.behind, edge.behind)] {
            let count = counts.remove(&edge.thread).unwrap_or(0) + change;
            if count != 0 {
                counts.insert(edge.thread, count);
            }
        }
    }
}

fn covers(stretches: &[Range<i64>], nanos: i64) -> bool {
    stretches
        .get(stretches.partition_point(|stretch| stretch.end <= nanos))
        .is_some_and(|stretch| stretch.start <= nanos)
}
