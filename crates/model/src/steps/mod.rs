//! The table of steps. With a root, the requests of that name are the steps.

mod groups;
mod phases;
mod roots;
mod twins;

use std::collections::BTreeMap;
use std::mem;
use std::ops::{Index, Range};
use std::sync::OnceLock;

use foldhash::HashMap;
use tracewright_xplane::Event;
use tracewright_xplane::internal::Marks;

use crate::ids::{SeriesId, SpanId, StepId};
use crate::question::{Answer, Group};
use crate::table::{Found, SpanTable, flag};
use crate::ties::Link;

/// How a step or a span stands to the selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The step or span is selected.
    Steady,
    /// The step or span is left out as a part of the warm-up.
    Warmup,
    /// The step or span is left out for another reason.
    Unselected,
}

/// One step or request.
#[derive(Debug)]
pub struct Step {
    /// The step's place among all the steps.
    pub id: StepId,
    /// The span that it is.
    pub span: SpanId,
    /// Stands for its name.
    pub series: SeriesId,
    /// The step that it is inside, on its own thread.
    pub outer: Option<StepId>,
    /// The file's number for it, or else its place in its series.
    pub number: i64,
    /// On the axis that all threads share.
    pub start_ns: i64,
    /// How long it took.
    pub duration_ps: u64,
    /// Whether it is selected.
    pub phase: Phase,
    /// Whether its snapshot was saved because of it.
    pub is_trigger: bool,
    /// Whether a ring had overwritten some of what is inside it.
    pub is_partly_overwritten: bool,
    /// Whether it was still open at the end.
    pub is_clipped: bool,
    /// For an activity: the system's id of the thread that began it.
    pub began_on: Option<i64>,
    /// Whether that thread ended it too, and had no other request meanwhile. Its spans are then the request's.
    pub is_inline: bool,
    /// How its arguments answer the question that was asked.
    pub answer: Answer,
    /// Whether its number is the file's.
    pub has_number: bool,
}

/// Steps are compared with those of their name and their group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct StepKind {
    pub series: SeriesId,
    pub group: Group,
}

impl Step {
    /// The step gets its id and its series when all the steps are known.
    pub(crate) fn new(span: SpanId, start_ns: i64, event: &Event<'_>, marks: &Marks) -> Self {
        Self {
            id: StepId::at(0),
            span,
            series: SeriesId::at(0),
            outer: None,
            number: marks.step_number.unwrap_or(0),
            start_ns,
            duration_ps: event.duration_ps().max(0) as u64,
            phase: Phase::Steady,
            is_trigger: marks.is_trigger,
            is_partly_overwritten: marks.is_partly_overwritten,
            is_clipped: marks.is_clipped,
            began_on: None,
            is_inline: false,
            answer: Answer::UNASKED,
            has_number: marks.step_number.is_some(),
        }
    }

    /// Which steps it is compared with.
    pub fn kind(&self) -> StepKind {
        StepKind { series: self.series, group: self.answer.group }
    }

    /// On the axis that all threads share.
    #[inline]
    pub fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add_unsigned(self.duration_ps / 1000)
    }

    /// From its start to its end.
    pub fn nanos(&self) -> Range<i64> {
        self.start_ns..self.end_ns()
    }

    /// Whether it is selected, and meets the question's conditions.
    pub fn counts(&self) -> bool {
        self.phase == Phase::Steady && self.answer.is_matched
    }
}

/// A profile's steps.
pub struct Steps {
    /// In order of start, so a step comes before those inside it.
    pub all: Vec<Step>,
    /// By series.
    names: Vec<String>,
    /// The steps that meet the question's conditions, shortest first, each with its phase. Made on first use.
    by_kind: OnceLock<BTreeMap<StepKind, Vec<(StepId, Phase)>>>,
    /// What began before this moment and belongs to no step is warm-up.
    pub steady_from_ns: i64,
    /// Whether what belongs to no step is left out.
    pub(crate) selects_only_steps: bool,
}

impl Index<StepId> for Steps {
    type Output = Step;

    #[inline(always)]
    fn index(&self, id: StepId) -> &Step {
        &self.all[id.index()]
    }
}

