//! Why the slowest steps were slow.

mod anatomy;
mod cause;
mod excess;
mod intervals;
mod queues;
mod step;
mod text;
mod typical;

use std::cmp::Reverse;

use tracewright_record::internal::keys::TRIGGER;
use tracewright_xplane::Space;
use tracewright_xplane::internal::stat_names;

pub use self::cause::{Cause, Usage};
use self::excess::grown_paths;
pub use self::step::{PathExcess, Relation, SlowStep};
use crate::summary::{StepSummary, ThreadTime};
use crate::timeline::{Owners, Phase, Step, StepFilter, Survey};
use crate::{Health, SelectionError};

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
}

impl Default for SlowestOptions {
    fn default() -> Self {
        Self { root: None, top: 3, warmup: 0 }
    }
}

/// The steps that most exceed the typical one of their name.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Slowest {
    /// What to know before trusting the rest.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub health: Health,
    /// One entry for each name of step, longest in total first.
    pub steps: Vec<StepSummary>,
    /// A snapshot's trigger, and then by excess. No other step is here unless it is longer than the typical one.
    pub slowest: Vec<SlowStep>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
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
        let mut survey = Survey::of(space, root);
        let owners = Owners::new(&mut survey, &StepFilter { root, warmup: options.warmup, numbers: None })?;
        let steps = &owners.survey.steps;
        if steps.all.is_empty() {
            return Err(SelectionError::NoSteps);
        }

        let series = steps.by_series(Phase::Steady);
        let peers: Vec<_> = series.iter().map(|steps| typical::peers(steps, &owners)).collect();
        let peers_of = |step: &Step| &peers[step.series as usize];
        let typical_ps = |step: &Step| peers_of(step).get(peers_of(step).len() / 2).map(|peer| peer.duration_ps);
        let excess_ps = |step: &Step| step.duration_ps.saturating_sub(typical_ps(step).unwrap_or(0));
        let longest = series.iter().flat_map(|steps| steps.iter().rev().take(options.top).copied());
        let mut slow: Vec<_> =
            longest.filter(|step| !step.is_trigger && typical_ps(step).is_some() && excess_ps(step) > 0).collect();
        slow.sort_by_key(|step| Reverse(excess_ps(step)));
        let trigger = steps.all.iter().find(|step| step.is_trigger);
        let slow: Vec<_> = trigger.into_iter().chain(slow).take(options.top).collect();

        let mut examined: Vec<_> = slow.iter().flat_map(|&step| peers_of(step).iter().copied().chain([step])).collect();
        examined.sort_unstable_by_key(|step| (step.start_ns, step.anchor));
        examined.dedup_by_key(|step| step.anchor);
        let (anatomies, path) = anatomy::examine(&examined, &owners);
        let explain = |step: &Step| {
            let (own, excess_ps) = (&anatomies[&step.anchor], excess_ps(step));
            let peers: Vec<_> = peers_of(step).iter().map(|peer| &anatomies[&peer.anchor]).collect();
            let typical_usage = Usage::typical(peers.iter().map(|peer| peer.usage));
            let least_ps = if step.is_trigger { 0 } else { (excess_ps / 100).max(1) };
            let grown = |relation| grown_paths(own, &peers, relation, least_ps, &path);
            let cause = own.usage.zip(typical_usage).map(|(usage, typical)| Cause::of(excess_ps, usage, typical));
            let mut explained = SlowStep {
                name: steps.names[step.series as usize].into(),
                number: step.number,
                thread: own.thread.clone(),
                arguments: own.arguments.clone(),
                start_ns: step.start_ns,
                duration_ps: step.duration_ps,
                typical_ps: typical_ps(step),
                excess_ps,
                is_trigger: step.is_trigger,
                is_clipped: own.is_clipped,
                is_partly_overwritten: step.is_partly_overwritten || own.has_partial_linked_work,
                usage: own.usage,
                typical_usage,
                cause: cause.filter(|_| excess_ps > 0),
                culprit: None,
                paths: Relation::ALL.into_iter().flat_map(grown).collect(),
            };
            explained.culprit = explained.blamed().cloned();
            explained
        };
        let (health, slowest) = (owners.survey.health.clone(), slow.into_iter().map(explain).collect());
        Ok(Self { health, steps: StepSummary::of(steps, &series, false), slowest, threads: ThreadTime::of(space) })
    }
}

fn trigger_name(space: &Space) -> Option<&str> {
    let planes = space.planes().iter().filter(|plane| stat_names(plane).any(|(_, name)| name == TRIGGER));
    let mut events = planes.flat_map(|plane| plane.lines()).flat_map(|line| line.events());
    events.find(|event| event.arguments().any(|(key, _)| key == TRIGGER)).map(|event| event.name())
}
