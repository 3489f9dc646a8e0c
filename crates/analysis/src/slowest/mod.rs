//! Why the slowest steps were slow.

mod anatomy;
mod bars;
mod cause;
mod entries;
mod examine;
mod excess;
mod explain;
mod growth;
mod queues;
mod step;
mod suspects;
mod text;
mod typical;
mod usage;
pub(crate) mod waterfall;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tracewright_record::internal::keys::TRIGGER;
use tracewright_xplane::Space;
use tracewright_xplane::internal::stat_names;

pub use self::step::{AllocationExcess, Cause, FunctionExcess, PathExcess, Relation, SlowStep, Suspect};
use self::typical::Comparison;
pub use self::usage::Usage;
use self::waterfall::Waterfall;
pub use crate::open::{OpenSpan, ThreadState};
use crate::reading::Reading;
use crate::sampled::Samples;
use crate::summary::{StepSummary, ThreadTime};
use crate::timeline::{Phase, Step, StepFilter};
use crate::vitals::Vitals;
use crate::{Health, Question, SelectionError};

/// Which steps [`Slowest`] explains.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowestOptions {
    /// Takes the spans of this name, such as requests, as the steps.
    pub root: Option<String>,
    /// How many to explain. The default is 3.
    pub top: usize,
    /// Leaves out the first so many steps of each name.
    pub warmup: usize,
    /// Explains only the steps with these numbers. The typical step is still taken from all of them.
    pub steps: Option<RangeInclusive<i64>>,
    /// Selects steps by their arguments, sets each against its own group, and compares the time for each unit.
    pub question: Question,
}

impl Default for SlowestOptions {
    fn default() -> Self {
        Self { root: None, top: 3, warmup: 0, steps: None, question: Question::default() }
    }
}

/// The steps that most exceed the typical one of their name and group.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Slowest {
    /// What to know before trusting the rest.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub health: Health,
    /// One entry for each name and group of step, longest in total first.
    pub steps: Vec<StepSummary>,
    /// A snapshot's trigger, and then by excess. No other step is here unless it is longer than the typical one, or
    /// was asked for by its number.
    /// A step with over a quarter more device time than is typical is ranked by that excess, if it is the greater.
    pub slowest: Vec<SlowStep>,
    /// Where each thread was at the end. It is empty if the first of [`slowest`](Self::slowest) had ended by then.
    pub open_spans: Vec<OpenSpan>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
    #[cfg_attr(feature = "serde", serde(skip))]
    question: Question,
}

impl Slowest {
    /// Explains a profile's three slowest steps. In a snapshot that a slow span triggered, the spans
    /// of its name are the steps, and it comes first.
    ///
    /// # Errors
    ///
    /// If it has no steps.
    pub fn of(space: &Space) -> Result<Self, SelectionError> {
        Self::with_options(space, &SlowestOptions::default())
    }

    /// The same for the steps that the options select.
    ///
    /// # Errors
    ///
    /// If it has no steps, or the options select none.
    pub fn with_options(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let root = options.root.as_deref().or_else(|| trigger_name(space));
        Reading::with(
            space,
            &StepFilter { root, warmup: options.warmup, numbers: options.steps.as_ref() },
            &options.question,
            |reading| Ok(Self::of_reading(reading, reading.samples().as_ref(), options)?.0),
        )
    }

    /// Also gives a waterfall for each slow step.
    pub(crate) fn of_reading(
        &Reading { space, owners, answers }: &Reading<'_>,
        samples: Option<&Samples>,
        options: &SlowestOptions,
    ) -> Result<(Self, Vec<Waterfall>), SelectionError> {
        let steps = &owners.survey.steps;
        if steps.all.is_empty() {
            return Err(SelectionError::NoSteps);
        }

        let is_measured = |step: &&Step| options.question.per.is_none() || step.answer.units.is_some();
        let is_selected = |step: &&Step| step.phase == Phase::Steady;
        let mut kinds = steps.by_kind(&[Phase::Steady, Phase::Unselected]);
        for steps in kinds.values_mut().filter(|_| options.question.per.is_some()) {
            steps.retain(is_measured);
            steps.sort_by(|a, b| typical::cost(a).total_cmp(&typical::cost(b)));
        }
        if !kinds.values().flatten().any(is_selected) {
            return Err(SelectionError::NothingMatches);
        }
        let peers: BTreeMap<_, _> = kinds.iter().map(|(&kind, steps)| (kind, typical::peers(steps, owners))).collect();
        let compare = |step| Comparison::new(step, peers.get(&Step::kind(step)).map_or(&[], Vec::as_slice));
        let mut slow: Vec<_> = kinds
            .values()
            .flat_map(|steps| steps.iter().rev().copied())
            .filter(|step| is_selected(step) && !step.is_trigger)
            .map(compare)
            .collect();
        let device_costs: BTreeMap<_, _> =
            peers.iter().map(|(&kind, peers)| (kind, typical::device_cost(peers, owners))).collect();
        let excess_ps = |slow: &Comparison<'_>| {
            slow.excess_ps.max(typical::device_excess_ps(slow.step, device_costs[&slow.step.kind()], owners))
        };
        slow.retain(|slow| options.steps.is_some() || slow.typical_ps.is_some() && excess_ps(slow) > 0);
        slow.sort_by_cached_key(|slow| Reverse(excess_ps(slow)));
        let is_named = |step: &&Step| options.steps.is_none() || is_selected(step);
        let trigger = steps
            .all
            .iter()
            .filter(is_measured)
            .filter(is_named)
            .find(|step| step.is_trigger && step.answer.is_matched);
        let slow: Vec<_> = trigger.map(compare).into_iter().chain(slow).take(options.top).collect();

        let vitals = Vitals::of(space);
        let (slowest, waterfalls): (Vec<_>, _) =
            explain::all(&slow, vitals.as_ref(), samples, owners, answers).into_iter().unzip();
        let may_be_hung = slowest.first().is_none_or(|step| step.is_clipped);

        let this = Self {
            health: owners.survey.health.clone(),
            steps: StepSummary::of(owners, answers, false),
            slowest,
            open_spans: if space.clipped_spans() > 0 && (may_be_hung || space.is_recovered()) {
                OpenSpan::all(&owners.survey.threads, vitals.as_ref(), space.is_recovered())
            } else {
                Vec::new()
            },
            threads: ThreadTime::of(space),
            question: options.question.clone(),
        };
        Ok((this, waterfalls))
    }
}

pub(crate) fn trigger_name(space: &Space) -> Option<&str> {
    let planes = space.planes().iter().filter(|plane| stat_names(plane).any(|(_, name)| name == TRIGGER));
    let mut events = planes.flat_map(|plane| plane.lines()).flat_map(|line| line.events());
    events.find(|event| event.arguments().any(|(key, _)| key == TRIGGER)).map(|event| event.name())
}
