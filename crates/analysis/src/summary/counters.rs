use std::collections::BTreeMap;

use tracewright_model::internal::{Span, number};
use tracewright_xplane::Space;
use tracewright_xplane::internal::has_uneven_counters;

use crate::text::{self, Label, Page, Table, amount};

/// The samples of one counter.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct CounterSummary {
    /// The plane's name.
    pub plane: String,
    /// The counter's name.
    pub name: String,
    /// How many there were, finite or not.
    pub samples: u64,
    /// The least of the finite ones.
    pub min: Option<f64>,
    /// Their mean. Those of Tracewright's samplers are far apart while the program is idle, so each counts for the time
    /// until the next. Other samples, and those in a track of means, all count alike.
    pub mean: Option<f64>,
    /// The greatest.
    pub max: Option<f64>,
}

#[derive(Default)]
struct Readings {
    all: u64,
    /// The sum of the finite ones before the last, each times its weight, and the sum of those weights.
    sum: f64,
    weights: f64,
    /// The last finite one, and its time.
    last: Option<(f64, i64)>,
    last_weight: f64,
    range: Option<(f64, f64)>,
}

#[derive(Default)]
pub(super) struct Counters<'a> {
    by_name: BTreeMap<&'a str, Readings>,
    are_uneven: bool,
}

impl<'a> Counters<'a> {
    pub(super) fn of(space: &Space) -> Self {
        Self { by_name: BTreeMap::new(), are_uneven: has_uneven_counters(space) }
    }

    pub(super) fn add(&mut self, reading: Span<'a>) {
        let readings = self.by_name.entry(reading.name()).or_default();
        readings.all += 1;
        let Some((units, value)) = reading.reading() else { return };
        let Some(value) = number(&value).filter(|value| value.is_finite()) else { return };
        let picos = reading.picos().start;
        if let Some((last, last_picos)) = readings.last.replace((value, picos)) {
            let is_weighted = self.are_uneven && units != "mean";
            readings.last_weight = if is_weighted { picos.saturating_sub(last_picos).max(1) as f64 } else { 1.0 };
            readings.sum += last * readings.last_weight;
            readings.weights += readings.last_weight;
        }
        readings.range = Some(readings.range.map_or((value, value), |(min, max)| (min.min(value), max.max(value))));
    }

    pub(super) fn finish(self, plane: &str) -> impl Iterator<Item = CounterSummary> {
        self.by_name.into_iter().map(move |(name, Readings { all, sum, weights, last, last_weight, range })| {
            let ((min, max), last_weight) = (range.unzip(), last_weight.max(1.0));
            let mean = last.map(|(last, _)| (sum + last * last_weight) / (weights + last_weight));
            CounterSummary { plane: plane.into(), name: name.into(), samples: all, min, mean, max }
        })
    }
}

pub(crate) fn write(counters: &[CounterSummary], max_rows: usize, page: &mut Page) {
    for counters in counters.chunk_by(|a, b| a.plane == b.plane) {
        page.paragraph(text::HEADING, &format!("counters of {}", counters[0].plane));
        let mut table = Table::new([("samples", 3), ("min", 2), ("mean", 0), ("max", 1)], "name");
        for counter in counters.iter().take(max_rows) {
            let [min, mean, max] =
                [counter.min, counter.mean, counter.max].map(|value| value.map_or("-".into(), amount));
            table.row(text::PLAIN, [counter.samples.to_string(), min, mean, max], Label::name(&counter.name));
        }
        table.more(counters.len().saturating_sub(max_rows));
        table.write(page);
    }
}
