//! Adding up one plane's spans.

use foldhash::HashMap;
use tracewright_record::internal::Heap;

use super::by_step::StepKeys;
use super::counters::Counters;
use super::operations::as_operation;
use super::sampled::{BySpan, Bytes};
use super::steps::Counts;
use super::sums::Sums;
use super::{Effort, GroupBy, Row, SummaryOptions, passes};
use crate::path::{ASIDE, Paths, ROOT};
use crate::question::Answers;
use crate::timeline::Answer;
use crate::timeline::{Coverage, Kind, Launches, Nesting, Owners, Ownership, Phase, Role, Span, Thread};

/// Enough for every path of a model.
const RECENT: usize = 1024;

/// How many there have been of each path, if they are numbered.
type Siblings = Option<Box<HashMap<u32, u32>>>;

/// A span that is around the current one.
struct Parent {
    group: u32,
    path: u32,
    is_counted: bool,
    /// The index of the step that its self time is work for.
    works_for: Option<u32>,
    /// Whether it is, or is in, a span whose functions are asked for.
    is_inside: bool,
    coverage: Coverage,
    children: Siblings,
}

/// Where the walk of one thread is.
struct Walk {
    thread: u32,
    nesting: Nesting<Parent>,
    /// The device time that the current span and its children launched.
    device_ps: u128,
    /// The anchor of the last parentless span's step, and the parentless spans in that step.
    outermost: (Option<u32>, Siblings),
}

pub(super) struct Fold<'a> {
    options: &'a SummaryOptions,
    answers: Option<&'a Answers<'a>>,
    samples: Option<&'a mut BySpan>,
    launches: Option<&'a Launches>,
    /// By step.
    efforts: &'a mut [Effort],
    paths: Paths<'a>,
    /// Recent lookups by parent and the file's id for a name, which spare hashing the name.
    recent: Box<[Option<(u32, i64, u32)>; RECENT]>,
    /// By group, and then by path.
    sums: Vec<Vec<Sums>>,
    pub(super) counters: Counters<'a>,
}

impl<'a> Fold<'a> {
    pub(super) fn new(
        options: &'a SummaryOptions,
        answers: Option<&'a Answers<'a>>,
        samples: Option<&'a mut BySpan>,
        launches: Option<&'a Launches>,
        efforts: &'a mut [Effort],
        counters: Counters<'a>,
    ) -> Self {
        Self {
            options,
            answers,
            samples,
            launches,
            efforts,
            paths: Paths::default(),
            recent: Box::new([None; RECENT]),
            sums: Vec::new(),
            counters,
        }
    }

    pub(super) fn add_thread(&mut self, thread: &Thread<'a>, owners: &Owners<'_>) {
        let (mut owner_of, mut walk) = (
            owners.finder(thread),
            Walk { thread: thread.index as u32, nesting: Nesting::new(), device_ps: 0, outermost: (None, None) },
        );
        let mut answer_of = self.answers.map(|answers| answers.finder(thread));
        let mut launched_by = self.launches.map(|launches| launches.finder(thread));
        thread.walk(|span| {
            let ownership = owner_of(span);
            walk.device_ps = launched_by.as_mut().map_or(0, |launched_by| launched_by(span));
            let answer = answer_of.as_mut().map_or(Answer::UNASKED, |answer_of| answer_of(span, &ownership));
            let is_lifetime =
                ownership.anchor.is_some_and(|anchor| owners.survey.anchors[anchor].role == Role::Lifetime);
            if span.kind == Kind::Sample {
                if ownership.phase == Phase::Steady && passes(&self.options.name, span.event.name()) {
                    self.counters.add(span);
                }
            } else if !self.options.operations {
                self.add_span(span, &ownership, &answer, is_lifetime, &mut walk);
            } else if let Some(operation) = as_operation(span) {
                self.add_span(&operation, &ownership, &answer, is_lifetime, &mut walk);
            }
        });
    }

