//! When each step ran and how long it took.

use std::cmp::Reverse;

use tracewright_model::internal::{Model, Phase, Step, StepKind};

use super::Argument;
use crate::Question;
use crate::percentile::rank;
use crate::slowest::SlowStep;
use crate::text::in_group;
use crate::text::label;

const MAX_KINDS: usize = 3;
/// A chart of fewer points says nothing that a sentence does not.
const LEAST_STEPS: usize = 4;

/// The steps of one name and group.
#[derive(Debug)]
pub struct Latencies {
    /// The steps' name, with their group.
    pub title: String,
    /// Shortest first. There are at least a few.
    pub steps: Vec<Timing>,
    /// The slow steps among them, each with its place in the list of those, from 1.
    pub slow: Vec<(usize, Timing)>,
    /// The argument that best explains their times, if any varies.
    pub argument: Option<Argument>,
}

/// One step's start on the file's time axis, and its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Timing {
    pub start_ns: i64,
    pub duration_ps: u64,
}

impl Timing {
    fn of(step: &Step) -> Self {
        Self { start_ns: step.start_ns, duration_ps: step.duration_ps }
    }
}

impl Latencies {
    /// The kinds that have slow steps come first, and then those that take longest together.
    pub(super) fn of(model: &Model<'_>, slow: &[SlowStep], question: &Question) -> Vec<Self> {
        let describe = |(kind, steps): (StepKind, Vec<_>)| {
            let name = model.steps.name(kind.series);
            let group = model.group_name(kind.group);
            // A group that `slowest` found by itself has no chart of its own.
            let is_in_group = |slow: &SlowStep| slow.grouped_by.is_some() || slow.group == group;
            let own = slow.iter().zip(1..).filter(|(slow, _)| slow.name == name && is_in_group(slow));
            let marks = own.filter_map(|(slow, place)| {
                let is_it = |step: &&&Step| (step.start_ns, step.number) == (slow.start_ns, slow.number);
                Some((place, *steps.iter().rfind(is_it)?))
            });
            (label(&in_group(name, group.as_deref(), question)), marks.collect::<Vec<_>>(), steps)
        };
        let kinds = model.steps.by_kind(&[Phase::Steady]).into_iter().filter(|(_, steps)| steps.len() >= LEAST_STEPS);
        let mut kinds: Vec<_> = kinds.map(describe).collect();
        kinds.sort_by_cached_key(|(_, marks, steps)| {
            let total_ps: u128 = steps.iter().map(|step| u128::from(step.duration_ps)).sum();
            (marks.first().map_or(usize::MAX, |&(place, _)| place), Reverse(total_ps))
        });
        let finish = |(title, marks, steps): (String, Vec<(usize, &Step)>, Vec<&Step>)| Self {
            title,
            argument: Argument::best(&steps, &marks, model, question.per.as_deref()),
            steps: steps.iter().map(|step| Timing::of(step)).collect(),
            slow: marks.into_iter().map(|(place, step)| (place, Timing::of(step))).collect(),
        };
        kinds.into_iter().take(MAX_KINDS).map(finish).collect()
    }

    /// By nearest rank.
    pub fn percentile_ps(&self, percent: usize) -> u64 {
        self.steps[rank(self.steps.len(), percent)].duration_ps
    }
}