impl Steps {
    /// Flags the steps' spans. Also gives the ties from TensorFlow's steps to their groups' spans, and between [twins].
    pub(crate) fn find(table: &mut SpanTable<'_>, found: &mut [Found], has_root: bool) -> (Self, Vec<Link>) {
        let mut all = Vec::with_capacity(found.iter().map(|found| found.steps.len()).sum());
        let mut grouped = Vec::new();
        for found in found.iter_mut() {
            all.extend(mem::take(&mut found.steps));
            grouped.extend(mem::take(&mut found.grouped));
        }
        let mut ties = Vec::new();
        if has_root {
            ties = twins::join(table, found, &mut all);
            roots::keep_steps(table, &mut all, found.iter_mut().flat_map(|found| mem::take(&mut found.polls)));
        }
        if !grouped.is_empty() {
            ties.extend(groups::add_steps(table, &grouped, &mut all));
        }
        for tie in &ties {
            table.set(tie.to, flag::MARKED);
        }
        let triggering = found.iter().find_map(|found| found.polled_trigger).and_then(|polled| {
            let mut lifetimes = found.iter().flat_map(|found| &found.lifetimes);
            lifetimes.rfind(|&&(_, id)| id == polled).map(|&(span, _)| span)
        });

        let (mut series, mut names) = (HashMap::<String, SeriesId>::default(), Vec::new());
        for step in &mut all {
            table.set(step.span, flag::MARKED | flag::STEP);
            step.is_trigger |= Some(step.span) == triggering;
            let name = table.span(step.span).step_name();
            step.series = series.get(name).copied().unwrap_or(SeriesId::at(names.len()));
            if step.series.index() == names.len() {
                series.insert(name.into(), step.series);
                names.push(name.to_owned());
            }
        }
        all.sort_by_key(|step| step.start_ns);
        let mut counts = vec![0; names.len()];
        for (index, step) in all.iter_mut().enumerate() {
            step.id = StepId::at(index);
            if !step.has_number {
                step.number = counts[step.series.index()];
            }
            counts[step.series.index()] += 1;
        }
        (Self { all, names, by_kind: OnceLock::new(), steady_from_ns: i64::MIN, selects_only_steps: false }, ties)
    }

    /// What the steps of a series are called.
    pub fn name(&self, series: SeriesId) -> &str {
        &self.names[series.index()]
    }

    /// Whether any step has this name.
    pub fn has_name(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    /// The steps in these phases that meet the question's conditions, shortest first.
    pub fn by_kind(&self, phases: &[Phase]) -> BTreeMap<StepKind, Vec<&Step>> {
        let mut kinds = BTreeMap::new();
        for (&kind, steps) in self.by_kind.get_or_init(|| self.sort_by_kind()) {
            let steps: Vec<_> =
                steps.iter().filter(|(_, phase)| phases.contains(phase)).map(|&(id, _)| &self[id]).collect();
            if !steps.is_empty() {
                kinds.insert(kind, steps);
            }
        }
        kinds
    }

    fn sort_by_kind(&self) -> BTreeMap<StepKind, Vec<(StepId, Phase)>> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for step in self.all.iter().filter(|step| step.answer.is_matched) {
            kinds.entry(step.kind()).or_default().push((step.duration_ps, step.id, step.phase));
        }
        let sorted = |mut steps: Vec<(u64, StepId, Phase)>| {
            steps.sort_unstable_by_key(|&(picos, id, _)| u128::from(picos) << 32 | id.index() as u128);
            steps.into_iter().map(|(_, id, phase)| (id, phase)).collect()
        };
        kinds.into_iter().map(|(kind, steps)| (kind, sorted(steps))).collect()
    }

    /// Adds each step's figure to that of the step around it, innermost first. `figures` are by step.
    pub fn hand_outwards<T: Copy>(&self, figures: &mut [T], add: impl Fn(&mut T, T)) {
        for step in self.all.iter().rev() {
            if let Some(outer) = step.outer {
                let inner = figures[step.id.index()];
                add(&mut figures[outer.index()], inner);
            }
        }
    }
}
