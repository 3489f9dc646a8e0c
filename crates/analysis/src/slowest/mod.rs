//! Why the slowest steps were slow.

mod anatomy;
mod cause;
mod text;

use std::cmp::Reverse;

use tracewright_xplane::Space;

use self::anatomy::{Anatomy, Cost, Place};
pub use self::cause::{Cause, Usage};
use crate::summary::{StepTimes, ThreadTime, rank};
use crate::timeline::{Owners, Phase, Step, StepFilter, Survey};
use crate::{Health, SelectionError, SpanPath};

/// The typical figures are medians over at most this many steps on each side of the median step.
const TYPICAL_REACH: usize = 50;
/// In each of a step's lists.
const MAX_PATHS: usize = 8;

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
    /// Greatest excess first. A step that is no longer than the typical one is not here.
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
    /// The median of the steps of its name.
    pub typical_ps: u64,
    /// The difference.
    pub excess_ps: u64,
    /// Whether it was still open at stop, and so took even longer.
    pub is_clipped: bool,
    /// What its thread did, if it was recorded by `step!` on Linux.
    pub usage: Option<Usage>,
    /// The same for the typical step.
    pub typical_usage: Option<Usage>,
    /// What those two say about the excess.
    pub cause: Option<Cause>,
    /// The paths on its thread whose self time grew most, greatest first: up to 8, each at least 1% of the excess.
    pub paths: Vec<PathExcess>,
    /// The same for the work that its links lead to, which may run while its thread waits.
    pub linked_paths: Vec<PathExcess>,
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
    /// Explains a profile's slowest steps.
    ///
    /// # Errors
    ///
    /// If it has no steps, or the options select none.
    pub fn of(space: &Space, options: &SlowestOptions) -> Result<Self, SelectionError> {
        let root = options.root.as_deref();
        let mut survey = Survey::of(space, root);
        let owners = Owners::new(&mut survey, &StepFilter { root, warmup: options.warmup, numbers: None })?;
        let steps = &owners.survey.steps;
        if steps.all.is_empty() {
            return Err(SelectionError::NoSteps);
        }

        let series = steps.by_series(Phase::Steady);
        let middles: Vec<_> = series.iter().map(|steps| middle(steps)).collect();
        let middle_of = |step: &Step| middles[step.series as usize];
        let typical_ps = |step: &Step| middle_of(step)[middle_of(step).len() / 2].duration_ps;
        let longest = series.iter().flat_map(|steps| steps.iter().rev().take(options.top).copied());
        let mut slow: Vec<_> = longest.filter(|step| step.duration_ps > typical_ps(step)).collect();
        slow.sort_by_key(|step| Reverse(step.duration_ps - typical_ps(step)));
        slow.truncate(options.top);

        let examined: Vec<_> = slow.iter().flat_map(|&step| middle_of(step).iter().copied().chain([step])).collect();
        let (anatomies, path) = anatomy::examine(&examined, &owners);
        let explain = |step: &Step| {
            let own = &anatomies[&step.anchor];
            let peers: Vec<_> = middle_of(step).iter().map(|peer| &anatomies[&peer.anchor]).collect();
            let (typical_ps, typical_usage) = (typical_ps(step), Usage::typical(peers.iter().map(|peer| peer.usage)));
            let excess_ps = step.duration_ps - typical_ps;
            let grown = |place| grown_paths(own, &peers, place, excess_ps / 100, &path);
            SlowStep {
                name: steps.names[step.series as usize].into(),
                number: step.number,
                thread: own.thread.clone(),
                arguments: own.arguments.clone(),
                start_ns: step.start_ns,
                duration_ps: step.duration_ps,
                typical_ps,
                excess_ps,
                is_clipped: own.is_clipped,
                usage: own.usage,
                typical_usage,
                cause: own.usage.zip(typical_usage).map(|(usage, typical)| Cause::of(excess_ps, usage, typical)),
                paths: grown(Place::Inside),
                linked_paths: grown(Place::Linked),
                concurrent_paths: grown(Place::Meanwhile),
            }
        };
        let (health, slowest) = (owners.survey.health.clone(), slow.into_iter().map(explain).collect());
        Ok(Self { health, steps: StepTimes::of(steps, &series, false), slowest, threads: ThreadTime::of(space) })
    }
}

/// The middle half of sorted steps, or less, centred on the median.
fn middle<'a, 's>(steps: &'a [&'s Step]) -> &'a [&'s Step] {
    let Some(last) = steps.len().checked_sub(1) else { return steps };
    let (median, reach) = (rank(steps.len(), 50), (last / 4).min(TYPICAL_REACH));
    &steps[median - reach..=median + reach]
}

fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    let place = rank(values.len(), 50);
    *values.select_nth_unstable(place).1
}

fn grown_paths(
    step: &Anatomy,
    peers: &[&Anatomy],
    place: Place,
    least_ps: u64,
    path: impl Fn(u32) -> SpanPath,
) -> Vec<PathExcess> {
    let compare = |(&index, cost): (&u32, &Cost)| {
        let typical =
            |figure: fn(&Cost) -> u64| median(peers.iter().map(|peer| peer.costs(place).get(&index).map_or(0, figure)));
        let typical_ps = typical(|cost| cost.self_ps);
        let excess_ps = cost.self_ps.checked_sub(typical_ps).filter(|&excess| excess >= least_ps.max(1))?;
        let (self_ps, count, typical_count) = (cost.self_ps, cost.count, typical(|cost| cost.count));
        Some(PathExcess { path: path(index), self_ps, typical_ps, excess_ps, count, typical_count })
    };
    let mut grown: Vec<_> = step.costs(place).iter().filter_map(compare).collect();
    grown.sort_unstable_by_key(|grown| (Reverse(grown.excess_ps), grown.path.index));
    grown.truncate(MAX_PATHS);
    grown
}
