//! Which steps a selection takes.

use super::{Phase, Steps};
use crate::{Selection, SelectionError};

impl Steps {
    /// Gives each step its phase.
    pub(crate) fn select(&mut self, selection: &Selection) -> Result<(), SelectionError> {
        if self.all.is_empty() {
            return match &selection.root {
                Some(root) => Err(SelectionError::NoSuchRoot(root.clone())),
                None if selection.warmup > 0 || selection.steps.is_some() => Err(SelectionError::NoSteps),
                None => Ok(()),
            };
        }
        if selection.warmup > 0 {
            self.steady_from_ns = self.mark_warmup(selection.warmup).ok_or_else(|| self.none_is_selected())?;
        }
        if let Some(numbers) = &selection.steps {
            self.selects_only_steps = true;
            for index in 0..self.all.len() {
                let is_in_selected = self.is_inside(index, Phase::Steady);
                let step = &mut self.all[index];
                if step.phase == Phase::Steady && !is_in_selected && !numbers.contains(&step.number) {
                    step.phase = Phase::Unselected;
                }
            }
        }
        if self.all.iter().any(|step| step.phase == Phase::Steady) { Ok(()) } else { Err(self.none_is_selected()) }
    }

    /// Selects no step, for an answer whose steps are not among the profile's events.
    pub fn leave_all_out(&mut self) {
        for step in &mut self.all {
            step.phase = Phase::Unselected;
        }
    }

    fn none_is_selected(&self) -> SelectionError {
        let numbers = || self.all.iter().map(|step| step.number);
        let numbers = numbers().min().unwrap_or(0)..=numbers().max().unwrap_or(0);
        SelectionError::NoStepSelected { count: self.all.len(), numbers }
    }

    /// Whether the step around the one at this index has this phase.
    fn is_inside(&self, index: usize, phase: Phase) -> bool {
        self.all[index].outer.is_some_and(|outer| self[outer].phase == phase)
    }

    /// Marks the first steps of each name, and returns the start of the first after them. A name with no more steps
    /// than that, such as one around all the rest, goes by when they end.
    fn mark_warmup(&mut self, warmup: usize) -> Option<i64> {
        let (mut counts, mut seen) = (vec![0; self.names.len()], vec![0; self.names.len()]);
        for step in &self.all {
            counts[step.series.index()] += 1;
        }
        let mut steady_from_ns = None;
        for index in 0..self.all.len() {
            let is_in_warmup = self.is_inside(index, Phase::Warmup);
            let step = &mut self.all[index];
            let series = step.series.index();
            seen[series] += 1;
            if is_in_warmup || (counts[series] > warmup && seen[series] <= warmup) {
                step.phase = Phase::Warmup;
            } else if counts[series] > warmup {
                steady_from_ns.get_or_insert(step.start_ns);
            }
        }
        let steady_from_ns = steady_from_ns?;
        for step in &mut self.all {
            if step.start_ns < steady_from_ns && step.end_ns() <= steady_from_ns {
                step.phase = Phase::Warmup;
            }
        }
        Some(steady_from_ns)
    }
}
