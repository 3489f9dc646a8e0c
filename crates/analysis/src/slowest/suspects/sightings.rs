//! Finds a step's stalls, and the spans that ended as they did.

use std::collections::BTreeMap;
use std::ops::Range;

use tracewright_xplane::Event;

use crate::names::is_profilers_own;
use crate::path::ROOT;
use crate::slowest::anatomy::Stint;
use crate::slowest::examine::Examination;
use crate::slowest::typical::Comparison;
use crate::timeline::{Duty, Intervals, Kind, Nesting, Owners, Ownership, Role, Span, Step, Thread, is_clipped};

/// A stall is at least one part in so many of the excess.
const LEAST_STALL_PARTS: i64 = 50;
/// A holder lets go before its span ends, and the thread that it wakes may take its CPU for this long.
const MOST_LATENESS_NS: i64 = 20_000_000;

/// A span that was open during one stall, and ended as that stall did.
pub(in crate::slowest) struct Sighting<'a> {
    /// The spans from the outermost on its thread down to this one, and the number of that path.
    pub(super) chain: Vec<Event<'a>>,
    pub(super) path: u32,
    pub(super) stall: Stint,
    pub(super) overlap_ns: i64,
    /// The anchor of the step that it belongs to, if that is elsewhere, with the number of that step's path.
    pub(super) request: Option<(u32, u32)>,
    pub(super) weight: Weight,
    /// Reasons for doubt, weightiest first: it ended late, it looks like the step's own waiting, it is an activity,
    /// and it began during the stall.
    pub(super) doubts: [bool; 4],
    pub(super) end_ns: i64,
}

/// How much a sighting says about the cause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Weight {
    /// Typical steps have such a span beside them too, so it may be work that the step asked for without a link.
    MayBeOwnWork,
    /// It began or ended so late that it may itself have been waiting, for the step or for the same thing.
    MayHaveWaitedToo,
    Decisive,
}

/// For each slow step, the spans that its stalls point to.
pub(in crate::slowest) fn look<'a>(
    slow: &[Comparison<'_>],
    examination: &mut Examination<'a>,
    owners: &Owners<'a>,
) -> Vec<Vec<Sighting<'a>>> {
    let stalls: Vec<_> = slow
        .iter()
        .enumerate()
        .flat_map(|(index, comparison)| comparison.stalls(examination).into_iter().map(move |stall| (index, stall)))
        .collect();
    let windows =
        Intervals::new(stalls.iter().zip(0..).map(|((_, stall), index)| (stall.start, stall.end, index)).collect());
    let shortest_ns = stalls.iter().map(|(_, stall)| nanos_in(stall) / 2).min().unwrap_or(i64::MAX);
    let mut found: Vec<_> = slow.iter().map(|_| Vec::new()).collect();
    for thread in owners.survey.threads.iter().filter(|thread| !stalls.is_empty() && thread.duty != Duty::Derived) {
        let (mut owner_of, mut nesting, mut chain) = (owners.finder(thread), Nesting::<usize>::new(), Vec::new());
        // By stall, and by the start of the outermost span.
        let mut sightings = BTreeMap::<(u32, i64), Sighting<'a>>::new();
        thread.walk(|span| {
            let (ownership, nanos) = (owner_of(span), thread.nanos(span.start)..thread.nanos(span.end));
            let depth = nesting.parent_of(span).map_or(0, |depth| *depth + 1);
            if (nanos_in(&nanos) < shortest_ns && !ownership.is_stolen) || is_profilers_own(span.event.name()) {
                return;
            }
            chain.truncate(depth);
            chain.push((span.event, ownership.is_stolen));
            nesting.enter(span, depth);
            for (from, to, index) in windows.reaching(nanos.end, nanos.start) {
                let (comparison, stall) = (&slow[stalls[index as usize].0], from..to);
                let seen = Seen { span, nanos: &nanos, thread, ownership: &ownership, chain: &chain };
                let Some(mut sighting) = comparison.sight(&seen, stall, examination, owners) else { continue };
                let key = (index, sighting.chain[0].offset_ps());
                // The innermost span is named, and the outermost says whose work it was.
                sighting.weight = sightings.get(&key).map_or(sighting.weight, |outer| outer.weight);
                sightings.insert(key, sighting);
            }
        });
        sightings.into_iter().for_each(|((stall, _), sighting)| found[stalls[stall as usize].0].push(sighting));
    }
    found
}

struct Seen<'s, 'a> {
    span: &'s Span<'a>,
    nanos: &'s Range<i64>,
    thread: &'s Thread<'a>,
    ownership: &'s Ownership<'s>,
    /// The spans around it and itself, each with whether it is stolen.
    chain: &'s [(Event<'a>, bool)],
}

