//! Matching the rows of many summaries.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use tracewright_model::internal::{InTable, PathId, Paths};

use super::{Measure, summaries};
use crate::summary::{Row, StepKey};
use crate::{RunSummary, SpanPath, Summary};

const GPU: &str = "/device:GPU:";

/// One run's calls of one row, over all its hosts or on one rank.
#[derive(Default)]
pub(super) struct RunCalls<'a> {
    /// The run's place among those of its side.
    pub(super) run: usize,
    pub(super) count: u64,
    pub(super) total_ps: u128,
    pub(super) self_ps: u128,
    /// What the time is divided by: the calls, or the units of an argument.
    pub(super) units: f64,
    /// The time of the calls that have such units.
    measured_ps: f64,
    /// Each host's median, times its calls.
    weighted_p50_ps: f64,
    /// Each host's 1st percentile, times its calls. Sums of calls have none, and nor has the time for each unit.
    weighted_p1_ps: Option<f64>,
    /// The time of one call or unit in each step. Only a paired run has it, and that has one host.
    pub(super) by_step: &'a [(StepKey, f32)],
}

/// One host's calls of a row, or its steps of one kind.
#[derive(Default)]
pub(super) struct Calls<'a> {
    pub(super) count: u64,
    pub(super) total_ps: u128,
    pub(super) self_ps: u128,
    pub(super) p50_ps: u64,
    pub(super) p1_ps: Option<u64>,
    /// The time for each unit of the argument that time is divided by, and the sum of those units.
    pub(super) measured: Option<(f64, f64)>,
    pub(super) by_step: &'a [(StepKey, f32)],
}

impl<'a> From<&'a Row> for Calls<'a> {
    fn from(row: &'a Row) -> Self {
        let Row { count, total_ps, self_ps, p1_ps, .. } = *row;
        let (p50_ps, measured) = (row.p50_ps.or(row.mean_ps).unwrap_or(0), row.per_unit_ps.zip(row.amount));
        Self { count, total_ps, self_ps, p50_ps, p1_ps, measured, by_step: &row.by_step }
    }
}

impl<'a> RunCalls<'a> {
    pub(super) fn in_run(run: usize) -> Self {
        Self { run, ..Self::default() }
    }

