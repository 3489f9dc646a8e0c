//! Finds the [anatomy](Anatomy) of a few chosen steps, from the spans around their time.

use std::ops::Range;

use tracewright_model::internal::stretch::Intervals;
use tracewright_model::internal::{
    Ancestors, Duty, Kind, Model, PathId, Paths, Span, Step, Thread, amount_of, recorded_arguments,
};
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::{PARTLY_OVERWRITTEN, REQUEST_IDS};
use tracewright_xplane::internal::argument_keys;

use super::anatomy::{AmountKey, Anatomy, Cost, Stint};
use super::bars::Bars;
use super::entries::{self, Entry, Place};
use super::typical::Contrast;
use super::{Relation, Usage, queues};
use crate::sharing;

pub(super) struct Examination<'m> {
    /// In the order of their ids.
    pub(super) steps: Vec<&'m Step>,
    /// For each of those steps.
    pub(super) anatomies: Vec<Anatomy<'m>>,
    pub(super) paths: Paths,
    /// Whether a ring may have overwritten some of a span.
    may_be_partial: bool,
}

/// A span's path within one step that it counts for.
#[derive(Clone, Copy)]
struct Part {
    /// The step's place among those that are examined.
    step: usize,
    /// The path of the span's parent at first, and its own once it is counted.
    path: Option<PathId>,
    relation: Relation,
    is_poll: bool,
    is_the_step: bool,
    /// Whether the span around it was the step's work.
    was_work: bool,
}

impl Part {
    fn is_work(&self) -> bool {
        matches!(self.relation, Relation::Inside | Relation::Linked)
    }
}

/// What the examination of one span finds for all the steps that it counts for.
struct Visit<'m> {
    span: Span<'m>,
    stint: Stint,
    /// The span's arguments that are numbers.
    amounts: Vec<(&'m str, f64)>,
}

impl<'m> Examination<'m> {
    /// Examines the slow steps and their peers.
    pub(super) fn of(slow: &[Contrast<'m>], model: &'m Model<'m>) -> Self {
        let mut steps: Vec<_> = slow.iter().flat_map(|slow| slow.peers.iter().copied().chain([slow.step])).collect();
        steps.sort_unstable_by_key(|step| step.id);
        steps.dedup_by_key(|step| step.id);
        let anatomy = |step: &&Step| Anatomy {
            usage: Usage::of(&model.span_of(step).event()),
            trail: model.trail_of(step),
            ..Anatomy::default()
        };
        let anatomies = parallel::map(model.links().len(), &steps, anatomy);
        let mut keys = model.space.planes().iter().flat_map(argument_keys);
        let may_be_partial = keys.any(|(_, key)| key == PARTLY_OVERWRITTEN);
        let mut this = Self { anatomies, steps, paths: Paths::default(), may_be_partial };
        for comparison in slow {
            let place = this.place(comparison.step);
            this.anatomies[place].progress_ns = Some(Vec::new());
            for step in comparison.median_peer().into_iter().chain([comparison.step]) {
                let place = this.place(step);
                this.anatomies[place].bars = Some(Bars::of(step));
            }
        }

        let (mut entries, mut searched) = (Vec::new(), Vec::new());
        for (place, (step, anatomy)) in this.steps.iter().zip(&this.anatomies).enumerate() {
            let window = model.span_of(step).nanos();
            for entry in entries::of(step, place, &anatomy.trail, &model.table, &mut this.paths) {
                let nanos = model.table.span(entry.span).nanos();
                if entry.span == step.span || nanos.start < window.start || window.end < nanos.end {
                    searched.push((nanos, ()));
                }
                entries.push(entry);
            }
        }
        entries.sort_by_key(|entry| entry.span);
        let (searched, mut entries) = (Intervals::from_iter(searched), &entries[..]);
        let windows = this.steps.iter().map(|step| step.nanos()).zip(0..).collect();
        for thread in &model.table.threads {
            let spans = model.table.spans_near(thread, &searched);
            this.add_thread(
                model,
                spans.filter(|span| thread.duty != Duty::Derived || span.is_marked()),
                &mut entries,
                &windows,
            );
        }
        for anatomy in &mut this.anatomies {
            anatomy.costs[Relation::Inside as usize].values_mut().for_each(Cost::find_overlap);
        }
        queues::examine(&mut this, model);
        this
    }

    fn place(&self, step: &Step) -> usize {
        self.steps.partition_point(|other| other.id < step.id)
    }

    /// The anatomy of a step that has been examined.
    pub(super) fn anatomy(&self, step: &Step) -> &Anatomy<'m> {
        &self.anatomies[self.place(step)]
    }