impl Comparison<'_> {
    pub(super) fn excess_ns(&self) -> i64 {
        (self.excess_ps / 1000) as i64
    }

    fn stalls(&self, examination: &Examination<'_>) -> Vec<Range<i64>> {
        let mut moments = examination.anatomies[&self.step.anchor].progress_ns.clone().unwrap_or_default();
        moments.retain(|moment| (self.step.start_ns..=self.step.end_ns()).contains(moment));
        moments.sort_unstable();
        let mut stalls: Vec<_> = moments.windows(2).map(|pair| pair[0]..pair[1]).collect();
        stalls.retain(|stall| self.excess_ns() > 0 && nanos_in(stall) > self.excess_ns() / LEAST_STALL_PARTS);
        stalls
    }

    fn sight<'a>(
        &self,
        seen: &Seen<'_, 'a>,
        stall: Range<i64>,
        examination: &mut Examination<'a>,
        owners: &Owners<'a>,
    ) -> Option<Sighting<'a>> {
        let Seen { span, nanos, thread, ownership, chain } = *seen;
        let (anatomy, trail) = (&examination.anatomies[&self.step.anchor], &examination.trails[&self.step.anchor]);
        let is_on_thread = |stint: &Stint, stretch: &Range<i64>| {
            stint.thread == thread.index && stint.nanos.start <= stretch.start && stretch.end <= stint.nanos.end
        };
        let is_stolen = anatomy.stolen.iter().any(|stint| is_on_thread(stint, nanos));
        let is_own = anatomy.stints.iter().any(|stint| is_on_thread(stint, &stall))
            || ownership.anchor.is_some_and(|anchor| {
                anchor == self.step.anchor || trail.links.contains_key(&anchor) || trail.parts.contains_key(&anchor)
            });
        // A request's parts say nothing that the request does not.
        let is_part = ownership.is_tied
            && !ownership.is_step
            && ownership.anchor.is_some_and(|anchor| owners.survey.anchors[anchor].role == Role::Activity);

        let (stall_ns, overlap_ns) =
            (nanos_in(&stall), nanos_in(&(nanos.start.max(stall.start)..nanos.end.min(stall.end))));
        // The step's usual work may follow the wait, with no span to mark where.
        let usual_ns = ((self.step.duration_ps - self.excess_ps) / 1000) as i64;
        let endings = stall.end - usual_ns.min(stall_ns / 4) - stall_ns / 8
            ..=stall.end.saturating_add(MOST_LATENESS_NS.min(stall_ns / 20));
        let is_open = is_clipped(&span.event);
        let is_idling = is_open && (span.kind != Kind::Nested || nanos_in(nanos) / 4 > stall_ns);
        let fits = overlap_ns >= stall_ns / 2 && endings.contains(&nanos.end) && !is_own && !is_part && !is_idling;
        if !(fits || is_stolen && (ownership.is_stolen || overlap_ns >= stall_ns / 2)) {
            return None;
        }

        let request = ownership.step.filter(|step| ownership.is_tied && step.anchor != self.step.anchor);
        let (name, is_late, began_during) =
            (span.event.name(), is_open || nanos.end > stall.end, nanos.start >= stall.start);
        let has_it = |peer: &&&Step| examination.anatomies[&peer.anchor].concurrent_names.contains(name);
        let may_be_asked_for =
            request.is_none() && began_during && 2 * self.peers.iter().filter(has_it).count() >= self.peers.len();
        let outlasts_it =
            !is_open && !began_during && request.is_some_and(|step| step.duration_ps > self.step.duration_ps);
        let weight = match (may_be_asked_for, is_late || (began_during && request.is_some())) {
            _ if is_stolen || outlasts_it => Weight::Decisive,
            (true, _) => Weight::MayBeOwnWork,
            (false, true) => Weight::MayHaveWaitedToo,
            (false, false) => Weight::Decisive,
        };
        let doubts = [is_late, anatomy.own_names.contains(name), span.kind != Kind::Nested, began_during]
            .map(|doubt| doubt && !is_stolen);

        let own_from = chain.iter().rposition(|&(_, is_stolen)| is_stolen).unwrap_or(0);
        let chain: Vec<_> = chain[own_from..].iter().map(|&(event, _)| event).collect();
        let (anchors, paths) = (&owners.survey.anchors, &mut examination.paths);
        let is_in_chain = |step: &&Step| {
            anchors[step.anchor].thread as usize == thread.index
                && chain.iter().any(|event| thread.nanos(event.offset_ps()) == step.start_ns)
        };
        // If the step is waiting for a worker, another request in a span of the same name has only been waiting too.
        let is_fellow_waiter =
            is_late && !is_stolen && anatomy.own_names.contains(name) && request.as_ref().is_some_and(is_in_chain);
        if is_fellow_waiter && anatomy.has_work_elsewhere(anchors[self.step.anchor].thread as usize, &stall) {
            return None;
        }
        Some(Sighting {
            path: chain.iter().fold(ROOT, |path, event| paths.child(path, event.name(), 0)),
            request: request
                .filter(|step| !is_in_chain(step))
                .map(|step| (step.anchor, paths.child(ROOT, anchors[step.anchor].event.name(), 0))),
            stall: Stint { thread: thread.index, nanos: if is_stolen { nanos.clone() } else { stall } },
            weight,
            end_ns: nanos.end,
            chain,
            overlap_ns,
            doubts,
        })
    }
}

pub(super) fn nanos_in(stretch: &Range<i64>) -> i64 {
    stretch.end.saturating_sub(stretch.start).max(0)
}
