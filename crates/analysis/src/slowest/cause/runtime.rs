//! When an async runtime had no worker free to poll a request, and what held its workers.
//!
//! A runtime *attends* to its tasks while a worker sleeps in its event loop, or is parked if it has none. Otherwise no
//! socket or timer can wake a task, even if other workers are idle. A request that is polled just as such a stretch
//! ends has waited for it.

use std::collections::BTreeSet;
use std::ops::Range;

use tracewright_model::internal::stretch::{length, nanos, overlap};
use tracewright_model::internal::{Role, Sighting, Span};
use tracewright_record::internal::WaitKind;
use tracewright_record::internal::vitals::CPU;

use super::{Case, Examined, MOST, covered};
use crate::waits::{blocked_on, computing_in, thread_name};

const SHORTEST_SLICE_NS: i64 = 1_000_000;
const MAX_SLICES: i64 = 128;
/// The samples may put the end of a stretch without a worker this much too early.
const EARLY_END_NS: f64 = 12e6;
/// Workers that are awake for less of the typical request only pass it on.
const LEAST_LOAD: f64 = 0.1;

pub(super) struct Runtime<'r> {
    case: &'r Case<'r>,
    workers: Vec<Worker<'r>>,
    /// The waits that are its event loop.
    event_loops: BTreeSet<usize>,
    /// Whether the requests are activities, whose own polls cannot be told from other tasks'.
    lacks_polls: bool,
    /// The workers' time awake during typical requests, over the time of those.
    usual_load: f64,
}

struct Worker<'r> {
    os_id: i64,
    /// Its long spans around the slow request, outermost first.
    long_spans: Vec<Span<'r>>,
    /// A task that computes for ever and yields often keeps a worker busy, and holds nothing up.
    is_always_busy: bool,
    /// Whether it was seen waiting for another thread, between the first request's start and the slow one's.
    has_parked: bool,
}

impl<'r> Runtime<'r> {
    /// It has no workers unless the requests are tasks.
    pub(super) fn of(case: &'r Case<'r>) -> Self {
        let (table, vitals) = (&case.model.table, case.vitals);
        let requests = || case.peers.iter().chain([&case.slow]);
        let polls = requests().flat_map(|request| request.anatomy.trail.parts.keys()).map(|&part| table.span(part));
        let mut pollers: BTreeSet<_> =
            polls.filter(|part| part.role() == Role::Poll).map(|poll| poll.thread.os_id()).collect();
        let lacks_polls = pollers.is_empty();
        if lacks_polls {
            pollers.extend(requests().filter_map(|request| request.step.began_on));
        }
        pollers.retain(|os_id| vitals.threads.get(os_id).is_none_or(|thread| !thread.is_elsewhere));
        let waits_of = |os_id: &i64| {
            vitals.threads.get(os_id).into_iter().flat_map(|thread| &thread.sightings).map(|seen| seen.wait)
        };
        let is_event_loop = |&wait: &usize| vitals.waits[wait].kind == WaitKind::Events;
        let mut event_loops: BTreeSet<_> = pollers.iter().flat_map(waits_of).filter(is_event_loop).collect();
        // The worker that has the event loop may have polled none of these requests. It is named like those that have.
        if event_loops.is_empty() && !lacks_polls {
            let names: BTreeSet<_> =
                pollers.iter().filter_map(|os_id| Some(&vitals.threads.get(os_id)?.name)).collect();
            let namesakes = vitals.own_threads().filter(|(_, thread)| names.contains(&thread.name));
            event_loops.extend(namesakes.flat_map(|(os_id, _)| waits_of(os_id)).filter(is_event_loop));
        }
        if lacks_polls && event_loops.is_empty() {
            pollers.retain(|&os_id| thread_name(os_id, case.model).starts_with("tokio"));
        }
        pollers.extend(
            vitals
                .own_threads()
                .map(|(os_id, _)| os_id)
                .filter(|os_id| waits_of(os_id).any(|wait| event_loops.contains(&wait))),
        );
        let (slow, first) = (case.slow.window(), case.model.steps.all.iter().map(|step| step.start_ns).min());
        let serving = first.unwrap_or(slow.start)..slow.start;
        let is_parked =
            |seen: &Sighting| vitals.waits[seen.wait].kind == WaitKind::Signal && serving.contains(&seen.nanos.start);
        let worker = |os_id: i64| {
            let (mut awake_ns, mut free_ns) = (0.0, 0.0);
            for window in case.nearest_peers().iter().map(Examined::window) {
                let tied_ns = covered(case.tied_on(os_id), &window);
                (awake_ns, free_ns) =
                    (awake_ns + case.load(os_id, &window).wanted() - tied_ns, free_ns + length(&window) - tied_ns);
            }
            Worker {
                os_id,
                long_spans: case.long_spans(os_id),
                has_parked: vitals
                    .threads
                    .get(&os_id)
                    .is_some_and(|thread| thread.seen_during(&serving).any(is_parked)),
                is_always_busy: !lacks_polls && awake_ns > (1.0 + MOST) / 2.0 * free_ns && free_ns > EARLY_END_NS,
            }
        };
        let windows = || case.nearest_peers().iter().map(Examined::window);
        let awake_ns = pollers
            .iter()
            .flat_map(|&os_id| windows().map(move |window| case.load(os_id, &window).wanted()))
            .sum::<f64>();
        let usual_load = awake_ns / windows().map(|window| length(&window)).sum::<f64>().max(1.0);
        Self { case, workers: pollers.into_iter().map(worker).collect(), event_loops, lacks_polls, usual_load }
    }

