//! Finds a step's stalls, and the spans that ended as they did.

use std::collections::BTreeMap;
use std::ops::Range;

use tracewright_model::internal::stretch::{self, Intervals, shared};
use tracewright_model::internal::{Duty, Kind, Model, PathId, Role, Span, SpanId, Step, is_clipped};

use crate::names::is_profilers_own;
use crate::slowest::anatomy::Stint;
use crate::slowest::examine::Examination;
use crate::slowest::typical::Contrast;

/// A stall is at least one part in so many of the excess.
const LEAST_STALL_PARTS: i64 = 50;
/// A holder lets go before its span ends, and the thread that it wakes may take its CPU for this long.
const MOST_LATENESS_NS: i64 = 20_000_000;

/// A span that was open during one stall, and ended as that stall did.
pub(in crate::slowest) struct Sighting<'a> {
    /// The spans from the outermost on its thread down to this one, and their path.
    pub(super) chain: Vec<Span<'a>>,
    pub(super) path: PathId,
    pub(super) overlap_ns: i64,
    /// The span of the step that it belongs to, if that is elsewhere, with that step's path.
    pub(super) request: Option<(SpanId, PathId)>,
    /// Whether it ran on a thread that ran the step's own spans too.
    pub(super) is_on_a_worker: bool,
    /// Reasons for doubt, weightiest first: it ended late, it looks like the step's own waiting, it is an activity,
    /// and it began during the stall.
    pub(super) doubts: [bool; 4],
    pub(super) end_ns: i64,
}

/// For each slow step, the spans that its stalls point to.
pub(in crate::slowest) fn look<'a>(
    slow: &[Contrast<'_>],
    examination: &mut Examination<'a>,
    model: &'a Model<'a>,
) -> Vec<Vec<Sighting<'a>>> {
    let stalls: Vec<_> = slow
        .iter()
        .enumerate()
        .flat_map(|(index, comparison)| comparison.stalls(examination).into_iter().map(move |stall| (index, stall)))
        .collect();
    let windows: Intervals<_> = stalls.iter().map(|(_, stall)| stall.clone()).zip(0..).collect();
    let shortest_ns = stalls.iter().map(|(_, stall)| stretch::nanos(stall) / 2).min().unwrap_or(i64::MAX);
    let mut found: Vec<_> = slow.iter().map(|_| Vec::new()).collect();
    for thread in model.table.threads.iter().filter(|thread| !stalls.is_empty() && thread.duty != Duty::Derived) {
        // By stall, and by the start of the outermost span.
        let mut sightings = BTreeMap::<(usize, i64), Sighting<'a>>::new();
        for span in model.table.spans_near(thread, &windows) {
            let nanos = span.nanos();
            if (stretch::nanos(&nanos) < shortest_ns && !span.is_stolen()) || is_profilers_own(span.name()) {
                continue;
            }
            for (stall, index) in windows.touching(&nanos) {
                let comparison = &slow[stalls[index].0];
                if model.process_of(comparison.step) != thread.process() {
                    continue;
                }
                let Some(sighting) = comparison.sight(span, &nanos, stall.clone(), examination, model) else {
                    continue;
                };
                let key = (index, sighting.chain[0].picos().start);
                // The innermost span is named.
                sightings.insert(key, sighting);
            }
        }
        for ((stall, _), sighting) in sightings {
            found[stalls[stall].0].push(sighting);
        }
    }
    found
}