    pub(super) fn add(&mut self, calls: Calls<'a>) {
        let so_far = if self.count == 0 { Some(0.0) } else { self.weighted_p1_ps };
        let p1_ps = if calls.measured.is_none() { calls.p1_ps } else { None };
        self.weighted_p1_ps = so_far.zip(p1_ps).map(|(sum, picos)| sum + picos as f64 * calls.count as f64);
        self.by_step = calls.by_step;
        self.count = self.count.saturating_add(calls.count);
        self.total_ps += calls.total_ps;
        self.self_ps += calls.self_ps;
        let (per_unit_ps, units) = calls.measured.unzip();
        let units = units.unwrap_or(calls.count as f64);
        self.units += units;
        self.measured_ps += per_unit_ps.map_or(calls.total_ps as f64, |picos| picos * units);
        // The time for each unit has no median.
        self.weighted_p50_ps += per_unit_ps.unwrap_or(calls.p50_ps as f64) * units;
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
    /// The rank whose calls these are, or `None` if they are all hosts' together.
    pub(super) rank: Option<u32>,
    pub(super) plane: &'a str,
    pub(super) group: Option<&'a str>,
    pub(super) path: SpanPath,
    /// Whether any of its calls belongs to a step.
    pub(super) is_in_steps: bool,
    pub(super) is_activity: bool,
    /// For each run that has any, in order.
    pub(super) base: Vec<RunCalls<'a>>,
    pub(super) new: Vec<RunCalls<'a>>,
}

/// The ranks that a side's runs have.
pub(super) fn ranks(runs: &[RunSummary]) -> BTreeSet<u32> {
    summaries(runs).filter_map(|summary| Some(summary.rank.as_ref()?.rank)).collect()
}

/// The rows of all hosts together, and those of each rank that both sides have. One rank's slowdown is a small part of
/// the sum, and may be hidden there by the others' shorter waits.
pub(super) fn rows<'a>(base: &'a [RunSummary], new: &'a [RunSummary]) -> Vec<Matched<'a>> {
    let has_hosts = base.iter().chain(new).any(|run| run.hosts.len() > 1);
    let judged_ranks = if has_hosts { &ranks(base) & &ranks(new) } else { BTreeSet::new() };
    let matched_name = plane_names([base, new]);
    let (mut paths, mut sides) = (Paths::default(), BTreeMap::<_, [Vec<RunCalls<'_>>; 2]>::new());
    let (mut in_steps, mut activities) = (HashSet::default(), HashSet::default());
    for (side, runs) in [base, new].into_iter().enumerate() {
        for (place, run) in runs.iter().enumerate() {
            let mut of_run = BTreeMap::<_, RunCalls<'_>>::new();
            for summary in run.hosts.iter().map(|host| &host.summary) {
                let rank = summary.rank.as_ref().map(|rank| rank.rank).filter(|rank| judged_ranks.contains(rank));
                each_row(summary, &mut paths, |plane, row, path| {
                    if row.calls_per_step.is_some() {
                        in_steps.insert(path);
                    }
                    if row.is_activity {
                        activities.insert(path);
                    }
                    for rank in [None].into_iter().chain(rank.map(Some)) {
                        let calls = of_run.entry(((matched_name(plane), row.group.as_deref(), path), rank));
                        calls.or_insert_with(|| RunCalls::in_run(place)).add(row.into());
                    }
                });
            }
            for (key, calls) in of_run {
                // Without this, a side of one run would take the room of four.
                let of_side = &mut sides.entry(key).or_default()[side];
                of_side.reserve_exact(runs.len() - place);
                of_side.push(calls);
            }
        }
    }
    let (paths, mut rows) = (paths.finish(), Vec::<Matched<'_>>::new());
    for (((plane, group, index), rank), [base, new]) in sides {
        let (is_in_steps, is_activity) = (in_steps.contains(&index), activities.contains(&index));
        let row = Matched { rank, plane, group, path: paths.get(index), is_in_steps, is_activity, base, new };
        // A row that only one rank has, as on its own GPU, is listed once.
        rows.pop_if(|sum| rank.is_some() && sum.rank.is_none() && sum.counts() == row.counts());
        rows.push(row);
    }
    rows
}

/// Gives the name that a plane is matched by. If no run has two GPUs, all GPUs go by the first one's, since a shared
/// machine gives a job whichever one is free.
pub(super) fn plane_names<'a>(sides: [&'a [RunSummary]; 2]) -> impl Fn(&'a str) -> &'a str {
    let gpus = |run: &'a RunSummary| {
        let devices = run.hosts.iter().flat_map(|host| &host.summary.devices);
        devices.map(|device| &*device.name).filter(|name| name.starts_with(GPU))
    };
    let runs = || sides.into_iter().flatten();
    let only_gpu = if runs().all(|run| gpus(run).count() <= 1) { runs().flat_map(gpus).next() } else { None };
    move |plane| if plane.starts_with(GPU) { only_gpu.unwrap_or(plane) } else { plane }
}

impl Matched<'_> {
    fn counts(&self) -> [u128; 2] {
        [&self.base, &self.new].map(|runs| runs.iter().map(|calls| u128::from(calls.count)).sum())
    }
}

/// Visits the rows that can be compared, each with its plane's name and the number of its path in `paths`.
fn each_row<'a>(summary: &'a Summary, paths: &mut Paths, mut each: impl FnMut(&'a str, &'a Row, PathId)) {
    let is_measured = |row: &Row| summary.options.question.per.is_none() || row.amount.is_some();
    let is_compared = |row: &&Row| !row.is_context && !row.is_profilers_own && row.count > 0 && is_measured(row);
    for plane in &summary.planes {
        for rows in plane.rows.chunk_by(|a, b| a.path.shares_table(&b.path)) {
            let adopted = paths.adopt(&rows[0].path);
            for row in rows.iter().filter(is_compared) {
                each(&plane.name, row, adopted[row.path.id().index()]);
            }
        }
    }
}
