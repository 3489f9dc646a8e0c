//! Matching the rows of many summaries.

use std::collections::BTreeMap;

use super::Measure;
use crate::path::Paths;
use crate::summary::{Row, StepKey};
use crate::{RunSummary, SpanPath};

/// One run's calls of one row, over all its hosts.
#[derive(Default)]
pub(super) struct Calls<'a> {
    /// The run's place among those of its side.
    pub(super) run: usize,
    pub(super) count: u64,
    pub(super) total_ps: u128,
    /// What the time is divided by: the calls, or the units of an argument.
    pub(super) units: f64,
    /// The time of the calls that have such units.
    measured_ps: f64,
    /// Each host's median, times its calls.
    weighted_p50_ps: f64,
    /// The same for the 1st percentile. Sums of calls have none, and nor has the time for each unit.
    weighted_p1_ps: Option<f64>,
    /// The time of one call or unit in each step. Only a paired run has it, and that has one host.
    pub(super) by_step: &'a [(StepKey, f32)],
}

impl<'a> Calls<'a> {
    fn add(&mut self, row: &'a Row) {
        let so_far = if self.count == 0 { Some(0.0) } else { self.weighted_p1_ps };
        let p1_ps = row.p1_ps.filter(|_| row.per_unit_ps.is_none());
        self.weighted_p1_ps = so_far.zip(p1_ps).map(|(sum, picos)| sum + picos as f64 * row.count as f64);
        self.by_step = &row.by_step;
        self.count = self.count.saturating_add(row.count);
        self.total_ps += row.total_ps;
        let units = row.units.unwrap_or(row.count as f64);
        self.units += units;
        self.measured_ps += row.per_unit_ps.map_or(row.total_ps as f64, |picos| picos * units);
        // The time for each unit has no median.
        self.weighted_p50_ps += row.per_unit_ps.unwrap_or(row.p50_ps.or(row.mean_ps).unwrap_or(0) as f64) * units;
    }

    pub(super) fn picos(&self, measure: Measure) -> Option<f64> {
        let sum = match measure {
            Measure::Mean => self.measured_ps,
            Measure::P50 => self.weighted_p50_ps,
            Measure::P1 => self.weighted_p1_ps?,
        };
        Some(sum / self.units)
    }
}

pub(super) struct Matched<'a> {
    pub(super) plane: &'a str,
    pub(super) group: Option<&'a str>,
    pub(super) path: SpanPath,
    /// For each run that has any, in order.
    pub(super) base: Vec<Calls<'a>>,
    pub(super) new: Vec<Calls<'a>>,
}

pub(super) fn rows<'a>(base: &'a [RunSummary], new: &'a [RunSummary]) -> Vec<Matched<'a>> {
    let (mut paths, mut sides) = (Paths::default(), BTreeMap::<_, [Vec<Calls<'_>>; 2]>::new());
    for (side, runs) in [base, new].into_iter().enumerate() {
        for (place, run) in runs.iter().enumerate() {
            let mut of_run = BTreeMap::<_, Calls<'_>>::new();
            let summaries = run.hosts.iter().map(|host| &host.summary);
            for (summary, plane) in
                summaries.flat_map(|summary| summary.planes.iter().map(move |plane| (summary, plane)))
            {
                let is_measured = |row: &Row| summary.options.question.per.is_none() || row.units.is_some();
                for rows in plane.rows.chunk_by(|a, b| a.path.shares_table(&b.path)) {
                    let adopted = paths.adopt(&rows[0].path);
                    for row in rows.iter().filter(|row| !row.is_context && row.count > 0 && is_measured(row)) {
                        of_run
                            .entry((&*plane.name, row.group.as_deref(), adopted[row.path.index as usize]))
                            .or_insert_with(|| Calls { run: place, ..Calls::default() })
                            .add(row);
                    }
                }
            }
            of_run.into_iter().for_each(|(key, calls)| sides.entry(key).or_default()[side].push(calls));
        }
    }
    let path = paths.finish();
    sides
        .into_iter()
        .map(|((plane, group, index), [base, new])| Matched { plane, group, path: path(index), base, new })
        .collect()
}
