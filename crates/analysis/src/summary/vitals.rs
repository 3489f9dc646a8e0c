//! The least, mean and greatest of each vital of the process.

use tracewright_model::internal::Vitals;
use tracewright_model::internal::stretch::length;

use crate::text::{self, Label, Page, Table, amount, percent};

/// One thing that the kernel says of the process, its cgroup or the machine, over the whole capture.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct VitalSummary {
    /// The name of its track, such as `vitals/cpu`.
    pub name: String,
    /// `CPUs`, `threads`, `per second`, `bytes`, or `share` for a part of the time from 0 to 1.
    pub units: String,
    /// The points of its track. A total that stands still has few.
    pub samples: u64,
    /// The least of them.
    pub min: f64,
    /// The mean, weighted by time.
    pub mean: f64,
    /// The greatest.
    pub max: f64,
}

impl VitalSummary {
    pub(super) fn of(vitals: &Vitals) -> Vec<Self> {
        let summaries = vitals.series.iter().filter_map(|(name, series)| {
            let values = || series.points.iter().map(|&(_, value)| value);
            let (min, max, curve) = (values().reduce(f64::min)?, values().reduce(f64::max)?, vitals.process(name));
            let mean = Some(curve.during(&curve.extent()) / length(&curve.extent())).filter(|mean| mean.is_finite());
            let (name, units, samples) = (name.clone(), series.units.clone(), series.points.len() as u64);
            Some(Self { name, units, samples, min, mean: mean.unwrap_or(max).clamp(min, max), max })
        });
        summaries.collect()
    }

    /// Vitals that stayed at 0 are left out.
    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        if all.iter().all(|vital| vital.max == 0.0) {
            return;
        }
        page.paragraph(text::HEADING, "vitals of the whole capture");
        let mut table = Table::new([("min", 2), ("mean", 0), ("max", 1)], "name");
        for Self { name, units, min, mean, max, .. } in all.iter().filter(|vital| vital.max > 0.0) {
            let (show, units): (fn(f64) -> String, _) = match &**units {
                "bytes" => (|bytes| amount(bytes / f64::from(1 << 20)), "MiB"),
                "share" => (percent, "of the time"),
                "per second" => (|count| format!("{count:.0}"), "per second"),
                units => (|cpus| format!("{cpus:.2}"), units),
            };
            let name = format!("{} ({units})", name.trim_start_matches("vitals/"));
            table.row(text::PLAIN, [*min, *mean, *max].map(show), Label::name(&name));
        }
        table.write(page);
    }
}
