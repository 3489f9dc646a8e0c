//! Sorts the process's threads by how they stand to one kind of request.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_model::internal::stretch::{length, overlap};
use tracewright_model::internal::{Curve, Step, ThreadId, ThreadVitals, Vitals};
use tracewright_record::internal::vitals::{CPU, KERNEL_CPU};

use super::{Case, Examined};
use crate::percentile::middle;

/// A helper uses at least this much of a CPU during typical requests.
const LEAST_HELP: f64 = 0.01;
/// The threads that last no longer than one request help if they together use this much of a CPU.
const LEAST_PASSING_HELP: f64 = 0.1;
/// Work is still seen this long before and after it happened, since samples are far apart.
pub(super) const BLUR_NS: i64 = 40_000_000;
/// A thread that keeps this much of its pace whenever no request is running has work of its own.
const PACE_OF_OWN_WORK: f64 = 0.6;

pub(super) struct Crew<'v> {
    pub(super) vitals: &'v Vitals,
    /// The threads that work during typical requests, outside any request's spans.
    helpers: Vec<Member<'v>>,
    /// The threads that are idle during typical requests.
    others: Vec<Member<'v>>,
    /// Whether typical requests are helped by threads that are started for them.
    pub(super) has_passing_helpers: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Member<'v> {
    pub(super) os_id: i64,
    pub(super) vitals: &'v ThreadVitals,
    /// The stretches in which it had a span open that is tied to some request, in order.
    tied: &'v [Range<i64>],
}

impl Member<'_> {
    /// The part of a stretch, from 0 to 1, in which it was tied to no request.
    pub(super) fn free_part(&self, stretch: &Range<i64>) -> f64 {
        let from = &self.tied[self.tied.partition_point(|tied| tied.end <= stretch.start)..];
        let overlapping = from.iter().take_while(|tied| tied.start < stretch.end);
        1.0 - overlapping.map(|tied| overlap(tied, stretch)).sum::<f64>() / length(stretch).max(1.0)
    }

    pub(super) fn free_cpu_ns(&self, stretch: &Range<i64>) -> f64 {
        let cpu_ns = self.vitals.cpu.during(stretch);
        if cpu_ns > 0.0 { cpu_ns * self.free_part(stretch) } else { 0.0 }
    }

    /// Whether it ran only around this window.
    fn is_passing(&self, window: &Range<i64>) -> bool {
        let ran = self.vitals.cpu.extent();
        window.start.saturating_sub(BLUR_NS) <= ran.start && ran.end <= window.end.saturating_add(BLUR_NS)
    }
}

impl<'v> Crew<'v> {
    pub(super) fn of(case: &Case<'v>, vitals: &'v Vitals) -> Self {
        let with_spans = case.model.table.threads.iter().filter(|thread| thread.is_host());
        let tied: HashMap<_, _> =
            with_spans.clone().map(|thread| (thread.os_id(), &*case.tied[thread.id.index()])).collect();
        // A worker that hands its work on to a pool uses little CPU time, and its spans show that it helps.
        let has_spans_beside_most = |thread: ThreadId| {
            2 * case.peers.iter().filter(|peer| peer.anatomy.concurrent_threads.contains(&thread)).count()
                > case.peers.len()
        };
        let unlinked_workers: HashSet<_> =
            with_spans.filter(|thread| has_spans_beside_most(thread.id)).map(|thread| thread.os_id()).collect();
        let member = |(&os_id, vitals)| Member { os_id, vitals, tied: tied.get(&os_id).copied().unwrap_or_default() };
        let (windows, pauses) =
            (case.nearest_peers().iter().map(Examined::window).collect::<Vec<_>>(), pauses(case, vitals));
        let typical_ns = windows.iter().map(length).sum::<f64>().max(1.0);

        let mut crew = Self { vitals, helpers: Vec::new(), others: Vec::new(), has_passing_helpers: false };
        let mut passing_ns = windows.iter().map(|window| crew.unseen(window).cpu_ns).sum::<f64>();
        for member in vitals.threads.iter().filter(|(_, thread)| !thread.is_profilers).map(member) {
            let cpu_ns = windows.iter().map(|window| member.free_cpu_ns(window)).sum::<f64>();
            let keeps_pace =
                |pause| member.vitals.cpu.during(pause) / length(pause) >= PACE_OF_OWN_WORK * cpu_ns / typical_ns;
            // Samples that have been thinned spread a request's work over the pauses beside it.
            let is_in_focus = |pause: &&Range<i64>| {
                length(&member.vitals.cpu.between_samples(pause)) <= length(pause) + 2.0 * BLUR_NS as f64
            };
            if windows.iter().any(|window| member.is_passing(window)) {
                passing_ns += cpu_ns;
                crew.others.push(member);
            } else if cpu_ns < LEAST_HELP * typical_ns && !unlinked_workers.contains(&member.os_id) {
                crew.others.push(member);
            } else if pauses.iter().filter(is_in_focus).count() < 2 || !pauses.iter().all(keeps_pace) {
                crew.helpers.push(member);
            }
        }
        crew.has_passing_helpers = passing_ns >= LEAST_PASSING_HELP * typical_ns;
        crew
    }

