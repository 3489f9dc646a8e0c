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
use std::ops::{Deref, DerefMut};

use tracewright_model::internal::{Model, Phase, Step, StepKind, trigger_name};
use tracewright_process::internal::parallel;
use tracewright_xplane::Space;

pub use self::step::{AllocationExcess, Cause, FunctionExcess, PathExcess, Relation, SlowStep, Suspect};
use self::typical::Contrast;
pub use self::usage::Usage;
use self::waterfall::Waterfall;
use crate::least::least;
pub use crate::open::{OpenSpan, ThreadState};
use crate::summary::{StepSummary, ThreadTime};
use crate::{Health, Question, Selection, SelectionError};

/// Which steps [`Slowest`] or a report explains.
///
/// The options dereference to their [`Selection`], so `options.root` is `options.selection.root`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowestOptions {
    /// The steps, and the question. Each step is set against its own group, and by its time for each unit.
    pub selection: Selection,
    /// How many to explain. The default is 3.
    pub top: usize,
}

impl Default for SlowestOptions {
    fn default() -> Self {
        Selection::default().into()
    }
}

impl From<Selection> for SlowestOptions {
    fn from(selection: Selection) -> Self {
        Self { selection, top: 3 }
    }
}

impl Deref for SlowestOptions {
    type Target = Selection;

    fn deref(&self) -> &Selection {
        &self.selection
    }
}

impl DerefMut for SlowestOptions {
    fn deref_mut(&mut self) -> &mut Selection {
        &mut self.selection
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

    /// Explains the slowest of the steps that the options select.
    ///
    /// # Errors
    ///
    /// If it has no steps, or the options select none.
    pub fn with_options(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let mut selection = options.selection.clone();
        if selection.root.is_none() {
            selection.root = trigger_name(space).map(String::from);
        }
        Ok(Self::of_model(&Model::with_selection(space, &selection)?, options)?.0)
    }

    /// Also gives a waterfall for each slow step.
    pub(crate) fn of_model(
        model: &Model<'_>,
        options: &SlowestOptions,
    ) -> Result<(Self, Vec<Waterfall>), SelectionError> {
        if model.steps.all.is_empty() {
            return Err(SelectionError::NoSteps);
        }
        let explain = || {
            let mut kinds = model.steps.by_kind(&[Phase::Steady, Phase::Unselected]);
            if options.question.per.is_some() {
                for steps in kinds.values_mut() {
                    steps.retain(|step| step.answer.units.is_some());
                    steps.sort_by(|a, b| typical::cost(a).total_cmp(&typical::cost(b)));
                }
            }
            if !kinds.values().flatten().any(|step| step.phase == Phase::Steady) {
                return Err(SelectionError::NothingMatches);
            }
            let peers = kinds.iter().map(|(&kind, steps)| (kind, typical::peers(steps, model))).collect();
            Ok(explain::all(&choose(&peers, model, options), model))
        };
        let (explained, steps) = parallel::join(model.steps.all.len(), explain, || StepSummary::of(model, false));
        let (slowest, waterfalls): (Vec<_>, _) = explained?.into_iter().unzip();
        let (space, may_be_hung) = (model.space, slowest.first().is_none_or(|step| step.is_clipped));
        let has_open_spans = space.clipped_spans() > 0 && (may_be_hung || space.is_recovered());
        let this = Self {
            health: Health::of(model),
            steps,
            slowest,
            open_spans: if has_open_spans { OpenSpan::all(model) } else { Vec::new() },
            threads: ThreadTime::of(space),
            question: options.question.clone(),
        };
        Ok((this, waterfalls))
    }
}

type ByKind<'m> = BTreeMap<StepKind, Vec<&'m Step>>;

/// The steps to explain: a snapshot's trigger, and then by excess.
fn choose<'m>(peers: &'m ByKind<'m>, model: &'m Model<'_>, options: &SlowestOptions) -> Vec<Contrast<'m>> {
    let compare = |step: &'m Step| Contrast::new(step, peers.get(&step.kind()).map_or(&[], Vec::as_slice));
    let is_asked_about =
        |step: &&Step| step.answer.is_matched && (options.question.per.is_none() || step.answer.units.is_some());
    let steps = || model.steps.all.iter().filter(is_asked_about);
    let device_costs: BTreeMap<_, _> =
        peers.iter().map(|(&kind, peers)| (kind, typical::device_cost(peers, model))).collect();
    let claim = |step: &'m Step| {
        let comparison = compare(step);
        let excess_ps = comparison.excess_ps.max(typical::device_excess_ps(step, device_costs[&step.kind()], model));
        let is_slow = comparison.typical_ps.is_some() && excess_ps > 0;
        let among_equals = (step.kind(), Reverse((typical::cost(step).to_bits(), step.duration_ps, step.id)));
        (is_slow || options.steps.is_some()).then_some(((Reverse(excess_ps), among_equals), step.id.index()))
    };
    let claims = steps().filter(|step| step.phase == Phase::Steady && !step.is_trigger).filter_map(claim);
    let slow = least(claims, options.top).map(|index| &model.steps.all[index]);
    let trigger = steps().find(|step| step.is_trigger && (options.steps.is_none() || step.phase == Phase::Steady));
    trigger.into_iter().chain(slow).take(options.top).map(compare).collect()
}
