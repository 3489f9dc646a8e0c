//! Adding up one plane's spans.

use std::collections::BTreeSet;
use std::iter;
use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::{
    Ancestors, Answer, Group, Kind, Model, PathId, PathTable, Paths, Phase, Role, Span, StepId, Thread,
};
use tracewright_process::internal::parallel;
use tracewright_record::internal::Heap;

use super::calls::{Call, each_call};
use super::sampled::{BySpan, Bytes};
use super::tally::Tally;
use super::{GroupBy, SummaryOptions};

/// With more names than this, putting the cores' tallies together takes longer than sharing the work saves.
const MOST_NAMES_TO_SHARE: usize = 10_000;

/// How many there have been of each path, if they are numbered.
type Siblings = Option<Box<HashMap<PathId, u32>>>;

/// A span that is around the current one.
#[derive(Clone, Copy)]
struct Parent {
    path: PathId,
    /// The index of its tally.
    tally: u32,
    is_counted: bool,
    /// Whether it is, or is in, a span whose functions are asked for.
    is_inside: bool,
    /// Whether a span in it can be inside another of its own row.
    may_recur: bool,
}

pub(super) struct Fold<'f, 'm> {
    model: &'m Model<'m>,
    options: &'f SummaryOptions,
    samples: Option<&'f mut BySpan>,
    /// By span. Only a host's plane has it.
    launched_ps: Option<&'m [u64]>,
    paths: Paths,
    /// Unless spans are grouped, a tally has the index of its path.
    tallies: Vec<Tally>,
    /// The index of each tally, if spans are grouped.
    grouped: Option<HashMap<(Group, PathId), u32>>,
    ancestors: Ancestors<Parent>,
    /// The children so far of the spans around the current one, if they are numbered.
    siblings: Ancestors<Siblings>,
    /// The step of the last parentless span, and the parentless spans in that step.
    outermost: (Option<StepId>, Siblings),
}

impl<'f, 'm> Fold<'f, 'm> {
    pub(super) fn new(
        model: &'m Model<'m>,
        options: &'f SummaryOptions,
        samples: Option<&'f mut BySpan>,
        launched_ps: Option<&'m [u64]>,
    ) -> Self {
        Self {
            model,
            options,
            samples,
            launched_ps,
            paths: if options.by == GroupBy::Name { Paths::with_exact_names() } else { Paths::default() },
            tallies: Vec::new(),
            grouped: options.question.group_by.is_some().then(HashMap::default),
            ancestors: Ancestors::default(),
            siblings: Ancestors::default(),
            outermost: (None, None),
        }
    }

    /// Adds up the spans of one plane's threads.
    pub(super) fn add_threads(&mut self, threads: &[&'m Thread<'m>]) {
        let (model, options, launched_ps) = (self.model, self.options, self.launched_ps);
        let is_by_plain_path = options.by == GroupBy::Path && !options.numbered && !options.operations;
        if !is_by_plain_path || options.keeps_each_step || model.has_question() || self.samples.is_some() {
            for thread in threads {
                self.outermost = (None, None);
                each_call(
                    model.table.spans_of(thread),
                    options,
                    #[inline(always)]
                    |call| self.add::<false>(call),
                );
            }
            return;
        }
        let spans: usize = threads.iter().map(|thread| thread.indices().len()).sum();
        let worth_sharing = model.table.names.all().len() <= MOST_NAMES_TO_SHARE;
        // Several shares for each core keep all of them busy to the end.
        let shares = if worth_sharing { 4 * parallel::threads_for(spans) - 3 } else { 1 };
        let folds = parallel::map(spans, 0..shares, |share| {
            let mut fold = Fold::new(model, options, None, launched_ps);
            fold.add_share(threads, spans * share / shares..spans * (share + 1) / shares);
            (fold.tallies, fold.paths)
        });
        for (tallies, paths) in folds {
            if self.tallies.is_empty() {
                (self.tallies, self.paths) = (tallies, paths);
            } else if let Some(first) = tallies.first() {
                let adopted = self.paths.adopt(&paths.finish().get(first.path));
                for (tally, path) in tallies.into_iter().zip(adopted) {
                    let index = self.ungrouped_tally(path);
                    self.tallies[index as usize].absorb(tally);
                }
            }
        }
    }

    /// Adds one core's share of the threads' spans, which are counted from the first thread's first.
    fn add_share(&mut self, threads: &[&'m Thread<'m>], share: Range<usize>) {
        let mut before = 0;
        for thread in threads {
            let rows = thread.indices();
            let [from, to] =
                [share.start, share.end].map(|edge| rows.start + edge.saturating_sub(before).min(rows.len()));
            before += rows.len();
            let table = &self.model.table;
            if let Some(first) = table.spans_at(thread, from..to).find(|span| span.kind() == Kind::Nested) {
                self.enter_spans_around(first);
            }
            for span in table.spans_at(thread, from..to).filter(|span| span.kind() != Kind::Reading) {
                self.add::<true>(&Call::of(span));
            }
        }
    }

