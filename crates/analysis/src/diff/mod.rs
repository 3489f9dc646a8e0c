//! What a change did to the time of each call.

mod gather;
mod interval;
mod text;

use foldhash::HashMap;

use self::gather::{Calls, Matched};
use self::interval::Sample;
use crate::{RunSummary, SpanPath};

/// The chance that any interval of a diff misses the truth. It is shared out
/// among them, or else one row in twenty would change by luck.
const RISK: f64 = 0.05;
/// A row is unchanged if its interval lies within this many percent.
const NEGLIGIBLE_PERCENT: f64 = 5.0;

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
    /// In the order of [`Verdict`]. Among the slower and the faster, a cause comes before the rows that it carries along.
    pub rows: Vec<DiffRow>,
}

/// What can be said about a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Verdict {
    /// Its whole interval is above zero.
    Slower,
    /// Its whole interval is below zero.
    Faster,
    /// It is in no base run.
    Added,
    /// It is in no new run.
    Removed,
    /// The noise could hide a change of more than 5%.
    Inconclusive,
    /// Its interval holds zero, and lies within 5% of it.
    Unchanged,
}

/// The figure that stands for a run's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Measure {
    /// It sees a change in a few of the calls.
    Mean,
    /// It sees a change in most calls through the noise of a few.
    P50,
}

/// One path on one plane.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DiffRow {
    /// The plane's name.
    pub plane: String,
    /// What the rows were matched by.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// What can be said.
    pub verdict: Verdict,
    /// Both are tested. This is the one that says more, and the figures below are of it.
    pub measure: Measure,
    /// One call before the change, children included: the geometric mean over the runs that have any.
    pub base_ps: Option<u64>,
    /// The same after it.
    pub new_ps: Option<u64>,
    /// The mean number of calls in a run before the change.
    pub base_calls: f64,
    /// The same after it.
    pub new_calls: f64,
    /// From base to new.
    pub change_percent: Option<f64>,
    /// Its confidence interval. All of a diff's intervals hold together with 95% confidence.
    pub interval_percent: Option<(f64, f64)>,
}

impl Diff {
    /// Compares repeats of a program before and after a change. The hosts of a run are added up.
    pub fn between(base: &[RunSummary], new: &[RunSummary]) -> Self {
        let matched = gather::rows(base, new);
        let takes_time = |runs: &[Calls]| runs.iter().any(|calls| calls.total_ps > 0);
        let tested = matched.iter().filter(|row| takes_time(&row.base) && takes_time(&row.new)).count();
        let risk = RISK / (2 * tested.max(1)) as f64;
        let compare = |row| {
            let [mean, p50] = [Measure::Mean, Measure::P50].map(|measure| compare(row, measure, risk, [base, new]));
            more_telling(mean, p50)
        };
        let rows = ranked(matched.iter().map(compare).collect());
        let is_matched = |verdict: &Verdict| !matches!(verdict, Verdict::Added | Verdict::Removed);
        let verdict = rows.iter().map(|row| row.verdict).find(is_matched).unwrap_or(Verdict::Inconclusive);
        Self { base_runs: base.len(), new_runs: new.len(), verdict, warnings: warnings(base, new), rows }
    }

    /// The rows that are slower by more than `percent`, and beyond the noise.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &DiffRow> {
        self.rows.iter().filter(move |row| row.verdict == Verdict::Slower && row.change_percent > Some(percent))
    }
}

fn compare(row: &Matched<'_>, measure: Measure, risk: f64, [base_runs, new_runs]: [&[RunSummary]; 2]) -> DiffRow {
    let [base, new] = [&row.base, &row.new].map(|runs| Sample::new(runs.iter().map(|calls| calls.picos(measure))));
    let (change_percent, interval) =
        base.as_ref().zip(new.as_ref()).map(|(base, new)| new.change_from(base, risk)).unzip();
    let verdict = match (&base, &new, interval.flatten()) {
        (None, ..) => Verdict::Added,
        (_, None, _) => Verdict::Removed,
        (.., Some((low, _))) if low > 0.0 => Verdict::Slower,
        (.., Some((_, high))) if high < 0.0 => Verdict::Faster,
        (.., Some((low, high))) if high.max(-low) <= NEGLIGIBLE_PERCENT => Verdict::Unchanged,
        _ => Verdict::Inconclusive,
    };
    let calls =
        |runs: &[Calls], of: usize| runs.iter().fold(0.0, |sum, calls| sum + calls.count as f64) / of.max(1) as f64;
    DiffRow {
        plane: row.plane.into(),
        path: row.path.clone(),
        verdict,
        measure,
        base_ps: base.map(|base| base.picos()),
        new_ps: new.map(|new| new.picos()),
        base_calls: calls(&row.base, base_runs.len()),
        new_calls: calls(&row.new, new_runs.len()),
        change_percent,
        interval_percent: interval.flatten(),
    }
}

/// The median speaks only where it finds a change that the mean does not, or a larger slowdown.
fn more_telling(mean: DiffRow, p50: DiffRow) -> DiffRow {
    let is_larger_slowdown = p50.verdict == Verdict::Slower && p50.change_percent > mean.change_percent;
    if is_larger_slowdown || (p50.verdict <= Verdict::Faster && p50.verdict < mean.verdict) { p50 } else { mean }
}

impl DiffRow {
    /// What its change adds to a run, or takes from it.
    fn added_ps(&self) -> f64 {
        let [base, new] = [self.base_ps, self.new_ps].map(|picos| picos.unwrap_or(0) as f64);
        (new - base) * if self.new_ps.is_some() { self.new_calls } else { self.base_calls }
    }
}

/// A slow operation also slows its parents, and threads that wait for it. So a
/// row weighs the time that its children do not explain, times its relative change.
fn ranked(rows: Vec<DiffRow>) -> Vec<DiffRow> {
    let mut explained = HashMap::<_, f64>::default();
    for row in rows.iter().filter(|row| row.verdict < Verdict::Inconclusive) {
        *explained.entry((&row.plane, row.path.parent_index())).or_default() += row.added_ps();
    }
    let weight = |row: &DiffRow| match row.verdict {
        Verdict::Slower | Verdict::Faster => {
            let own_ps = row.added_ps() - explained.get(&(&row.plane, Some(row.path.index))).unwrap_or(&0.0);
            own_ps * row.change_percent.unwrap_or(0.0)
        }
        _ => row.added_ps().abs(),
    };
    let weights: Vec<_> = rows.iter().map(weight).collect();
    let mut rows: Vec<_> = rows.into_iter().zip(weights).collect();
    rows.sort_by(|(a, a_weight), (b, b_weight)| a.verdict.cmp(&b.verdict).then(b_weight.total_cmp(a_weight)));
    rows.into_iter().map(|(row, _)| row).collect()
}

fn warnings(base: &[RunSummary], new: &[RunSummary]) -> Vec<String> {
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
    if base.len().min(new.len()) < 3 {
        warnings.push(
            "With so few runs, the noise between runs is not known well enough. \
             Save five or more a side into a log folder each, taking turns."
                .into(),
        );
    }
    warnings
}