    pub(super) fn workers(&self) -> impl Iterator<Item = i64> {
        self.workers.iter().map(|worker| worker.os_id)
    }

    /// Whether a thread is a worker whose part in each request shows as polls.
    pub(super) fn has_polled(&self, os_id: i64) -> bool {
        !self.lacks_polls && self.workers().any(|worker| worker == os_id)
    }

    /// Whether the requests have no polls, and do much of their work on the workers. Those are then their pool.
    pub(super) fn does_requests_work(&self) -> bool {
        self.lacks_polls && (self.usual_load >= LEAST_LOAD || self.has_usual_spans())
    }

    /// The end of a gap between a request's polls for which no worker attended. It may be empty.
    pub(super) fn unattended(&self, gap: &Range<i64>) -> Range<i64> {
        let (mut from, mut end, mut best, mut lead) = (gap.end, gap.end, (0.0, gap.end), 0.0);
        let step = SHORTEST_SLICE_NS.max(nanos(gap) / MAX_SLICES);
        // Without polls, the request's usual work may follow the stretch with nothing to mark where.
        let usual_ns =
            if self.lacks_polls { nanos(&self.case.slow.window()) - self.case.excess_ns() as i64 } else { 0 };
        // Where samples are far apart, a wait is taken to end halfway between two of them.
        let last_periods =
            self.case.vitals.process(CPU).periods(&(gap.end.saturating_sub(EARLY_END_NS as i64)..gap.end));
        let blur_ns = last_periods.map(|period| MOST * length(&period)).fold(EARLY_END_NS, f64::max);
        // `lead` is how much more of the time from here to the end was unattended than was attended.
        while !self.workers.is_empty() && from > gap.start && lead > best.0 - blur_ns {
            let slice = from.saturating_sub(step).max(gap.start)..from;
            lead += (1.0 - 2.0 * self.attended_part(&slice, gap)) * length(&slice);
            from = slice.start;
            if lead > best.0 {
                best = (lead, from);
            } else if lead <= 0.0 && nanos(&(from..gap.end)) <= usual_ns {
                (end, best, lead) = (from, (0.0, from), 0.0);
            }
        }
        let stretch = best.1..end;
        if best.0 >= length(&stretch) / 2.0 && !self.is_own_work(&stretch) { stretch } else { end..end }
    }

