//! Finds the argument that best explains why steps of one kind take different times.
//!
//! An argument's score is the part of the variance of the times' logarithms that it explains, less what so many
//! coefficients would explain by chance. A number is fitted by a line, and a text by the mean of each of its values.

use std::collections::BTreeMap;

use tracewright_model::internal::{Model, Step, amount_of};
use tracewright_record::internal::keys::REQUEST_IDS;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use crate::arguments::program_arguments;
use crate::text::{label, whole};

const MIN_STEPS: usize = 4;
/// More steps than this are sampled evenly.
const MAX_STEPS: usize = 600;
const MAX_GROUPS: usize = 8;
const MAX_TEXT_BYTES: usize = 2000;
/// One step in so many may be a stall that no argument explains.
const STEPS_FOR_EACH_STALL: usize = 20;

/// One argument's values beside the steps' times.
#[derive(Debug)]
pub struct Argument {
    /// The argument's key.
    pub key: String,
    /// The part of the spread that it explains, from 0 to 1.
    pub explained: f64,
    /// Whether that is without the slowest twentieth of the steps.
    pub leaves_out_stalls: bool,
    /// What its values are.
    pub values: ArgumentValues,
    /// For a sample of the steps, shortest first: the value, and the picoseconds.
    pub points: Vec<(f64, u64)>,
    /// The slow steps' points, each after its place in the list of those.
    pub slow: Vec<(usize, (f64, u64))>,
}

/// What a point's value stands for.
#[derive(Debug, PartialEq, Eq)]
pub enum ArgumentValues {
    /// Itself.
    Numbers,
    /// The text at that index.
    Texts(Vec<String>),
}

impl Argument {
    /// `steps` are in order of time taken. `wanted` wins if it varies.
    pub(super) fn best(
        steps: &[&Step],
        slow: &[(usize, &Step)],
        model: &Model<'_>,
        wanted: Option<&str>,
    ) -> Option<Self> {
        let arguments = |step: &Step| program_arguments(model.span_of(step)).collect::<BTreeMap<_, _>>();
        let sample: Vec<_> = steps.iter().step_by(steps.len().div_ceil(MAX_STEPS).max(1)).collect();
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for step in &sample {
            for (key, value) in arguments(step) {
                by_key.entry(key).or_default().push((value, step.duration_ps));
            }
        }
        let is_id = |key: &str| REQUEST_IDS.contains(&key) || key.ends_with("_id");
        by_key.retain(|key, pairs| !is_id(key) && pairs.len() >= MIN_STEPS.max(sample.len() / 2));
        let scored = by_key.iter().filter_map(|(&key, pairs)| Some((key, Self::of(key, pairs)?)));
        let merit = |(key, argument): &(&str, Self)| argument.explained + f64::from(Some(*key) == wanted);
        let (key, mut best) = scored.max_by(|a, b| merit(a).total_cmp(&merit(b)))?;
        let point = |step: &Step| Some((best.values.place(arguments(step).get(key)?)?, step.duration_ps));
        best.slow = slow.iter().filter_map(|&(place, step)| Some((place, point(step)?))).collect();
        Some(best)
    }

    /// `None` if it does not vary, or has too many texts.
    fn of(key: &str, pairs: &[(Value<'_>, u64)]) -> Option<Self> {
        let values = ArgumentValues::of(pairs)?;
        let points: Vec<_> = pairs.iter().filter_map(|(value, picos)| Some((values.place(value)?, *picos))).collect();
        points.iter().find(|point| point.0 != points[0].0)?;
        let without_stalls = &points[..points.len() - points.len() / STEPS_FOR_EACH_STALL];
        let [of_all, of_most] = [&points[..], without_stalls].map(|points| values.explained(points));
        let (explained, leaves_out_stalls) = (of_all.max(of_most), of_most > of_all);
        Some(Self { key: label(key), explained, leaves_out_stalls, values, points, slow: Vec::new() })
    }
}

impl ArgumentValues {
    fn of(pairs: &[(Value<'_>, u64)]) -> Option<Self> {
        if pairs.iter().all(|(value, _)| Self::Numbers.place(value).is_some()) {
            return Some(Self::Numbers);
        }
        let mut texts: Vec<_> = pairs.iter().filter_map(|(value, _)| text_of(value)).collect();
        texts.sort_unstable();
        texts.dedup();
        (texts.len() <= MAX_GROUPS).then_some(Self::Texts(texts))
    }

    fn place(&self, value: &Value<'_>) -> Option<f64> {
        match self {
            // Larger numbers would overflow when they are squared.
            Self::Numbers => amount_of(value).filter(|amount| amount.abs() < 1e30),
            Self::Texts(texts) => texts.binary_search(&text_of(value)?).ok().map(|index| index as f64),
        }
    }

    fn explained(&self, points: &[(f64, u64)]) -> f64 {
        let times = centred(points.iter().map(|&(_, picos)| (picos.max(1) as f64).ln()).collect());
        let (explained, coefficients) = match self {
            Self::Numbers => {
                let are_positive = points.iter().all(|&(value, _)| value > 0.0);
                let values =
                    centred(points.iter().map(|&(value, _)| if are_positive { value.ln() } else { value }).collect());
                (product(&values, &times).powi(2) / product(&values, &values), 2)
            }
            Self::Texts(texts) => {
                let mut groups = vec![(0.0, 0.0); texts.len()];
                for (&(index, _), time) in points.iter().zip(&times) {
                    let (count, sum) = &mut groups[index as usize];
                    (*count, *sum) = (*count + 1.0, *sum + time);
                }
                (
                    groups.iter().filter(|(count, _)| *count > 0.0).map(|(count, sum)| sum * sum / count).sum(),
                    texts.len(),
                )
            }
        };
        let left = 1.0 - explained / product(&times, &times);
        let score = 1.0 - left * (points.len() - 1) as f64 / points.len().saturating_sub(coefficients) as f64;
        if score.is_finite() { score.clamp(0.0, 1.0) } else { 0.0 }
    }
}

fn text_of(value: &Value<'_>) -> Option<String> {
    value_as_text(value.clone()).map(|text| whole(&text, MAX_TEXT_BYTES))
}

fn centred(values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.into_iter().map(|value| value - mean).collect()
}

fn product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
