//! Infers which span a thread without spans, such as a pool's, was working for. Such a thread is a *helper*.
//!
//! The candidates are the innermost spans that other threads had open. One is ruled out if:
//!
//! - its thread never slept around then, and runs other functions than the helper does;
//! - among several, helpers were idle whenever a span of its path was open alone; or
//! - among several, it is outside any step and lasts all through the only step, and helpers never worked for it alone.
//!
//! A task that awaits has no span open on any thread, and the work may be its own. So while an activity is open, a span
//! outside any step is also ruled out if helpers were idle whenever it had no such rival, or if it outlasts all the
//! open activities on both sides and helpers never worked for it without them.
//!
//! The sample goes to the candidate that is left, if that is exactly one. A helper that does the same work at the same
//! pace while no span is open has work of its own, and its samples go to nobody.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::hash::Hash;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_record::internal::Stacks;

use super::{Charge, Moment, StepAround, open_spans};
use crate::ids::PathId;
use crate::paths::SpanPaths;
use crate::table::{Kind, SpanTable};

/// So many evenly spaced moments measure for how long a span was open alone, or none was.
const PROBES: i64 = 4000;
/// A stretch of time is evidence only if this many samples would be expected in it.
const LEAST_EXPECTED: f64 = 20.0;
/// A span must have been open alone for this part of its time, to show that helpers do not work for it.
const LEAST_PART_ALONE: f64 = 0.05;
/// Helpers are idle below this part of their usual pace, and one has work of its own above the second.
const IDLE_PACE: f64 = 0.1;
const OWN_PACE: f64 = 0.75;
/// Two threads work together if this much of their time is in the same functions.
const LEAST_SHARED_WORK: f64 = 0.25;
/// With more candidates, none is chosen.
const MAX_CANDIDATES: usize = 256;

/// A helper's sample, or else a probe.
struct Query {
    nanos: i64,
    moment: Option<Moment>,
    /// From the first start to the last end of the activities that are open then.
    activities: Option<Range<i64>>,
}

/// A span that is the innermost on its thread during some queries.
struct Candidate {
    /// The indices of those queries.
    covered: Range<usize>,
    charge: Charge,
    /// The system's id of its thread.
    os_id: u32,
    nanos: Range<i64>,
    /// The innermost step around it on its thread, which may be itself.
    step: Option<Range<i64>>,
}

/// Fills in the charges that can be inferred. `moments` are in order of time.
pub(super) fn infer(
    moments: &[Moment],
    stacks: Option<&Stacks>,
    table: &SpanTable<'_>,
    paths: &SpanPaths,
    step_around: StepAround<'_>,
    charges: &mut [Option<Charge>],
) {
    let mut queries = queries(moments, charges);
    if queries.iter().all(|query| query.moment.is_none()) {
        return;
    }
    note_activities(&mut queries, table);
    let (times, mut spans) = (queries.iter().map(|query| query.nanos).collect(), Vec::new());
    for thread in table.threads.iter().filter(|thread| thread.is_host()) {
        open_spans::visit(table, thread, &times, |covered, span| {
            let (charge, os_id) = (Charge::to(span, paths), thread.os_id() as u32);
            spans.push(Candidate { covered, charge, os_id, nanos: span.nanos(), step: step_around(span.id) });
        });
    }
    spans.sort_by_key(|span| span.covered.start);

    let evidence = Evidence::gather(&queries, &spans);
    let (independent, mut work) = (evidence.independent_helpers(), ThreadWork::of(stacks));
    sweep(&queries, &spans, |query, open, has_steps| {
        if let Some(moment) = query.moment
            && !independent.contains(&moment.thread)
            && open.len() <= MAX_CANDIDATES
        {
            let candidates = open.iter().copied().filter(|span| !work.is_on_other_work(span.os_id, moment));
            let chosen = evidence.choose(candidates, has_steps).filter(|span| !evidence.yields_to_tasks(span, query));
            charges[moment.index] = chosen.map(|span| Charge { is_inferred: true, ..span.charge });
        }
    });
}

/// In order of time. A thread that has most of its samples in spans of its own is no helper.
fn queries(moments: &[Moment], charges: &[Option<Charge>]) -> Vec<Query> {
    let mut lead_of_unassigned = HashMap::<u32, i64>::default();
    for moment in moments {
        *lead_of_unassigned.entry(moment.thread).or_default() += if charges[moment.index].is_none() { 1 } else { -1 };
    }
    let of_helpers =
        moments.iter().filter(|moment| charges[moment.index].is_none() && lead_of_unassigned[&moment.thread] > 0);
    let [first, last] = [moments.first(), moments.last()].map(|moment| moment.map_or(0, |moment| moment.nanos));
    let probes = (0..PROBES).map(|index| (first + (last - first) / PROBES * index, None));
    let all = of_helpers.map(|&moment| (moment.nanos, Some(moment))).chain(probes);
    let mut queries: Vec<_> = all.map(|(nanos, moment)| Query { nanos, moment, activities: None }).collect();
    queries.sort_by_key(|query| query.nanos);
    queries
}

