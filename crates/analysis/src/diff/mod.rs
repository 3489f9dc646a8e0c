//! What a change did to the time of each call.

mod gather;
mod interval;
mod row;
mod text;

use foldhash::HashMap;

use self::gather::Matched;
pub use self::row::{Change, DiffRow, Measure, Verdict};
use crate::{Question, RunSummary};

/// The chance that any interval of a diff misses the truth. It is shared out
/// among them, or else one row in twenty would change by luck.
const RISK: f64 = 0.05;

/// Two sets of runs, compared row by row.
///
/// Runs of one program differ more than the calls within one run do, so the
/// intervals come from the spread between runs. One run a side has none, and
/// every row is then inconclusive.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Diff {
    /// How many runs there were before the change.
    pub base_runs: usize,
    /// How many after it.
    pub new_runs: usize,
    /// The first of slower, faster and inconclusive that any row is. Otherwise unchanged, if any row is.
    pub verdict: Verdict,
    /// What may have skewed the comparison.
    pub warnings: Vec<String>,
    /// Slower, faster, added, removed, inconclusive, unchanged. Among the slower and
    /// the faster, a cause comes before the rows that it carries along.
    pub rows: Vec<DiffRow>,
    #[cfg_attr(feature = "serde", serde(skip))]
    question: Question,
}

impl Diff {
    /// Compares repeats of a program before and after a change. The hosts of a run are added up.
    pub fn between(base: &[RunSummary], new: &[RunSummary]) -> Self {
        let matched = gather::rows(base, new);
        let shares = risk_shares(&matched);
        let run_ps = base
            .iter()
            .flat_map(|run| &run.hosts)
            .flat_map(|host| &host.summary.planes)
            .map(|plane| plane.self_ps as f64);
        let (run_ps, runs) = (run_ps.sum::<f64>() / base.len().max(1) as f64, [base.len(), new.len()]);
        let compare = |(row, share): (_, f64)| DiffRow::new(row, RISK * share, runs, run_ps);
        let rows = ranked(matched.iter().zip(shares).map(compare).collect());
        let is_matched = |verdict: &Verdict| !matches!(verdict, Verdict::Added | Verdict::Removed);
        let verdict = rows.iter().map(|row| row.verdict).find(is_matched).unwrap_or(Verdict::Inconclusive);
        let first_host = base.iter().flat_map(|run| &run.hosts).next();
        let question = first_host.map(|host| host.summary.options.question.clone()).unwrap_or_default();
        Self {
            base_runs: base.len(),
            new_runs: new.len(),
            verdict,
            warnings: warnings(base, new, &rows),
            rows,
            question,
        }
    }

    /// The rows that are slower by more than `percent`, and beyond the noise.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &DiffRow> {
        let is_large = move |row: &DiffRow| row.change().is_some_and(|change| change.percent > percent);
        self.rows.iter().filter(move |row| row.verdict == Verdict::Slower && is_large(row))
    }
}

/// Half of the risk goes to the rows equally and half by their time, so that a
/// thousand trivial rows do not blunt the test of the few that matter.
fn risk_shares(rows: &[Matched<'_>]) -> Vec<f64> {
    let time = |row: &Matched<'_>| {
        let [base, new] = [&row.base, &row.new].map(|runs| runs.iter().map(|calls| calls.total_ps as f64).sum::<f64>());
        (base * new).sqrt()
    };
    let times: Vec<_> = rows.iter().map(time).collect();
    let (tested, whole) = (times.iter().filter(|&&time| time > 0.0).count().max(1), times.iter().sum::<f64>().max(1.0));
    times.iter().map(|time| (1.0 / tested as f64 + time / whole) / 2.0).collect()
}

/// A slow operation also slows its parents, and threads that wait for it. So a
/// row weighs the time that its children do not explain, times its relative change.
fn ranked(rows: Vec<DiffRow>) -> Vec<DiffRow> {
    let mut explained = HashMap::<_, f64>::default();
    for row in rows.iter().filter(|row| !matches!(row.verdict, Verdict::Inconclusive | Verdict::Unchanged)) {
        *explained.entry((&row.plane, &row.group, row.path.parent_index())).or_default() += row.added_ps();
    }
    let weight = |row: &DiffRow| match row.verdict {
        Verdict::Slower | Verdict::Faster => {
            let own_ps =
                row.added_ps() - explained.get(&(&row.plane, &row.group, Some(row.path.index))).unwrap_or(&0.0);
            own_ps * row.change().map_or(0.0, |change| change.percent)
        }
        _ => row.new_total_ps.abs_diff(row.base_total_ps) as f64,
    };
    let weights: Vec<_> = rows.iter().map(weight).collect();
    let mut rows: Vec<_> = rows.into_iter().zip(weights).collect();
    rows.sort_by(|(a, a_weight), (b, b_weight)| {
        (a.verdict as u8).cmp(&(b.verdict as u8)).then(b_weight.total_cmp(a_weight))
    });
    rows.into_iter().map(|(row, _)| row).collect()
}

fn warnings(base: &[RunSummary], new: &[RunSummary], rows: &[DiffRow]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (side, runs) in [("base", base), ("new", new)] {
        let healths = || runs.iter().flat_map(|run| &run.hosts).map(|host| &host.summary.health);
        for (count, what) in [
            (healths().map(|health| u128::from(health.lost_events)).sum::<u128>(), "Events lost"),
            (healths().map(|health| u128::from(health.clipped_spans)).sum(), "Spans cut off by the stop"),
            (healths().map(|health| health.errors.len() as u128).sum(), "Profilers that failed"),
        ] {
            warnings.extend((count > 0).then(|| format!("{what} in the {side} runs: {count}.")));
        }
    }
    let is_recounted = |row: &&DiffRow| row.mean.is_some() && (row.new_calls / row.base_calls - 1.0).abs() > 0.05;
    if let count @ 1.. = rows.iter().filter(is_recounted).count() {
        warnings.push(format!("Rows whose number of calls changed: {count}. Their verdicts are still about one call."));
    }
    if let Some(hosts @ 2..) = base.iter().chain(new).map(|run| run.hosts.len()).max() {
        warnings
            .push(format!("The files in one folder are taken for the hosts of one run, up to {hosts}, and added up."));
    }
    if base.len().min(new.len()) < 3 {
        warnings.push(
            "With so few runs, the noise between runs is not known well enough. \
             Save five or more a side into a log folder each, taking turns."
                .into(),
        );
    }
    warnings
}
