//! The walk that finds the [anatomy](Anatomy) of a few chosen steps.

use std::ops::Range;

use foldhash::HashMap;
use tracewright_record::internal::keys::{PARTLY_OVERWRITTEN, REQUEST_IDS};
use tracewright_xplane::Event;

use super::anatomy::{AmountKey, Anatomy, Stint};
use super::bars::Bars;
use super::entries::{self, Entry, Place};
use super::queues::{self, Trails};
use super::typical::Comparison;
use super::{Relation, Usage};
use crate::path::{Paths, ROOT};
use crate::question::amount_of;
use crate::timeline::{
    Coverage, Duty, Intervals, Kind, Nesting, Owners, Ownership, Span, Step, Thread, program_arguments,
};

pub(super) struct Examination<'a> {
    /// Both are by the step's anchor.
    pub(super) anatomies: HashMap<u32, Anatomy<'a>>,
    pub(super) trails: Trails,
    pub(super) paths: Paths<'a>,
    /// By thread, the stretches in which it had a span open that is tied to some step, examined or not.
    pub(super) tied: Vec<Vec<Range<i64>>>,
}

/// A span's path within one step that it counts for.
#[derive(Clone, Copy)]
struct Part {
    /// The step's anchor.
    step: u32,
    /// That of its parent at first, and its own once it is counted.
    path: u32,
    relation: Relation,
    is_poll: bool,
}

impl Part {
    fn is_work(&self) -> bool {
        matches!(self.relation, Relation::Inside | Relation::Linked)
    }
}