fn note_activities(queries: &mut [Query], table: &SpanTable<'_>) {
    let threads = table.threads.iter().filter(|thread| thread.holds_activities());
    let activities = threads.flat_map(|thread| table.spans_of(thread)).filter(|span| span.kind() == Kind::Activity);
    let mut activities: Vec<_> = activities.map(|span| span.nanos()).collect();
    activities.sort_unstable_by_key(|nanos| nanos.start);
    // The first that has not ended, the first that has not begun, and the last end among those that have begun.
    let (mut oldest, mut next, mut last_end) = (0, 0, i64::MIN);
    for query in queries {
        while let Some(begun) = activities.get(next).filter(|nanos| nanos.start <= query.nanos) {
            (next, last_end) = (next + 1, last_end.max(begun.end));
        }
        oldest += activities[oldest..next].iter().take_while(|nanos| nanos.end <= query.nanos).count();
        query.activities = activities[oldest..next].first().map(|nanos| nanos.start..last_end);
    }
}

/// Calls `each` for every query, with the spans that were open then in no order, and whether any of them is in a step.
fn sweep<'s>(queries: &[Query], spans: &'s [Candidate], mut each: impl FnMut(&Query, &[&'s Candidate], bool)) {
    // `open` and `numbers` have each open span and its index at the same place, and `places` says where by that index.
    let (mut open, mut numbers, mut places) = (Vec::<&Candidate>::new(), Vec::new(), vec![0; spans.len()]);
    let (mut later, mut ends) = (spans.iter().enumerate().peekable(), BinaryHeap::<Reverse<(usize, usize)>>::new());
    let mut in_steps = 0;
    for (index, query) in queries.iter().enumerate() {
        while let Some(&Reverse((end, number))) = ends.peek()
            && end <= index
        {
            ends.pop();
            let place = places[number];
            in_steps -= usize::from(open.swap_remove(place).step.is_some());
            numbers.swap_remove(place);
            if let Some(&moved) = numbers.get(place) {
                places[moved] = place;
            }
        }
        while let Some((number, span)) = later.next_if(|(_, span)| span.covered.start <= index) {
            places[number] = open.len();
            in_steps += usize::from(span.step.is_some());
            open.push(span);
            numbers.push(number);
            ends.push(Reverse((span.covered.end, number)));
        }
        each(query, &open, in_steps > 0);
    }
}

/// Probes stand for time, and samples for the helpers' work in that time.
#[derive(Clone, Copy, Default)]
struct Counts {
    probes: f64,
    samples: f64,
}

impl Counts {
    fn add(&mut self, moment: Option<Moment>) {
        *(if moment.is_some() { &mut self.samples } else { &mut self.probes }) += 1.0;
    }
}

#[derive(Default)]
struct Evidence {
    /// While any span was open.
    in_spans: Counts,
    /// By path: while such a span was the only candidate, and the probes in which it was one at all.
    alone: HashMap<PathId, Counts>,
    open_probes: HashMap<PathId, f64>,
    /// By path: while such a span was the only candidate, and no activity was open either.
    without_tasks: HashMap<PathId, Counts>,
    /// The stretches in which no span was open, and their probes.
    pauses: usize,
    paused_probes: f64,
    /// By helper and stack, its samples while a span was open and while none was.
    by_stack: HashMap<(u32, Option<u32>), [f64; 2]>,
}

impl Evidence {
    fn gather(queries: &[Query], spans: &[Candidate]) -> Self {
        let (mut this, mut was_paused) = (Self::default(), false);
        sweep(queries, spans, |&Query { moment, ref activities, .. }, open, _| {
            if let [only] = open {
                this.alone.entry(only.charge.path).or_default().add(moment);
                if activities.is_none() {
                    this.without_tasks.entry(only.charge.path).or_default().add(moment);
                }
            }
            if !open.is_empty() {
                this.in_spans.add(moment);
            }
            if let Some(moment) = moment {
                this.by_stack.entry((moment.thread, moment.stack)).or_default()[usize::from(open.is_empty())] += 1.0;
                return;
            }
            for span in open {
                *this.open_probes.entry(span.charge.path).or_default() += 1.0;
            }
            this.paused_probes += f64::from(u8::from(open.is_empty()));
            this.pauses += usize::from(open.is_empty() && !was_paused);
            was_paused = open.is_empty();
        });
        this
    }

    /// One pause shows nothing, since it may be a warm-up.
    fn independent_helpers(&self) -> HashSet<u32> {
        if self.pauses <= 1 {
            return HashSet::default();
        }
        let mut expected_and_found = HashMap::<u32, (f64, f64)>::default();
        for (&(thread, _), &[in_spans, paused]) in &self.by_stack {
            let expected = in_spans * self.paused_probes / self.in_spans.probes.max(1.0);
            let sums = expected_and_found.entry(thread).or_default();
            *sums = (sums.0 + expected, sums.1 + paused.min(expected));
        }
        let keeps_pace = |&(expected, found): &(f64, f64)| expected >= LEAST_EXPECTED && found >= OWN_PACE * expected;
        expected_and_found.into_iter().filter(|(_, sums)| keeps_pace(sums)).map(|(thread, _)| thread).collect()
    }

    /// What was seen of the span's path in one of the tables, and the samples that the usual pace would have given.
    fn seen(&self, table: &HashMap<PathId, Counts>, span: &Candidate) -> (Counts, f64) {
        let seen = table.get(&span.charge.path).copied().unwrap_or_default();
        (seen, seen.probes * self.in_spans.samples / self.in_spans.probes.max(1.0))
    }

    fn leaves_helpers_idle(&self, table: &HashMap<PathId, Counts>, span: &Candidate) -> bool {
        let ((seen, expected), open) = (self.seen(table, span), self.open_probes.get(&span.charge.path));
        let is_evidence = expected >= LEAST_EXPECTED && open.is_some_and(|open| seen.probes >= LEAST_PART_ALONE * open);
        is_evidence && seen.samples <= IDLE_PACE * expected
    }

    /// Whether a span lasts all through another's time, and has had no help by itself.
    fn merely_surrounds(&self, table: &HashMap<PathId, Counts>, span: &Candidate, inner: &Range<i64>) -> bool {
        let (seen, expected) = self.seen(table, span);
        let has_been_helped = seen.samples > IDLE_PACE * expected.max(LEAST_EXPECTED);
        !has_been_helped && span.nanos.start <= inner.start && inner.end <= span.nanos.end
    }

    fn yields_to_tasks(&self, span: &Candidate, query: &Query) -> bool {
        let (None, Some(activities)) = (&span.step, &query.activities) else { return false };
        self.leaves_helpers_idle(&self.without_tasks, span)
            || self.merely_surrounds(&self.without_tasks, span, activities)
    }

    fn choose<'s>(&self, open: impl Iterator<Item = &'s Candidate>, has_steps: bool) -> Option<&'s Candidate> {
        let (mut candidates, mut lasting) = (Vec::new(), 0);
        for span in open {
            // No rule takes out such a span, so two of them settle it without a look at the hundreds of others.
            lasting += usize::from((span.step.is_some() || !has_steps) && !self.leaves_helpers_idle(&self.alone, span));
            if lasting > 1 {
                return None;
            }
            candidates.push(span);
        }
        if candidates.len() > 1 {
            candidates.retain(|span| !self.leaves_helpers_idle(&self.alone, span));
        }
        if let Some(step) = candidates.iter().find_map(|span| span.step.clone()) {
            candidates.retain(|span| span.step.is_some() || !self.merely_surrounds(&self.alone, span, &step));
        }
        if let [only] = *candidates { Some(only) } else { None }
    }
}

