use std::collections::BTreeMap;

use tracewright_model::internal::{Kind, Model, Phase, Span, Thread, number};
use tracewright_record::internal::HEAP_TRACK;
use tracewright_xplane::internal::has_uneven_counters;

use super::{SummaryOptions, passes};
use crate::text::{self, Label, Page, Table, amount, bytes};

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
    /// The samples' mean. Those of Tracewright's samplers are far apart while the program is idle, so each counts for the time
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

/// The counters of one plane's threads.
pub(super) fn of(model: &Model<'_>, threads: &[&Thread<'_>], options: &SummaryOptions) -> Vec<CounterSummary> {
    let (mut by_name, are_uneven) = (BTreeMap::<&str, Readings>::new(), has_uneven_counters(model.space));
    for span in threads.iter().filter(|thread| thread.holds_readings()).flat_map(|thread| model.table.spans_of(thread))
    {
        if span.kind() == Kind::Reading
            && model.ownership(span.id).phase == Phase::Steady
            && passes(&options.name, span.name())
        {
            by_name.entry(span.name()).or_default().add(span, are_uneven);
        }
    }
    let summarise = |(name, Readings { all, sum, weights, last, last_weight, range }): (&str, Readings)| {
        let ((min, max), last_weight) = (range.unzip(), last_weight.max(1.0));
        let mean = last.map(|(last, _)| (sum + last * last_weight) / (weights + last_weight));
        CounterSummary { plane: threads[0].plane.name().into(), name: name.into(), samples: all, min, mean, max }
    };
    by_name.into_iter().map(summarise).collect()
}

impl Readings {
    fn add(&mut self, reading: Span<'_>, are_uneven: bool) {
        self.all += 1;
        let Some((units, value)) = reading.reading() else { return };
        let Some(value) = number(&value).filter(|value| value.is_finite()) else { return };
        let picos = reading.picos().start;
        if let Some((last, last_picos)) = self.last.replace((value, picos)) {
            let is_weighted = are_uneven && units != "mean";
            self.last_weight = if is_weighted { picos.saturating_sub(last_picos).max(1) as f64 } else { 1.0 };
            self.sum += last * self.last_weight;
            self.weights += self.last_weight;
        }
        self.range = Some(self.range.map_or((value, value), |(min, max)| (min.min(value), max.max(value))));
    }
}

pub(crate) fn write(counters: &[CounterSummary], max_rows: usize, page: &mut Page) {
    for counters in counters.chunk_by(|a, b| a.plane == b.plane) {
        page.paragraph(text::HEADING, &format!("counters of {}", counters[0].plane));
        let mut table = Table::new([("samples", 3), ("min", 2), ("mean", 0), ("max", 1)], "name");
        for counter in counters.iter().take(max_rows) {
            let shown =
                |value: f64| if counter.name.starts_with(HEAP_TRACK) { bytes(value as u64) } else { amount(value) };
            let [min, mean, max] =
                [counter.min, counter.mean, counter.max].map(|value| value.map_or("-".into(), shown));
            table.row(text::PLAIN, [counter.samples.to_string(), min, mean, max], Label::name(&counter.name));
        }
        table.more(counters.len().saturating_sub(max_rows));
        table.write(page);
    }
}