impl<'a> Examination<'a> {
    /// No step is given twice. The slow ones and their peers are among `steps`.
    pub(super) fn of(steps: &[&Step], slow: &[Comparison<'_>], owners: &Owners<'a>) -> Self {
        let survey = owners.survey;
        let mut this = Self {
            anatomies: HashMap::default(),
            trails: Trails::default(),
            paths: Paths::default(),
            tied: Vec::new(),
        };
        let mut entries = HashMap::default();
        for step in steps {
            let trail = this.trails.entry(step.anchor).or_insert_with(|| owners.trail_of(step));
            entries::add(&mut entries, step, trail, survey, &mut this.paths);
            this.anatomy(step.anchor).usage = Usage::of(&survey.anchors[step.anchor].event);
        }
        for comparison in slow {
            this.anatomy(comparison.step.anchor).progress_ns = Some(Vec::new());
            for step in comparison.median_peer().into_iter().chain([comparison.step]) {
                this.anatomy(step.anchor).bars = Some(Bars::of(step));
            }
        }
        let windows = Intervals::new(steps.iter().map(|step| (step.start_ns, step.end_ns(), step.anchor)).collect());
        survey.threads.iter().for_each(|thread| this.add_thread(thread, owners, &entries, &windows));
        queues::examine(&this.trails, owners, &mut this.anatomies, &mut this.paths);
        this
    }

    fn add_thread(
        &mut self,
        thread: &Thread<'a>,
        owners: &Owners<'a>,
        entries: &HashMap<u32, Vec<Entry>>,
        windows: &Intervals,
    ) {
        let (mut owner_of, mut nesting) = (owners.finder(thread), Nesting::<(Vec<Part>, Coverage)>::new());
        let mut tied = Vec::<Range<i64>>::new();
        thread.walk(|span| {
            let Ownership { anchor, is_tied, is_stolen, .. } = owner_of(span);
            if thread.duty == Duty::Derived && anchor.is_none() {
                return;
            }
            let stint = Stint { thread: thread.index, nanos: thread.nanos(span.start)..thread.nanos(span.end) };
            if is_tied && span.kind == Kind::Nested && tied.last().is_none_or(|last| last.end <= stint.nanos.start) {
                tied.push(stint.nanos.clone());
            }
            let (above, taken_ps) =
                nesting.parent_of(span).map_or((&[][..], 0), |(above, coverage)| (above, coverage.add(span)));
            let mut parts: Vec<_> = above.iter().map(|&part| Part { is_poll: false, ..part }).collect();
            parts.retain(|part| !is_tied || part.relation != Relation::Concurrent);
            for part in parts.iter_mut().filter(|part| is_stolen && part.is_work()) {
                *part = Part { path: ROOT, relation: Relation::QueuedBehind, ..*part };
            }
            for entry in anchor.and_then(|anchor| entries.get(&anchor)).into_iter().flatten() {
                self.enter(entry, anchor == Some(entry.step), span, &mut parts);
            }
            if !is_tied && span.kind == Kind::Nested {
                for (.., step) in windows.reaching(stint.nanos.start, stint.nanos.end) {
                    if parts.iter().all(|part| part.step != step) {
                        parts.push(Part { step, path: ROOT, relation: Relation::Concurrent, is_poll: false });
                    }
                }
            }
            // A poll's time is already in its lifetime, which has taken it from the parent's.
            for parent in
                above.iter().filter(|parent| !parts.iter().any(|part| part.step == parent.step && part.is_poll))
            {
                self.anatomy(parent.step).cost(parent.relation, parent.path).give_to_child(taken_ps);
            }
            for part in &mut parts {
                let was_work = above.iter().any(|parent| parent.step == part.step && parent.is_work());
                let step_name = (anchor == Some(part.step)).then(|| thread.step_name(&span.event));
                self.count(part, was_work, step_name, span, &stint);
            }
            if !parts.is_empty() {
                nesting.enter(span, (parts, Coverage::of(span)));
            }
        });
        self.tied.push(tied);
    }

    /// A span counts once for a step.
    fn enter(
        &mut self,
        &Entry { step, relation, place }: &Entry,
        is_the_step: bool,
        span: &Span<'a>,
        parts: &mut Vec<Part>,
    ) {
        let anatomy = self.anatomy(step);
        anatomy.has_partial_linked_work |=
            !is_the_step && span.event.arguments().any(|(key, _)| key == PARTLY_OVERWRITTEN);
        let (path, is_poll) = match place {
            Place::Outermost if !is_the_step && parts.iter().any(|part| part.step == step && part.is_work()) => return,
            Place::Outermost => (ROOT, false),
            Place::PollOf(path) => (path, true),
            Place::Under(path) => {
                anatomy.cost(relation, path).give_to_child(span.duration_ps);
                (path, false)
            }
        };
        parts.retain(|part| part.step != step);
        parts.push(Part { step, path, relation, is_poll });
    }

    /// `was_work` says that the span around this one was the step's work. The step itself has a `step_name`.
    fn count(&mut self, part: &mut Part, was_work: bool, step_name: Option<&'a str>, span: &Span<'a>, stint: &Stint) {
        let (name, is_the_step) = (step_name.unwrap_or_else(|| span.event.name()), step_name.is_some());
        if !part.is_poll {
            part.path = self.paths.child(part.path, name, 0);
        }
        let anatomy = self.anatomy(part.step);
        if !part.is_poll {
            anatomy.add_call(part.relation, part.path, &stint.nanos, span.duration_ps);
        }
        match part.relation {
            Relation::Concurrent => {
                anatomy.concurrent_names.insert(name);
                anatomy.concurrent_threads.insert(stint.thread);
            }
            Relation::QueuedBehind if was_work => anatomy.stolen.push(stint.clone()),
            Relation::Inside | Relation::Linked => {
                if !was_work && span.kind == Kind::Nested {
                    anatomy.stints.push(stint.clone());
                    anatomy.has_linked_stints |= part.relation == Relation::Linked;
                }
                if let Some(progress_ns) = &mut anatomy.progress_ns {
                    progress_ns.extend([stint.nanos.start, stint.nanos.end]);
                    anatomy.own_names.insert(name);
                }
                if !part.is_poll {
                    add_amounts(anatomy, &span.event, (!is_the_step).then_some(part.path));
                }
            }
            _ => {}
        }
    }

    fn anatomy(&mut self, step: u32) -> &mut Anatomy<'a> {
        self.anatomies.entry(step).or_default()
    }
}

fn add_amounts<'a>(anatomy: &mut Anatomy<'a>, event: &Event<'a>, path: Option<u32>) {
    for (key, value) in program_arguments(event).filter(|(key, _)| !REQUEST_IDS.contains(key) && !key.ends_with("_id"))
    {
        if let Some(amount) = amount_of(&value).filter(|amount| amount.is_finite()) {
            *anatomy.amounts.entry(AmountKey { path, key }).or_default() += amount;
        }
    }
}
