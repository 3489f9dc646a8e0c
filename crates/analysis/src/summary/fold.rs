//! Adding up one plane's spans.

use std::collections::BTreeSet;

use foldhash::HashMap;
use tracewright_model::internal::{
    Ancestors, Group, Kind, Model, PathId, PathTable, Paths, Phase, Role, Span, StepId, Thread,
};
use tracewright_record::internal::Heap;

use super::counters::Counters;
use super::operations::operations;
use super::sampled::{BySpan, Bytes};
use super::tally::{Call, Tally};
use super::{Effort, GroupBy, SummaryOptions, passes};
use crate::names::Waits;

/// How many there have been of each path, if they are numbered.
type Siblings = Option<Box<HashMap<PathId, u32>>>;

/// A span that is around the current one.
struct Parent {
    path: PathId,
    /// The index of its tally, if it is counted.
    tally: Option<u32>,
    /// The step that its self time is work for.
    works_for: Option<StepId>,
    /// Whether it is, or is in, a span whose functions are asked for.
    is_inside: bool,
    /// Whether a span in it can be inside another of its own row.
    may_recur: bool,
    children: Siblings,
}

/// What the folds of all planes add to.
pub(super) struct Shared {
    pub(super) samples: Option<BySpan>,
    /// By step.
    pub(super) efforts: Vec<Effort>,
    pub(super) waits: Waits,
}

pub(super) struct Fold<'f, 'm> {
    model: &'m Model<'m>,
    options: &'f SummaryOptions,
    shared: &'f mut Shared,
    /// By span. Only a host's plane has it.
    launched_ps: Option<&'m [u64]>,
    paths: Paths,
    /// Unless spans are grouped, a tally has the index of its path.
    tallies: Vec<Tally>,
    /// The index of each tally, if spans are grouped.
    grouped: Option<HashMap<(Group, PathId), u32>>,
    ancestors: Ancestors<Parent>,
    /// The step of the last parentless span, and the parentless spans in that step.
    outermost: (Option<StepId>, Siblings),
    pub(super) counters: Counters<'m>,
}

impl<'f, 'm> Fold<'f, 'm> {
    pub(super) fn new(
        model: &'m Model<'m>,
        options: &'f SummaryOptions,
        shared: &'f mut Shared,
        launched_ps: Option<&'m [u64]>,
    ) -> Self {
        Self {
            model,
            options,
            shared,
            launched_ps,
            paths: if options.by == GroupBy::Name { Paths::with_exact_names() } else { Paths::default() },
            tallies: Vec::new(),
            grouped: options.question.group_by.as_ref().map(|_| HashMap::default()),
            ancestors: Ancestors::default(),
            outermost: (None, None),
            counters: Counters::of(model.space),
        }
    }

