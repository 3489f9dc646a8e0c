//! Why the slowest steps were slow.

mod anatomy;
mod bars;
mod cause;
mod entries;
mod examine;
mod excess;
mod explain;
mod findings;
mod growth;
pub(crate) mod hosts;
mod kept;
mod likeness;
mod queues;
mod step;
mod suspects;
mod text;
mod typical;
mod usage;
pub(crate) mod waterfall;

use std::cmp::Reverse;
use std::ops::{Deref, DerefMut};

use tracewright_model::internal::{Model, Phase, Step};
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::REQUEST;
use tracewright_xplane::Space;
use tracewright_xplane::internal::has_event_named;
use tracewright_xplane::internal::whole_run::{WORST_OF_A_KIND, kept_requests};

use self::likeness::Likeness;
pub use self::step::{AllocationExcess, Cause, FunctionExcess, PathExcess, Relation, SlowStep, Suspect};
use self::typical::Contrast;
pub use self::usage::Usage;
use self::waterfall::Waterfall;
use crate::least::least;
pub use crate::open::{BlockedThread, OpenSpan, ThreadState};
use crate::summary::{StepSummary, ThreadTime};
pub use crate::waits::WaitedOn;
use crate::whole_run::kept::{Kept, model_or_stepless};
use crate::whole_run::{Totals, watched_name};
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

/// The steps that most exceed the typical one of their name and group. If a recording has kept its worst requests
/// beyond the profile's events, those are among them.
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
    /// The threads that were blocked on locks then, whether they have spans or not.
    pub blocked_threads: Vec<BlockedThread>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
    #[cfg_attr(feature = "serde", serde(skip))]
    selection: Selection,
    /// Whether the profile can say what a thread was doing.
    #[cfg_attr(feature = "serde", serde(skip))]
    has_vitals: bool,
}

impl Slowest {
    /// Explains a profile's three slowest steps. In a snapshot that a slow span triggered, the spans
    /// of its name are the steps, and it comes first. In a profile without steps, those called `request` are.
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
        let mut options = options.clone();
        options.root = options.root.take().or_else(|| watched_name(space));
        let explain = |options: &SlowestOptions| Ok(Self::of_model(&model_for(space, options)?, options)?.0);
        match explain(&options) {
            Err(SelectionError::NoSteps) if options.root.is_none() && has_requests(space) => {
                options.root = Some(REQUEST.into());
                explain(&options).or(Err(SelectionError::NoSteps))
            }
            outcome => outcome,
        }
    }

    /// Also gives a waterfall for each slow step. The options have the model's root.
    pub(crate) fn of_model(
        model: &Model<'_>,
        options: &SlowestOptions,
    ) -> Result<(Self, Vec<Waterfall>), SelectionError> {
        let (space, root) = (model.space, options.root.as_deref());
        let (totals, kept) = (Totals::chosen(space, options, None)?, Kept::all(space, root));
        let explain = || {
            if model.steps.all.is_empty() {
                return Err(SelectionError::NoSteps);
            }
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
            let likeness =
                Likeness::of(&kinds, options.question.group_by.is_none() && options.question.per.is_none(), model);
            Ok((explain::all(&choose(&likeness, model, options), model, false), likeness))
        };
        let (explained, mut steps) = parallel::join(model.steps.all.len(), explain, || StepSummary::of(model, false));
        let (mut explained, likeness, lack) = match explained {
            Ok((own, likeness)) => (own, Some(likeness), None),
            Err(error) => (Vec::new(), None, Some(error)),
        };
        let mut health = Health::with_coverage(model, totals.as_ref(), "The figures in the table of steps");
        health.warnings.extend(kept::add_to(&mut explained, &kept, model, likeness.as_ref(), options));
        if let Some(error) = lack
            && explained.is_empty()
        {
            return Err(error);
        }
        if let Some(totals) = &totals {
            steps = StepSummary::of_totals(totals, root, &steps, &kept);
        }
        if let Some(coverage) = &mut health.coverage
            && !kept.is_empty()
        {
            // A run keeps its longest requests, whatever is asked later.
            let is_plain = options.question == Question::default() && options.warmup == 0 && options.steps.is_none();
            let start = if is_plain && options.top <= WORST_OF_A_KIND {
                "The slowest are those of the whole run. "
            } else {
                "The slowest are chosen among the events and the run's longest requests. "
            };
            coverage.insert_str(0, start);
        }
        let (slowest, waterfalls): (Vec<_>, _) = explained.into_iter().unzip();
        let may_be_hung = slowest.first().is_none_or(|step| step.is_clipped);
        let has_open_spans = space.clipped_spans() > 0 && (may_be_hung || space.is_recovered());
        let this = Self {
            health,
            steps,
            slowest,
            open_spans: if has_open_spans { OpenSpan::all(model) } else { Vec::new() },
            blocked_threads: if has_open_spans { BlockedThread::all(model) } else { Vec::new() },
            threads: ThreadTime::of(space),
            selection: options.selection.clone(),
            has_vitals: !model.vitals().series.is_empty(),
        };
        Ok((this, waterfalls))
    }
}

/// Whether any event is called `request`. It may be a counter.
pub(crate) fn has_requests(space: &Space) -> bool {
    space.planes().iter().any(|plane| has_event_named(plane, REQUEST))
        || kept_requests(space).any(|kept| kept.name == REQUEST)
}

/// The model for a selection, whose steps may be only among the kept requests.
pub(crate) fn model_for<'a>(space: &'a Space, selection: &Selection) -> Result<Model<'a>, SelectionError> {
    let is_kept = || Kept::all(space, selection.root.as_deref()).iter().any(|kept| kept.model(selection).is_some());
    model_or_stepless(space, selection, is_kept)
}

/// The steps to explain: a snapshot's trigger, and then by excess.
fn choose<'m>(likeness: &'m Likeness<'m>, model: &'m Model<'_>, options: &SlowestOptions) -> Vec<Contrast<'m>> {
    let is_asked_about =
        |step: &&Step| step.answer.is_matched && (options.question.per.is_none() || step.answer.units.is_some());
    let steps = || model.steps.all.iter().filter(is_asked_about);
    let claim = |step: &'m Step| {
        let (comparison, device_cost) = likeness.contrast(step);
        let excess_ps = comparison.excess_ps.max(typical::device_excess_ps(step, device_cost, model));
        let is_slow = comparison.typical_ps.is_some() && excess_ps > 0;
        let among_equals = (step.kind(), Reverse((typical::cost(step).to_bits(), step.duration_ps, step.id)));
        (is_slow || options.steps.is_some()).then_some(((Reverse(excess_ps), among_equals), step.id.index()))
    };
    let claims = steps().filter(|step| step.phase == Phase::Steady && !step.is_trigger).filter_map(claim);
    let slow = least(claims, options.top).map(|index| &model.steps.all[index]);
    let trigger = steps().find(|step| step.is_trigger && (options.steps.is_none() || step.phase == Phase::Steady));
    trigger.into_iter().chain(slow).take(options.top).map(|step| likeness.contrast(step).0).collect()
}
