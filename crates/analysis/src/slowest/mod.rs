//! Why the slowest steps were slow.

mod anatomy;
mod cause;
mod excess;
mod intervals;
mod queues;
mod text;
mod typical;

use std::cmp::Reverse;

use tracewright_xplane::__private::TRIGGER;
use tracewright_xplane::Space;

use self::anatomy::Place;
pub use self::cause::{Cause, Usage};
use self::excess::grown_paths;
use crate::summary::{StepTimes, ThreadTime};
use crate::timeline::{Owners, Phase, Step, StepFilter, Survey};
use crate::{Health, SelectionError, SpanPath};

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
    pub steps: Vec<StepTimes>,
    /// A snapshot's trigger, and then by excess. No other step is here unless it is longer than the typical one.
    pub slowest: Vec<SlowStep>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
}

/// One step, set against the typical one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowStep {
    /// Its name.
    pub name: String,
    /// The file's number for it, or else its place among those of its name, from 0.
    pub number: i64,
    /// The thread that ran it.
    pub thread: String,
    /// The arguments that its program gave it, as text.
    pub arguments: Vec<(String, String)>,
    /// Its start on the file's time axis.
    pub start_ns: i64,
    /// How long it took.
    pub duration_ps: u64,
    /// The median of the steps of its name, or 0 for a trigger that has nothing to compare with.
    pub typical_ps: u64,
    /// The difference.
    pub excess_ps: u64,
    /// Whether it is the span over a flight recorder's limit that this snapshot is about. Its lists then also have paths that did not grow.
    pub is_trigger: bool,
    /// Whether it was still open at stop, and so took even longer.
    pub is_clipped: bool,
    /// Whether a ring had overwritten spans inside it or its linked work, whose time then counts as their parents' own.
    pub is_partly_overwritten: bool,
    /// What its thread did, if it was recorded by `step!` on Linux.
    pub usage: Option<Usage>,
    /// The same for the typical step.
    pub typical_usage: Option<Usage>,
    /// What those two say about the excess.
    pub cause: Option<Cause>,
    /// The one path to look at first, from the lists below.
    pub culprit: Option<PathExcess>,
    /// The paths on its thread whose self time grew most, greatest first: up to 8, each at least 1% of the excess.
    pub paths: Vec<PathExcess>,
    /// The same for the work that its links lead to, which may run while its thread waits.
    pub linked_paths: Vec<PathExcess>,
    /// The same for the time that linked work waited to be taken up, by the span that took it up.
    pub queue_waits: Vec<PathExcess>,
    /// The same for what that span's thread was doing during those waits.
    pub queued_behind: Vec<PathExcess>,
    /// The same for work elsewhere that is tied to no step and ran within this one, such as a thread pool's.
    pub concurrent_paths: Vec<PathExcess>,
}

/// One path's part in a slow step.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PathExcess {
    /// From the step, or from the outermost span that counts for it elsewhere.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// Its self time in this step.
    pub self_ps: u64,
    /// Its self time in the typical step.
    pub typical_ps: u64,
    /// The difference.
    pub excess_ps: u64,
    /// Its calls in this step.
    pub count: u64,
    /// Its calls in the typical step.
    pub typical_count: u64,
}

impl Slowest {
    /// Explains a profile's slowest steps. In a snapshot that a slow span triggered, the spans
    /// of its name are the steps unless the options name others, and it comes first.
    ///
    /// # Errors
    ///
    /// If it has no steps, or the options select none.
    pub fn of(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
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
            let grown = |place| grown_paths(own, &peers, place, least_ps, &path);
            let cause = own.usage.zip(typical_usage).map(|(usage, typical)| Cause::of(excess_ps, usage, typical));
            let mut explained = SlowStep {
                name: steps.names[step.series as usize].into(),
                number: step.number,
                thread: own.thread.clone(),
                arguments: own.arguments.clone(),
                start_ns: step.start_ns,
                duration_ps: step.duration_ps,
                typical_ps: typical_ps(step).unwrap_or(0),
                excess_ps,
                is_trigger: step.is_trigger,
                is_clipped: own.is_clipped,
                is_partly_overwritten: step.is_partial || own.has_partial_linked_work,
                usage: own.usage,
                typical_usage,
                cause: cause.filter(|_| excess_ps > 0),
                culprit: None,
                paths: grown(Place::Inside),
                linked_paths: grown(Place::Linked),
                queue_waits: grown(Place::Queued),
                queued_behind: grown(Place::Ahead),
                concurrent_paths: grown(Place::Meanwhile),
            };
            explained.culprit = explained.blamed().and_then(|place| explained.paths_in(place).first().cloned());
            explained
        };
        let (health, slowest) = (owners.survey.health.clone(), slow.into_iter().map(explain).collect());
        Ok(Self { health, steps: StepTimes::of(steps, &series, false), slowest, threads: ThreadTime::of(space) })
    }
}

fn trigger_name(space: &Space) -> Option<&str> {
    let planes = space.planes().iter().filter(|plane| plane.stat_names().any(|(_, name)| name == TRIGGER));
    let mut events = planes.flat_map(|plane| plane.lines()).flat_map(|line| line.events());
    events.find(|event| event.stats().any(|(key, _)| key == TRIGGER)).map(|event| event.name())
}