    /// `entries` are in the order of their spans, and lose those of these spans.
    fn add_thread(
        &mut self,
        model: &Model<'_>,
        spans: impl Iterator<Item = Span<'m>>,
        entries: &mut &[Entry],
        windows: &Intervals<usize>,
    ) {
        let mut ancestors = Ancestors::<Vec<Part>>::default();
        // By step, the place of its part among the current span's.
        let mut places = vec![None; self.steps.len()];
        for span in spans {
            let is_tied = model.ownership(span.id).is_tied;
            let above = ancestors.find(span.parent_id()).map_or(&[][..], |parts| &parts[..]);
            *entries = &entries[entries.iter().take_while(|entry| entry.span < span.id).count()..];
            let own_entries = &entries[..entries.iter().take_while(|entry| entry.span == span.id).count()];
            let may_be_concurrent = !is_tied && span.kind() == Kind::Nested;
            if above.is_empty() && own_entries.is_empty() && !may_be_concurrent {
                continue;
            }

            let nanos = span.nanos();
            let mut parts = Vec::with_capacity(above.len().max(own_entries.len()));
            for parent in above.iter().filter(|parent| !is_tied || parent.relation != Relation::Concurrent) {
                let mut part = Part { is_poll: false, is_the_step: false, was_work: parent.is_work(), ..*parent };
                if span.is_stolen() && parent.is_work() {
                    (part.path, part.relation) = (None, Relation::QueuedBehind);
                }
                places[part.step] = Some(parts.len());
                parts.push(part);
            }
            for entry in own_entries {
                self.enter(entry, span, &mut parts, &mut places[entry.step]);
            }
            if may_be_concurrent {
                for (_, step) in windows.around(&nanos).filter(|&(_, step)| places[step].is_none()) {
                    let relation = Relation::Concurrent;
                    parts.push(Part {
                        step,
                        path: None,
                        relation,
                        is_poll: false,
                        is_the_step: false,
                        was_work: false,
                    });
                }
            }
            for parent in above {
                // A poll's time is already in its lifetime, which has taken it from the parent's.
                if let Some(path) = parent.path
                    && !places[parent.step].is_some_and(|place: usize| parts[place].is_poll)
                {
                    self.anatomies[parent.step].cost(parent.relation, path).give_to_child(span.taken_ps());
                }
            }

            let amounts = if parts.iter().any(Part::is_work) { amounts(span) } else { Vec::new() };
            let seen = Visit { span, stint: Stint { thread: span.thread.id, nanos }, amounts };
            for part in &mut parts {
                places[part.step] = None;
                self.count(part, &seen);
            }
            if span.kind() == Kind::Nested {
                ancestors.enter(span.id, span.parent_id(), parts);
            }
        }
    }

    /// A span counts once for a step. `known` is the place of the part that it already has in that step.
    fn enter(&mut self, entry: &Entry, span: Span<'_>, parts: &mut Vec<Part>, known: &mut Option<usize>) {
        let &Entry { step, relation, place, .. } = entry;
        let anatomy = &mut self.anatomies[step];
        let is_the_step = matches!(place, Place::Step);
        if !is_the_step && self.may_be_partial {
            anatomy.has_partial_linked_work |= span.event().arguments().any(|(key, _)| key == PARTLY_OVERWRITTEN);
        }
        let (path, is_poll) = match place {
            Place::Outermost if known.is_some_and(|known| parts[known].is_work()) => return,
            Place::Step | Place::Outermost => (None, false),
            Place::PollOf(path) => (Some(path), true),
            Place::Under(path) => {
                anatomy.cost(relation, path).give_to_child(span.duration_ps());
                (Some(path), false)
            }
        };
        let part = Part { step, path, relation, is_poll, is_the_step, was_work: false };
        match *known {
            Some(known) => parts[known] = Part { was_work: parts[known].was_work, ..part },
            None => {
                *known = Some(parts.len());
                parts.push(part);
            }
        }
    }

    fn count(&mut self, part: &mut Part, Visit { span, stint, amounts }: &Visit<'m>) {
        let name = if part.is_the_step { span.step_name() } else { span.name() };
        let anatomy = &mut self.anatomies[part.step];
        if !part.is_poll {
            let path =
                if part.is_the_step { self.paths.child(part.path, name) } else { self.paths.under(part.path, *span) };
            anatomy.add_call(part.relation, path, &stint.nanos, span.duration_ps());
            if part.relation == Relation::Inside && span.kind() != Kind::Nested {
                anatomy.cost(part.relation, path).parts.push(stint.nanos.clone());
            }
            part.path = Some(path);
        }
        match part.relation {
            Relation::Concurrent => {
                anatomy.concurrent_names.insert(span.name_id());
                anatomy.concurrent_threads.insert(stint.thread);
            }
            Relation::QueuedBehind if part.was_work => anatomy.stolen.push(stint.clone()),
            Relation::Inside | Relation::Linked => {
                if !part.was_work && span.kind() == Kind::Nested {
                    anatomy.stints.push(stint.clone());
                    anatomy.has_linked_stints |= part.relation == Relation::Linked;
                }
                if let Some(progress_ns) = &mut anatomy.progress_ns {
                    progress_ns.extend([stint.nanos.start, stint.nanos.end]);
                    anatomy.own_names.insert(name);
                }
                if !part.is_poll {
                    let path = if part.is_the_step { None } else { part.path };
                    for &(key, amount) in amounts {
                        *anatomy.amounts.entry(AmountKey { path, key }).or_default() += amount;
                    }
                }
            }
            _ => {}
        }
    }
}

fn amounts(span: Span<'_>) -> Vec<(&str, f64)> {
    let (event, mut amounts) = (span.event(), Vec::new());
    for (key, value) in recorded_arguments(&event) {
        // Whether text may be shown takes long to say, and little text is a number.
        if amount_of(&value).is_some_and(f64::is_finite)
            && !REQUEST_IDS.contains(&key)
            && !key.ends_with("_id")
            && let Some(amount) = amount_of(&sharing::shown(&event, key, value))
        {
            amounts.push((key, amount));
        }
    }
    amounts
}

/// By thread, the stretches in which it had a span open that is tied to some step, examined or not.
pub(super) fn tied_stretches(model: &Model<'_>) -> Vec<Vec<Range<i64>>> {
    let is_tied = |span: Span<'_>| span.kind() == Kind::Nested && model.ownership(span.id).is_tied;
    let of_thread = |thread: &Thread<'_>| {
        let mut tied = Vec::<Range<i64>>::new();
        let outermost =
            model.table.spans_of(thread).filter(|&span| !span.parent().is_some_and(is_tied) && is_tied(span));
        for nanos in outermost.map(Span::nanos) {
            if tied.last().is_none_or(|last| last.end <= nanos.start) {
                tied.push(nanos);
            }
        }
        tied
    };
    parallel::map(model.table.count(), &model.table.threads, of_thread)
}
