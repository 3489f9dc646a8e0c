use std::collections::BTreeMap;

use crate::text::{self, Label, Page, Table, amount};
use crate::timeline::{Span, number};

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
    /// Their mean, not weighted by time.
    pub mean: Option<f64>,
    /// The greatest.
    pub max: Option<f64>,
}

#[derive(Default)]
struct Samples {
    all: u64,
    finite: u64,
    sum: f64,
    range: Option<(f64, f64)>,
}

#[derive(Default)]
pub(super) struct Counters<'a>(BTreeMap<&'a str, Samples>);

impl<'a> Counters<'a> {
    pub(super) fn add(&mut self, sample: &Span<'a>) {
        let samples = self.0.entry(sample.event.name()).or_default();
        samples.all += 1;
        if let Some(value) = sample.sample().and_then(|(_, value)| number(&value)).filter(|value| value.is_finite()) {
            samples.finite += 1;
            samples.sum += value;
            samples.range = Some(samples.range.map_or((value, value), |(min, max)| (min.min(value), max.max(value))));
        }
    }

    pub(super) fn finish(self, plane: &str) -> impl Iterator<Item = CounterSummary> {
        self.0.into_iter().map(move |(name, Samples { all, finite, sum, range })| {
            let ((min, max), mean) = (range.unzip(), range.map(|_| sum / finite as f64));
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