/// What the stack samples say of each thread, by the system's id.
#[derive(Default)]
struct ThreadWork {
    /// The times of the thread's samples that are still to come, each with whether it had slept since the one before.
    samples: HashMap<u32, VecDeque<(i64, bool)>>,
    /// The thread's samples by innermost function.
    functions: HashMap<u32, HashMap<u32, f64>>,
    are_apart: HashMap<(u32, u32), bool>,
}

impl ThreadWork {
    fn of(stacks: Option<&Stacks>) -> Self {
        let mut this = Self::default();
        let Some(stacks) = stacks else { return this };
        for sample in &stacks.samples {
            this.samples.entry(sample.thread).or_default().push_back((sample.time as i64, sample.has_waited));
            let function = stacks.frames.node(sample.stack).map_or(u32::MAX, |node| node.name);
            *this.functions.entry(sample.thread).or_default().entry(function).or_default() += 1.0;
        }
        this
    }

    /// Moments must come in order of time.
    fn is_on_other_work(&mut self, thread: u32, moment: Moment) -> bool {
        let are_apart = *self.are_apart.entry((thread, moment.thread)).or_insert_with(|| {
            let both = self.functions.get(&thread).zip(self.functions.get(&moment.thread));
            both.and_then(|(own, helpers)| shared_part(own, helpers)).is_some_and(|part| part < LEAST_SHARED_WORK)
        });
        let (true, Some(samples)) = (are_apart, self.samples.get_mut(&thread)) else { return false };
        while samples.front().is_some_and(|&(nanos, _)| nanos < moment.nanos) {
            samples.pop_front();
        }
        samples.front().is_some_and(|&(_, has_waited)| !has_waited)
    }
}

/// How much two sets of counts have in common, from 0 to 1. `None` if one has too few to say.
fn shared_part<K: Eq + Hash>(a: &HashMap<K, f64>, b: &HashMap<K, f64>) -> Option<f64> {
    let [all_a, all_b] = [a, b].map(|counts| counts.values().sum::<f64>());
    let shared = a.iter().filter_map(|(key, count)| Some((count / all_a).min(b.get(key)? / all_b)));
    (all_a.min(all_b) >= LEAST_EXPECTED).then(|| shared.sum())
}