    /// The helpers of the request that has this window.
    pub(super) fn helpers(&self, window: &Range<i64>) -> Vec<Member<'v>> {
        let passing = self.others.iter().filter(|member| self.has_passing_helpers && member.is_passing(window));
        self.helpers.iter().chain(passing).copied().collect()
    }

    /// The CPU time of threads that do not usually help. They may be working for this request, or against it.
    pub(super) fn strangers_cpu_ns(&self, window: &Range<i64>) -> f64 {
        let strangers = self.others.iter().filter(|member| !(self.has_passing_helpers && member.is_passing(window)));
        let unseen_ns = if self.has_passing_helpers { 0.0 } else { self.unseen(window).cpu_ns };
        strangers.map(|member| member.free_cpu_ns(window)).sum::<f64>() + unseen_ns
    }

    /// What the process used beyond the threads that were sampled. That is the work of threads that soon exited.
    pub(super) fn unseen(&self, stretch: &Range<i64>) -> Unseen {
        let total = |figure: fn(&ThreadVitals) -> &Curve| {
            self.vitals.threads.values().map(|thread| figure(thread).during(stretch)).sum::<f64>()
        };
        let (cpu_ns, user_ns) = (total(|thread| &thread.cpu), total(|thread| &thread.user));
        let unseen_ns = (self.vitals.process(CPU).during(stretch) - cpu_ns).max(0.0);
        let kernel_ns = self.vitals.process(KERNEL_CPU).during(stretch) - (cpu_ns - user_ns);
        Unseen { cpu_ns: unseen_ns, kernel_ns: kernel_ns.clamp(0.0, unseen_ns) }
    }
}

pub(super) struct Unseen {
    pub(super) cpu_ns: f64,
    pub(super) kernel_ns: f64,
}

/// The stretches in which no step was running, less what the samples blur.
fn pauses(case: &Case<'_>, vitals: &Vitals) -> Vec<Range<i64>> {
    let extent = vitals.process(CPU).extent();
    // Before a snapshot's first step, there were steps that the ring has overwritten.
    let mut free_from = (case.model.space.overwritten_events() == 0).then_some(extent.start);
    let mut pauses = Vec::new();
    let steps = case.model.steps.all.iter().map(Step::nanos);
    for busy in steps.chain(std::iter::once(extent.end..extent.end)) {
        let pause = free_from.map(|from| from.saturating_add(BLUR_NS)..busy.start.saturating_sub(BLUR_NS));
        pauses.extend(pause.filter(|pause| length(pause) >= BLUR_NS as f64 / 2.0));
        free_from = free_from.max(Some(busy.end));
    }
    pauses
}

/// The median of a figure over the nearest peers, or 0 without any.
pub(super) fn typical<T>(peers: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    middle(peers.iter().map(figure).collect()).unwrap_or(0.0)
}