impl Contrast<'_> {
    pub(super) fn excess_ns(&self) -> i64 {
        (self.excess_ps / 1000) as i64
    }

    fn stalls(&self, examination: &Examination<'_>) -> Vec<Range<i64>> {
        let mut moments = examination.anatomy(self.step).progress_ns.clone().unwrap_or_default();
        moments.retain(|moment| (self.step.start_ns..=self.step.end_ns()).contains(moment));
        moments.sort_unstable();
        let mut stalls: Vec<_> = moments.windows(2).map(|pair| pair[0]..pair[1]).collect();
        stalls.retain(|stall| self.excess_ns() > 0 && stretch::nanos(stall) > self.excess_ns() / LEAST_STALL_PARTS);
        stalls
    }

    fn sight<'a>(
        &self,
        span: Span<'a>,
        nanos: &Range<i64>,
        stall: Range<i64>,
        examination: &mut Examination<'a>,
        model: &'a Model<'a>,
    ) -> Option<Sighting<'a>> {
        let (anatomy, ownership, thread) = (examination.anatomy(self.step), model.ownership(span.id), span.thread.id);
        let is_on_thread = |stint: &Stint, stretch: &Range<i64>| {
            stint.thread == thread && stint.nanos.start <= stretch.start && stretch.end <= stint.nanos.end
        };
        let is_stolen = anatomy.stolen.iter().any(|stint| is_on_thread(stint, nanos));
        let is_own = || {
            let is_on_trail = anatomy.trail.links.contains_key(&span.id) || anatomy.trail.parts.contains_key(&span.id);
            let is_tied_to_it = ownership.is_tied && ownership.step.is_some_and(|step| step.id == self.step.id);
            is_tied_to_it || is_on_trail || anatomy.stints.iter().any(|stint| is_on_thread(stint, &stall))
        };
        // A request's parts say nothing that the request does not.
        let is_part = ownership.is_tied && !span.is_step() && span.role() == Role::Activity;
        let (stall_ns, overlap_ns) = (stretch::nanos(&stall), stretch::nanos(&shared(nanos, &stall)));
        // The step's usual work may follow the wait, with no span to mark where.
        let usual_ns = ((self.step.duration_ps - self.excess_ps) / 1000) as i64;
        let endings = stall.end - usual_ns.min(stall_ns / 4) - stall_ns / 8
            ..=stall.end.saturating_add(MOST_LATENESS_NS.min(stall_ns / 20));
        let is_open = is_clipped(&span.event());
        let is_idling = is_open
            && (span.kind() != Kind::Nested
                || stretch::nanos(nanos) / 4 > stall_ns
                || self.peers.iter().any(|peer| nanos.start <= peer.start_ns && peer.end_ns() <= stall.start));
        let fits = overlap_ns >= stall_ns / 2 && endings.contains(&nanos.end) && !is_part && !is_idling && !is_own();
        if !(fits || is_stolen && (span.is_stolen() || overlap_ns >= stall_ns / 2)) {
            return None;
        }

        let request = ownership.step.filter(|step| ownership.is_tied && step.id != self.step.id);
        let (name, is_late, began_during) = (span.name(), is_open || nanos.end > stall.end, nanos.start >= stall.start);
        let doubts = [is_late, anatomy.own_names.contains(name), span.kind() != Kind::Nested, began_during]
            .map(|doubt| doubt && !is_stolen);

        let mut chain = span.chain();
        chain.retain(|span| !is_profilers_own(span.name()));
        let is_in_chain = |step: &&Step| {
            model.span_of(step).thread.id == thread && chain.iter().any(|span| span.nanos().start == step.start_ns)
        };
        // If the step is waiting for a worker, another request in a span of the same name has only been waiting too.
        let is_fellow_waiter =
            is_late && !is_stolen && anatomy.own_names.contains(name) && request.as_ref().is_some_and(is_in_chain);
        if is_fellow_waiter && anatomy.has_work_elsewhere(model.span_of(self.step).thread.id, &stall) {
            return None;
        }
        // So has another request that awaited the same thing as the step, such as a backend or a semaphore.
        let awaits_the_same = |&part: &SpanId| {
            let part = model.table.span(part);
            part.name() == name && !part.is_step() && stretch::nanos(&shared(&part.nanos(), &stall)) >= stall_ns / 2
        };
        if span.kind() != Kind::Nested && anatomy.trail.parts.keys().any(awaits_the_same) {
            return None;
        }
        let request = request.filter(|step| !is_in_chain(step));
        let mut stints = self.peers.iter().chain([&self.step]).flat_map(|step| &examination.anatomy(step).stints);
        let is_on_a_worker = stints.any(|stint| stint.thread == thread);
        Some(Sighting {
            path: examination.paths.of_chain(&chain),
            request: request.map(|step| (step.span, examination.paths.under(None, model.span_of(step)))),
            is_on_a_worker,
            end_ns: nanos.end,
            chain,
            overlap_ns,
            doubts,
        })
    }
}
