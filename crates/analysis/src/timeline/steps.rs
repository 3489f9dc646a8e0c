//! A profile's steps, and which of them were asked for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::Answer;
use super::Span;
use super::marks::Marks;
use crate::SelectionError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Steady,
    Warmup,
    Unselected,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) anchor: u32,
    /// Its place in the list of steps.
    pub(crate) index: u32,
    /// Stands for its name. Only steps of one name are compared.
    pub(crate) series: u32,
    /// The file's, or else its place in its series.
    pub(crate) number: i64,
    pub(crate) start_ns: i64,
    pub(crate) duration_ps: u64,
    pub(crate) phase: Phase,
    /// Whether its snapshot was saved because of it.
    pub(crate) is_trigger: bool,
    /// Whether a ring had overwritten some of what is inside it.
    pub(crate) is_partly_overwritten: bool,
    /// How its arguments answer the question that was asked.
    pub(crate) answer: Answer,
    has_number: bool,
}

/// Steps are compared with those of their name and their group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepKind {
    pub(crate) series: u32,
    pub(crate) group: u32,
}

impl Step {
    pub(super) fn new(span: &Span<'_>, marks: &Marks, anchor: u32, series: u32, start_ns: i64) -> Self {
        let (number, has_number) = (marks.step_number.unwrap_or(0), marks.step_number.is_some());
        let Marks { is_trigger, is_partly_overwritten, .. } = *marks;
        let (duration_ps, phase, answer) = (span.duration_ps, Phase::Steady, Answer::UNASKED);
        Self {
            anchor,
            index: 0,
            series,
            number,
            start_ns,
            duration_ps,
            phase,
            is_trigger,
            is_partly_overwritten,
            answer,
            has_number,
        }
    }

    pub(crate) fn kind(&self) -> StepKind {
        StepKind { series: self.series, group: self.answer.group }
    }

    pub(crate) fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add_unsigned(self.duration_ps / 1000)
    }
}

pub(crate) struct StepFilter<'a> {
    pub(crate) root: Option<&'a str>,
    pub(crate) warmup: usize,
    pub(crate) numbers: Option<&'a RangeInclusive<i64>>,
}

pub(crate) struct Steps<'a> {
    /// In order of start, so a step comes before those inside it.
    pub(crate) all: Vec<Step>,
    /// By series.
    pub(crate) names: Vec<&'a str>,
    /// What is outside every step is warm-up until then, and steady from then on, unless only steps are selected.
    steady_from_ns: i64,
    selects_only_steps: bool,
}

impl<'a> Steps<'a> {
    pub(super) fn new(mut all: Vec<Step>, series: HashMap<&'a str, u32>) -> Self {
        all.sort_unstable_by_key(|step| (step.start_ns, step.anchor));
        let (mut names, mut counts) = (vec![""; series.len()], vec![0; series.len()]);
        series.into_iter().for_each(|(name, index)| names[index as usize] = name);
        for (step, index) in all.iter_mut().zip(0..) {
            step.index = index;
            let count = &mut counts[step.series as usize];
            if !step.has_number {
                step.number = *count;
            }
            *count += 1;
        }
        Self { all, names, steady_from_ns: i64::MIN, selects_only_steps: false }
    }

    /// Gives each step its phase. `around` says where in the list the step around one is.
    pub(super) fn select(
        &mut self,
        filter: &StepFilter<'_>,
        around: impl Fn(&Step) -> Option<usize>,
    ) -> Result<(), SelectionError> {
        if self.all.is_empty() {
            return match filter.root {
                Some(root) => Err(SelectionError::NoSuchRoot(root.into())),
                None if filter.warmup > 0 || filter.numbers.is_some() => Err(SelectionError::NoSteps),
                None => Ok(()),
            };
        }
        let numbers = self.all.iter().map(|step| step.number);
        let numbers = numbers.clone().min().unwrap_or(0)..=numbers.max().unwrap_or(0);
        let none_left = SelectionError::NoStepSelected { count: self.all.len(), numbers };
        if filter.warmup > 0 {
            self.steady_from_ns = self.mark_warmup(filter.warmup, &around).ok_or(none_left.clone())?;
        }
        if let Some(numbers) = filter.numbers {
            self.selects_only_steps = true;
            for index in 0..self.all.len() {
                let is_in_selected =
                    around(&self.all[index]).is_some_and(|outer| self.all[outer].phase == Phase::Steady);
                let step = &mut self.all[index];
                if step.phase == Phase::Steady && !is_in_selected && !numbers.contains(&step.number) {
                    step.phase = Phase::Unselected;
                }
            }
        }
        if self.all.iter().any(|step| step.phase == Phase::Steady) { Ok(()) } else { Err(none_left) }
    }

    /// Marks the first steps of each name, and returns the start of the first after them. A name
    /// with no more steps than that, such as one around all the rest, goes by when they end.
    fn mark_warmup(&mut self, warmup: usize, around: impl Fn(&Step) -> Option<usize>) -> Option<i64> {
        let (mut counts, mut seen) = (vec![0; self.names.len()], vec![0; self.names.len()]);
        self.all.iter().for_each(|step| counts[step.series as usize] += 1);
        let mut steady_from_ns = None;
        for index in 0..self.all.len() {
            let is_in_warmup = around(&self.all[index]).is_some_and(|outer| self.all[outer].phase == Phase::Warmup);
            let step = &mut self.all[index];
            let series = step.series as usize;
            seen[series] += 1;
            if is_in_warmup || (counts[series] > warmup && seen[series] <= warmup) {
                step.phase = Phase::Warmup;
            } else if counts[series] > warmup {
                steady_from_ns.get_or_insert(step.start_ns);
            }
        }
        let steady_from_ns = steady_from_ns?;
        let earlier =
            self.all.iter_mut().filter(|step| step.start_ns < steady_from_ns && step.end_ns() <= steady_from_ns);
        earlier.for_each(|step| step.phase = Phase::Warmup);
        Some(steady_from_ns)
    }

    /// For a span that belongs to no step.
    pub(super) fn phase_outside(&self, start_ns: i64) -> Phase {
        match start_ns {
            _ if self.selects_only_steps => Phase::Unselected,
            _ if start_ns < self.steady_from_ns => Phase::Warmup,
            _ => Phase::Steady,
        }
    }

    /// The steps in these phases that meet the question's conditions, shortest first.
    pub(crate) fn by_kind(&self, phases: &[Phase]) -> BTreeMap<StepKind, Vec<&Step>> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        let selected = self.all.iter().filter(|step| phases.contains(&step.phase) && step.answer.is_matched);
        selected.for_each(|step| kinds.entry(step.kind()).or_default().push(step));
        kinds.values_mut().for_each(|steps| steps.sort_unstable_by_key(|step| (step.duration_ps, step.start_ns)));
        kinds
    }
}