    pub(super) fn add_thread(&mut self, thread: &'m Thread<'m>) {
        let spans = || self.model.table.spans_of(thread);
        if thread.holds_readings() {
            for reading in spans().filter(|span| span.kind() == Kind::Reading) {
                if self.model.ownership(reading.id).phase == Phase::Steady && passes(&self.options.name, reading.name())
                {
                    self.counters.add(reading);
                }
            }
        }
        let spans = spans().filter(|span| span.kind() != Kind::Reading);
        self.outermost = (None, None);
        if self.options.operations {
            for call in operations(spans) {
                self.add(&call);
            }
        } else {
            for span in spans {
                let (parent, duration_ps, taken_ps) = (span.parent_id(), span.duration_ps(), span.taken_ps());
                self.add(&Call { span, parent, duration_ps, taken_ps });
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, call @ &Call { span, duration_ps, .. }: &Call<'m>) {
        let (options, ownership) = (self.options, self.model.ownership(span.id));
        let (answer, step) = (self.model.answer(span, &ownership), ownership.step);
        let phase = if answer.is_matched { ownership.phase } else { Phase::Unselected };

        let (mut above, mut may_recur, mut is_inside) = (None, options.by == GroupBy::Name || span.is_stolen(), false);
        if let Some(parent) = self.ancestors.find(call.parent) {
            (above, is_inside) = (Some(parent.path), parent.is_inside && !span.is_stolen());
            may_recur |= parent.may_recur;
            if let Some(tally) = parent.tally {
                self.tallies[tally as usize].not_self_ps += u128::from(call.taken_ps);
            }
            if let Some(step) = parent.works_for {
                self.shared.efforts[step.index()].give_to_child(call.taken_ps);
            }
        }
        let mut path = match options.by {
            GroupBy::Name => self.paths.of_name(span),
            GroupBy::Path => self.paths.of_span(above, span),
        };
        // Steps have numbers of their own.
        if options.numbered && !span.is_step() && span.role() != Role::Lifetime && !span.is_stolen() {
            path = self.numbered(path, call, step.map(|step| step.id));
        }
        let index = self.tally(answer.group, path);
        let tally = &mut self.tallies[index as usize];
        tally.add(call, phase, step);

        let mut works_for = None;
        if phase == Phase::Steady {
            if may_recur && call.parent.is_some() && tally.outermost.is_some_and(|outer| self.ancestors.contains(outer))
            {
                tally.extras_mut().inner_ps += u128::from(duration_ps);
            } else {
                if span.kind() == Kind::Nested {
                    tally.outermost = Some(span.id);
                }
                if let Some(picos @ 1..) = self.launched_ps.map(|launched| launched[span.id.index()]) {
                    tally.extras_mut().device_ps += u128::from(picos);
                }
            }
            tally.add_units(duration_ps, &answer);
            if let Some(step) = step {
                if span.kind() == Kind::Nested {
                    let is_wait = self.shared.waits.has(span);
                    self.shared.efforts[step.id.index()].add(duration_ps, is_wait);
                    works_for = if is_wait { None } else { Some(step.id) };
                }
                if options.keeps_each_step {
                    tally.extras_mut().by_step.add(duration_ps, step, &answer, options.question.per.is_some());
                }
            }
        }
        if self.shared.samples.is_some() {
            is_inside |= options.inside.as_deref() == Some(span.name());
            if phase == Phase::Steady {
                self.add_samples(span, is_inside, index);
            }
        }
        if span.kind() == Kind::Nested {
            let tally = if phase == Phase::Steady { Some(index) } else { None };
            let parent = Parent { path, tally, works_for, is_inside, may_recur, children: None };
            self.ancestors.enter(span.id, call.parent, parent);
        }
    }

    #[inline(never)]
    fn add_samples(&mut self, span: Span<'_>, is_inside: bool, tally: u32) {
        if let Some(bytes) = self.shared.samples.as_mut().and_then(|samples| samples.take(span.id, is_inside)) {
            self.tallies[tally as usize].extras_mut().bytes.add(bytes);
        }
    }

    /// The path of a span with its place among its siblings, from that of the `first` of its name.
    #[inline(never)]
    fn numbered(&mut self, first: PathId, call: &Call<'_>, step: Option<StepId>) -> PathId {
        let siblings = match self.ancestors.find(call.parent) {
            Some(parent) => &mut parent.children,
            None => {
                if step.is_none() || step != self.outermost.0 {
                    self.outermost = (step, None);
                }
                &mut self.outermost.1
            }
        };
        let count = siblings.get_or_insert_default().entry(first).or_default();
        *count += 1;
        self.paths.sibling(first, *count - 1)
    }

    /// The index of a tally, which is added if it is new.
    #[inline(always)]
    fn tally(&mut self, group: Group, path: PathId) -> u32 {
        let Some(grouped) = &mut self.grouped else {
            while self.tallies.len() <= path.index() {
                self.tallies.push(Tally::new(PathId::at(self.tallies.len()), group));
            }
            return path.index() as u32;
        };
        *grouped.entry((group, path)).or_insert_with(|| {
            self.tallies.push(Tally::new(path, group));
            self.tallies.len() as u32 - 1
        })
    }

    /// Adds the bytes that are known only by path. A path whose spans are all gone gets a row without calls.
    pub(super) fn add_holdings(&mut self, heap: &Heap) {
        for holding in heap.holdings.iter().filter(|holding| holding.allocated_bytes > 0 || holding.live_bytes > 0) {
            let (names, mut path) = (heap.paths.spelled(holding.holder.path), None);
            let first = if self.options.by == GroupBy::Name { names.len().saturating_sub(1) } else { 0 };
            for &name in &names[first..] {
                let tally = self.paths.child(path, name);
                path = Some(tally);
                let tally = self.tally(Group::default(), tally);
                self.tallies[tally as usize].takes_thread_time = true;
            }
            if let Some(path) = path {
                let bytes = Bytes::new(holding.allocated_bytes, holding.live_bytes, holding.holder.is_inferred);
                let tally = self.tally(Group::default(), path);
                self.tallies[tally as usize].extras_mut().bytes.add(bytes);
            }
        }
    }

    /// The tallies in the order of their groups and then of their paths. A tally's group has its parent too.
    pub(super) fn finish(self) -> (Vec<Tally>, PathTable) {
        let (mut tallies, paths) = (self.tallies, self.paths.finish());
        if let Some(grouped) = self.grouped {
            let mut parents = BTreeSet::new();
            for tally in &tallies {
                let mut path = tally.path;
                while let Some(parent) = paths.parent(path)
                    && !grouped.contains_key(&(tally.group, parent))
                    && parents.insert((tally.group, parent))
                {
                    path = parent;
                }
            }
            for (group, path) in parents {
                let mut parent = Tally::new(path, group);
                parent.takes_thread_time = true;
                tallies.push(parent);
            }
            tallies.sort_by_cached_key(|tally| (tally.group, tally.path));
        }
        (tallies, paths)
    }
}