    fn attended_part(&self, slice: &Range<i64>, gap: &Range<i64>) -> f64 {
        let (case, moment) = (self.case, slice.start.midpoint(slice.end));
        let of_worker = |worker: &Worker<'_>| {
            let in_long_span = worker.long_spans.iter().map(|span| overlap(&span.nanos(), slice)).fold(0.0, f64::max);
            let awake = if worker.is_always_busy { 0.0 } else { case.load(worker.os_id, slice).wanted() };
            let taken = in_long_span.max(awake).max(covered(case.tied_on(worker.os_id), slice)) / length(slice);
            let is_attending =
                case.wait_at(worker.os_id, moment, gap).is_none_or(|seen| match case.vitals.waits[seen.wait].kind {
                    WaitKind::Events | WaitKind::Unknown => true,
                    // The simplest executors sleep between their polls, and are never seen idle in any other way.
                    WaitKind::Timer if self.event_loops.is_empty() => !worker.has_parked,
                    // A worker that yields now and then looks at the event loop each time.
                    kind => {
                        kind == WaitKind::Signal
                            && (self.event_loops.is_empty() || self.workers.iter().any(|other| other.is_always_busy))
                    }
                });
            if is_attending { 1.0 - taken.min(1.0) } else { 0.0 }
        };
        self.workers.iter().map(of_worker).fold(0.0, f64::max)
    }

    /// Where requests have no polls, what holds a worker is taken for a request's work, unless the spans say otherwise.
    fn is_own_work(&self, stretch: &Range<i64>) -> bool {
        let peers = self.case.peers;
        let is_usual = |span: Span<'_>| {
            2 * peers.iter().filter(|peer| peer.anatomy.concurrent_names.contains(&span.name_id())).count()
                > peers.len()
        };
        self.does_requests_work()
            && self.holder(stretch).map_or(!self.has_usual_spans(), |span| is_usual(span.chain()[0]))
    }

    /// Whether typical requests have spans on the workers, so that work without one is not theirs.
    fn has_usual_spans(&self) -> bool {
        let lines: Vec<_> = self.workers().filter_map(|os_id| self.case.lines.get(&os_id)).collect();
        let has_any = |peer: &&Examined<'_>| lines.iter().any(|line| peer.anatomy.concurrent_threads.contains(line));
        2 * self.case.peers.iter().filter(has_any).count() > self.case.peers.len()
    }

    /// Whether work on the workers may be the slow request's or any other task's.
    pub(super) fn is_opaque(&self) -> bool {
        self.does_requests_work() && !self.has_usual_spans()
    }

    /// The innermost span that held a worker for most of a stretch. Of several, the one that let go first freed it.
    pub(super) fn holder(&self, stretch: &Range<i64>) -> Option<Span<'r>> {
        let innermost = |worker: &Worker<'r>| {
            worker.long_spans.iter().copied().rfind(|span| overlap(&span.nanos(), stretch) >= length(stretch) / 2.0)
        };
        self.workers.iter().filter_map(innermost).min_by_key(|span| span.nanos().end)
    }

    /// What held the workers, such as "refresh held tokio-runtime-worker, blocked on a timer".
    pub(super) fn words(&self, stretch: &Range<i64>) -> String {
        let (case, holder) = (self.case, self.holder(stretch));
        let in_requests = |os_id: i64| covered(case.tied_on(os_id), stretch) >= length(stretch) / 2.0;
        if holder.is_none() && self.workers().any(in_requests) {
            return "other requests' polls held the workers".into();
        }
        let asleep = |os_id: i64| {
            let is_asleep = case.load(os_id, stretch).wanted() < length(stretch) / 2.0;
            let seen = case.wait_at(os_id, stretch.start.midpoint(stretch.end), stretch).filter(|_| is_asleep)?;
            Some(&case.vitals.waits[seen.wait])
        };
        let is_parked = |&os_id: &i64| asleep(os_id).is_some_and(|wait| super::is_hand_off(wait.kind));
        let Some(os_id) = holder.map(|span| span.thread.os_id()).or(self.workers().min_by_key(is_parked)) else {
            return String::new();
        };
        let doing = match (asleep(os_id), computing_in(os_id, stretch, case.model)) {
            (Some(wait), _) => format!(", {}", blocked_on(os_id, wait, stretch, case.model)),
            (None, Some(function)) => format!(", computing in {function}"),
            (None, None) if case.load(os_id, stretch).wanted() >= length(stretch) / 2.0 => ", computing".into(),
            (None, None) => String::new(),
        };
        let names = holder.map(|span| span.chain().iter().map(|span| span.name()).collect::<Vec<_>>().join(" > "));
        format!(
            "{} held {}{doing}",
            names.as_deref().unwrap_or("a task without a span"),
            thread_name(os_id, case.model)
        )
    }
}