    /// A share may begin inside spans that another share counts.
    fn enter_spans_around(&mut self, first: Span<'m>) {
        let (mut above, mut may_recur) = (None, false);
        for span in Vec::from_iter(iter::successors(first.parent(), |span| span.parent())).into_iter().rev() {
            let (path, is_counted) =
                (self.paths.of_span(above, span), self.model.ownership(span.id).phase == Phase::Steady);
            let tally = self.ungrouped_tally(path);
            if is_counted {
                self.tallies[tally as usize].outermost.get_or_insert(span.id);
            }
            (above, may_recur) = (Some(path), may_recur || span.is_stolen());
            self.ancestors.enter(
                span.id,
                span.parent_id(),
                Parent { path, tally, is_counted, is_inside: false, may_recur },
            );
        }
    }

    /// The usual summary has a copy of this that is compiled without the options, and takes half the time.
    #[inline(always)]
    fn add<const IS_PLAIN: bool>(&mut self, call @ &Call { span, duration_ps, taken_ps, .. }: &Call<'m>) {
        let (options, ownership) = (self.options, self.model.ownership(span.id));
        let answer = if IS_PLAIN { Answer::UNASKED } else { self.model.answer(span, &ownership) };
        let (step, phase) = (ownership.step, if answer.is_matched { ownership.phase } else { Phase::Unselected });
        let is_by_name = !IS_PLAIN && options.by == GroupBy::Name;
        let parent = self.ancestors.find(call.parent).copied();

        let above = parent.map(|parent| parent.path);
        let mut path = if is_by_name { self.paths.of_name(span) } else { self.paths.of_span(above, span) };
        if !IS_PLAIN && options.numbered {
            path = self.numbered(path, call, step.map(|step| step.id));
        }
        let index = if IS_PLAIN { self.ungrouped_tally(path) } else { self.tally(answer.group, path) };
        if let Some(Parent { is_counted: true, tally, .. }) = parent {
            self.tallies[tally as usize].not_self_ps += u128::from(taken_ps);
        }
        let tally = &mut self.tallies[index as usize];
        tally.add(call, phase, step);

        let may_recur = is_by_name || span.is_stolen() || parent.is_some_and(|parent| parent.may_recur);
        let is_counted = phase == Phase::Steady;
        if is_counted {
            if may_recur && parent.is_some() && tally.outermost.is_some_and(|outer| self.ancestors.contains(outer)) {
                tally.extras_mut().inner_ps += u128::from(duration_ps);
            } else {
                if call.may_have_children {
                    tally.outermost = Some(span.id);
                }
                if let Some(picos @ 1..) = self.launched_ps.map(|launched| launched[span.id.index()]) {
                    tally.extras_mut().device_ps += u128::from(picos);
                }
            }
            tally.add_units(duration_ps, &answer);
        }
        if !IS_PLAIN
            && is_counted
            && options.keeps_each_step
            && let Some(step) = step
        {
            tally.extras_mut().by_step.add(duration_ps, step, &answer, options.question.per.is_some());
        }

        let mut is_inside = false;
        if !IS_PLAIN && self.samples.is_some() {
            is_inside = options.inside.as_deref() == Some(span.name())
                || !span.is_stolen() && parent.is_some_and(|parent| parent.is_inside);
            if is_counted {
                self.add_samples(span, is_inside, index);
            }
        }
        if call.may_have_children {
            let own = Parent { path, tally: index, is_counted, is_inside, may_recur };
            self.ancestors.enter(span.id, call.parent, own);
        }
    }

    #[inline(never)]
    fn add_samples(&mut self, span: Span<'_>, is_inside: bool, tally: u32) {
        if let Some(bytes) = self.samples.as_mut().and_then(|samples| samples.take(span.id, is_inside)) {
            self.tallies[tally as usize].extras_mut().bytes.add(bytes);
        }
    }

    /// The path of a span with its place among its siblings, from that of the `first` of its name.
    #[inline(never)]
    fn numbered(&mut self, first: PathId, call: &Call<'_>, step: Option<StepId>) -> PathId {
        let (span, mut path) = (call.span, first);
        let siblings = self.siblings.find(call.parent);
        // Steps have numbers of their own.
        if !span.is_step() && span.role() != Role::Lifetime && !span.is_stolen() {
            if siblings.is_none() && (step.is_none() || step != self.outermost.0) {
                self.outermost = (step, None);
            }
            let count = siblings.unwrap_or(&mut self.outermost.1).get_or_insert_default().entry(first).or_default();
            path = self.paths.sibling(first, *count);
            *count += 1;
        }
        if call.may_have_children {
            self.siblings.enter(span.id, call.parent, None);
        }
        path
    }

    #[inline(always)]
    fn ungrouped_tally(&mut self, path: PathId) -> u32 {
        while self.tallies.len() <= path.index() {
            self.tallies.push(Tally::new(PathId::at(self.tallies.len()), Group::default()));
        }
        path.index() as u32
    }

    /// The index of a tally, which is added if it is new.
    #[inline(always)]
    fn tally(&mut self, group: Group, path: PathId) -> u32 {
        let Some(grouped) = &mut self.grouped else { return self.ungrouped_tally(path) };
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
                let child = self.paths.child(path, name);
                path = Some(child);
                let tally = self.tally(Group::default(), child);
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
