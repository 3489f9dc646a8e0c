//! Notices that one argument explains why steps of one name take such different times.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tracewright_model::internal::{Model, Step, amount_of};
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use crate::arguments::program_arguments;
use crate::finding::name;
use crate::percentile::middle;

const MIN_STEPS: usize = 8;
/// More steps than this are sampled evenly.
const MAX_STEPS: usize = 2000;
/// One step in so many may be a stall that no argument explains.
const STEPS_FOR_EACH_STALL: usize = 20;
/// A server has many routes, while a number with many values is an amount.
const MAX_GROUPS_BY_TEXT: usize = 32;
const MAX_GROUPS_BY_NUMBER: usize = 8;
/// Smaller groups explain nothing: any argument that is new each time fits them.
const MIN_GROUP_STEPS: usize = 3;
/// Steps whose times differ by less, as the variance of their logarithms, need no explaining.
const LEAST_SPREAD: f64 = 0.05;
/// The part of the spread that an argument may leave unexplained.
const MOST_UNEXPLAINED: f64 = 0.4;

type Labeller = fn(Value<'_>) -> Option<Cow<'_, str>>;

/// A [question](crate::Question) that is worth asking, with its key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Hint {
    /// The steps fall into a few groups by this argument, and are alike within each.
    GroupBy(String),
    /// The steps' times grow in proportion to this argument.
    Per(String),
}

impl Hint {
    pub(crate) fn for_steps(steps: &[&Step], model: &Model<'_>) -> Option<Self> {
        Self::with_labels(steps, value_as_text, model)
    }

    /// Values that have one label are one group.
    pub(crate) fn with_labels(steps: &[&Step], label: Labeller, model: &Model<'_>) -> Option<Self> {
        let mut sample: Vec<_> = steps.iter().copied().step_by(steps.len().div_ceil(MAX_STEPS).max(1)).collect();
        sample.sort_by_key(|step| step.duration_ps);
        // A few stalls can outweigh the rest of the spread, and the hint is most needed when there are some.
        let without_stalls = &sample[..sample.len() - sample.len().div_ceil(STEPS_FOR_EACH_STALL)];
        Self::for_sample(&sample, label, model).or_else(|| Self::for_sample(without_stalls, label, model))
    }

    fn for_sample(sample: &[&Step], label: Labeller, model: &Model<'_>) -> Option<Self> {
        let log_time = |step: &Step| (step.duration_ps.max(1) as f64).ln();
        let (count, times) = (sample.len(), sample.iter().map(|step| log_time(step)).collect::<Vec<_>>());
        let centre = middle(times.clone())?;
        let spread = squared_distances(&times, centre);
        if count < MIN_STEPS || spread < LEAST_SPREAD * count as f64 {
            return None;
        }
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for step in sample {
            let arguments: BTreeMap<_, _> = program_arguments(model.span_of(step)).collect();
            for (key, value) in arguments {
                by_key.entry(key).or_default().push((value, log_time(step)));
            }
        }
        // A step that lacks the key counts as unexplained.
        let lacking =
            |pairs: &[(Value<'_>, f64)]| spread - pairs.iter().map(|(_, time)| (time - centre).powi(2)).sum::<f64>();
        let explains = |left: f64| left <= MOST_UNEXPLAINED * spread;
        let groups = by_key.iter().filter_map(|(key, pairs)| {
            let (groups, left) = left_by_groups(pairs, label, centre)?;
            explains(left + lacking(pairs)).then_some((groups, left + lacking(pairs), Self::GroupBy((*key).into())))
        });
        // The fewest groups win among the arguments that explain about as much as the best, as a method seldom does beside a route.
        let groups: Vec<_> = groups.collect();
        let least_left = groups.iter().map(|&(_, left, _)| left).fold(f64::INFINITY, f64::min);
        let groups = groups.into_iter().filter(|&(_, left, _)| left <= least_left + LEAST_SPREAD * count as f64);
        let per = || {
            let mut keys = by_key
                .iter()
                .filter(|(_, pairs)| left_by_amounts(pairs).is_some_and(|left| explains(left + lacking(pairs))));
            keys.next().map(|(key, _)| Self::Per((*key).into()))
        };
        groups.min_by_key(|&(groups, ..)| groups).map(|(.., hint)| hint).or_else(per)
    }

    /// A sentence for the finding about the steps.
    pub(crate) fn sentence(&self) -> String {
        let (key, advice) = match self {
            Self::GroupBy(key) => (name(key), "compare like with like by --group-by"),
            Self::Per(key) => (name(key), "compare the cost for each by --per"),
        };
        format!("The argument {key} explains most of the spread: {advice} {key}.")
    }
}

/// The number of groups, and the spread that is left within them.
fn left_by_groups(pairs: &[(Value<'_>, f64)], label: Labeller, centre: f64) -> Option<(usize, f64)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (value, time) in pairs {
        groups.entry(label(value.clone())).or_default().push(*time);
    }
    let left = |times: &Vec<f64>| {
        let own_centre = if times.len() >= MIN_GROUP_STEPS { middle(times.clone()) } else { None };
        squared_distances(times, own_centre.unwrap_or(centre))
    };
    let most = if pairs.iter().all(|(value, _)| amount_of(value).is_some()) {
        MAX_GROUPS_BY_NUMBER
    } else {
        MAX_GROUPS_BY_TEXT
    };
    (groups.len() <= most).then(|| (groups.len(), groups.values().map(left).sum()))
}

/// The spread that is left in the time for each unit.
fn left_by_amounts(pairs: &[(Value<'_>, f64)]) -> Option<f64> {
    let each = |(value, time): &(Value<'_>, f64)| Some(time - amount_of(value).filter(|amount| *amount > 0.0)?.ln());
    let times = pairs.iter().map(each).collect::<Option<Vec<_>>>()?;
    Some(squared_distances(&times, middle(times.clone())?))
}

fn squared_distances(values: &[f64], centre: f64) -> f64 {
    values.iter().map(|value| (value - centre).powi(2)).sum()
}