    #[inline(always)]
    fn add_span(
        &mut self,
        span: &Span<'a>,
        ownership: &Ownership<'_>,
        answer: &Answer,
        is_lifetime: bool,
        walk: &mut Walk,
    ) {
        let &Ownership { step, is_step, is_stolen, .. } = ownership;
        let phase = if answer.is_matched { ownership.phase } else { Phase::Unselected };
        let mut parent = walk.nesting.parent_of(span);
        let above = match self.options.by {
            GroupBy::Name => ROOT,
            GroupBy::Path if span.kind == Kind::Activity => ASIDE,
            GroupBy::Path if is_stolen => ROOT,
            GroupBy::Path => parent.as_ref().map_or(ROOT, |parent| parent.path),
        };
        let mut path = if is_lifetime {
            // The row of the span's own name is that of its polls.
            self.paths.child(above, format!("{} (lifetime)", span.event.name()), 0)
        } else {
            self.first_path(above, span)
        };
        // Steps have numbers of their own.
        if self.options.numbered && !is_step && !is_lifetime && !is_stolen {
            let anchor = step.map(|step| step.anchor);
            if parent.is_none() && (anchor.is_none() || anchor != walk.outermost.0) {
                walk.outermost = (anchor, None);
            }
            let siblings = parent.as_mut().map_or(&mut walk.outermost.1, |parent| &mut parent.children);
            let count = siblings.get_or_insert_default().entry(path).or_default();
            path = self.paths.child(above, span.event.name(), *count);
            *count += 1;
        }
        let sums = slot(slot(&mut self.sums, answer.group), path);
        sums.add(span, phase, step);
        let mut works_for = None;
        if phase == Phase::Steady {
            sums.add_nesting(span, walk.thread, walk.device_ps);
            sums.add_units(span, answer);
            if let Some(step) = step.filter(|_| span.kind == Kind::Nested) {
                let is_wait = sums.is_wait(span);
                self.efforts[step.index as usize].add(span.duration_ps, is_wait);
                works_for = (!is_wait).then_some(step.index);
            }
            if let Some(step) = step.filter(|_| self.options.keeps_each_step) {
                sums.by_step.get_or_insert_default().add(span, step, answer, self.options.question.per.is_some());
            }
        }
        let mut is_inside = false;
        if let Some(samples) = &mut self.samples {
            is_inside = self.options.inside.as_deref() == Some(span.event.name())
                || !is_stolen && parent.as_ref().is_some_and(|parent| parent.is_inside);
            let bytes = (phase == Phase::Steady).then(|| samples.take(walk.thread, span.index, is_inside));
            sums.bytes.add(bytes.flatten().unwrap_or_default());
        }
        if let Some(parent) = parent.filter(|parent| parent.is_counted) {
            let taken_ps = parent.coverage.add(span);
            self.sums[parent.group as usize][parent.path as usize].self_ps -= u128::from(taken_ps);
            parent.works_for.into_iter().for_each(|step| self.efforts[step as usize].give_to_child(taken_ps));
        }
        let (is_counted, coverage) = (phase == Phase::Steady, Coverage::of(span));
        walk.nesting.enter(
            span,
            Parent { group: answer.group, path, is_counted, works_for, is_inside, coverage, children: None },
        );
    }

    /// Adds the bytes that are known only by path. A path whose spans are all gone gets a row without calls.
    pub(super) fn add_holdings(&mut self, heap: &'a Heap) {
        for holding in heap.holdings.iter().filter(|holding| holding.allocated_bytes > 0 || holding.live_bytes > 0) {
            let (names, mut path) = (heap.paths.spelled(holding.holder.path), ROOT);
            let first = if self.options.by == GroupBy::Name { names.len().saturating_sub(1) } else { 0 };
            for &name in &names[first..] {
                path = self.paths.child(path, name, 0);
                slot(slot(&mut self.sums, 0), path).takes_thread_time = true;
            }
            if path != ROOT {
                let bytes = Bytes::new(holding.allocated_bytes, holding.live_bytes, holding.holder.is_inferred);
                self.sums[0][path as usize].bytes.add(bytes);
            }
        }
    }

    /// The path of a span that is the first of its name under its parent.
    #[inline]
    fn first_path(&mut self, above: u32, span: &Span<'a>) -> u32 {
        let id = span.event.name_id();
        let recent = &mut self.recent[(above as usize).wrapping_mul(37).wrapping_add(id as usize) % RECENT];
        match *recent {
            Some((known_above, known_id, path)) if (known_above, known_id) == (above, id) => path,
            _ if self.options.by == GroupBy::Name => {
                recent.insert((above, id, self.paths.exact_child(above, span.event.name().into(), 0))).2
            }
            _ => recent.insert((above, id, self.paths.child(above, span.event.name(), 0))).2,
        }
    }

    /// For each group, a row for every path up to its last, in the order of their numbers. Shares are not filled in.
    pub(super) fn into_rows(self, steps: &Counts, step_keys: Option<&StepKeys>) -> Vec<Vec<Row>> {
        let path = self.paths.finish();
        let rows = |(sums, group): (Vec<Sums>, u32)| {
            let name = self.answers.and_then(|answers| answers.group_name(group));
            let row = |(mut sums, index): (Sums, u32)| {
                let by_step = sums.by_step.take().zip(step_keys).map(|(sums, keys)| sums.finish(keys));
                let row = sums.into_row(path(index), group, steps, self.options);
                let device_ps = row.device_ps.filter(|_| self.launches.is_some());
                Row { group: name.clone(), by_step: by_step.unwrap_or_default(), device_ps, ..row }
            };
            sums.into_iter().zip(0..).map(row).collect()
        };
        self.sums.into_iter().zip(0..).map(rows).collect()
    }
}

#[inline(always)]
fn slot<T: Default>(list: &mut Vec<T>, index: u32) -> &mut T {
    if list.len() <= index as usize {
        list.resize_with(index as usize + 1, T::default);
    }
    &mut list[index as usize]
}
