//! The verdict on one row.

use super::gather::{Calls, Matched};
use super::interval::Sample;
use crate::SpanPath;

/// A row is unchanged if its interval lies within this many percent.
const NEGLIGIBLE_PERCENT: f64 = 5.0;
/// It is too if a call changes by about the cost of recording it, and a run by next to nothing.
const NEGLIGIBLE_CALL_PS: u64 = 100_000;
const NEGLIGIBLE_SHARE: f64 = 0.001;

/// What can be said about a row.
// Rows are listed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Its interval holds zero and lies within 5% of it, or the change is under 100 ns a call and 0.1% of a run.
    Unchanged,
}

/// The figure that stands for a run's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Measure {
    /// It sees a change in a few of the calls.
    Mean,
    /// It sees a change in most calls through the noise of a few.
    P50,
}

/// How the time of one call, or for one unit of an argument, changed, children included.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Change {
    /// Before: the geometric mean over the runs that have any calls.
    pub base_ps: u64,
    /// After.
    pub new_ps: u64,
    /// From one to the other.
    pub percent: f64,
    /// Its confidence interval, unless there is one run a side. All of a diff's hold together with 95% confidence.
    pub interval_percent: Option<(f64, f64)>,
}

impl Change {
    fn of(row: &Matched<'_>, measure: Measure, risk: f64) -> Option<Self> {
        let sample = |runs: &[Calls]| Sample::new(runs.iter().map(|calls| calls.picos(measure)));
        let (base, new) = (sample(&row.base)?, sample(&row.new)?);
        let (percent, interval_percent) = new.change_from(&base, risk);
        Some(Self { base_ps: base.picos(), new_ps: new.picos(), percent, interval_percent })
    }

    fn verdict(&self) -> Verdict {
        match self.interval_percent {
            Some((low, _)) if low > 0.0 => Verdict::Slower,
            Some((_, high)) if high < 0.0 => Verdict::Faster,
            Some((low, high)) if high.max(-low) <= NEGLIGIBLE_PERCENT => Verdict::Unchanged,
            _ => Verdict::Inconclusive,
        }
    }

    /// The median decides only where the mean is too noisy to, and does not speak against it.
    /// On its own, it can leap when a row mixes short calls with long ones.
    fn yields_to(&self, p50: &Self) -> bool {
        let allows_it = self.interval_percent.is_some_and(|(low, high)| (low..=high).contains(&p50.percent));
        let finds_change = p50.verdict() == Verdict::Slower || (p50.verdict() == Verdict::Faster && self.percent < 0.0);
        self.verdict() == Verdict::Inconclusive && allows_it && finds_change
    }
}

/// One path on one plane.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DiffRow {
    /// The plane's name.
    pub plane: String,
    /// The value that its calls have for the argument that they are [grouped by](crate::Question::group_by).
    pub group: Option<String>,
    /// What the rows were matched by.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// What can be said.
    pub verdict: Verdict,
    /// Which of the next two the verdict rests on.
    pub measure: Measure,
    /// Of the mean call. `None` for a row that was added or removed.
    pub mean: Option<Change>,
    /// Of the median call.
    pub p50: Option<Change>,
    /// The mean number of calls in a run before the change.
    pub base_calls: f64,
    /// The same after it.
    pub new_calls: f64,
    /// The mean time of all those calls together, before the change.
    pub base_total_ps: u128,
    /// The same after it.
    pub new_total_ps: u128,
    /// What one run's time is divided by, before and after the change: its calls, or the units of an argument.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) units: [f64; 2],
}

impl DiffRow {
    /// `run_ps` is the self time of a whole run.
    pub(super) fn new(row: &Matched<'_>, risk: f64, [base_runs, new_runs]: [usize; 2], run_ps: f64) -> Self {
        let [mean, p50] = [Measure::Mean, Measure::P50].map(|measure| Change::of(row, measure, risk / 2.0));
        let sides = [(&row.base, base_runs.max(1)), (&row.new, new_runs.max(1))];
        let [base_calls, new_calls] =
            sides.map(|(runs, of)| runs.iter().fold(0.0, |sum, calls| sum + calls.count as f64) / of as f64);
        let [base_total_ps, new_total_ps] =
            sides.map(|(runs, of)| runs.iter().map(|calls| calls.total_ps).sum::<u128>() / of as u128);
        let mut this = Self {
            plane: row.plane.into(),
            group: row.group.map(String::from),
            path: row.path.clone(),
            verdict: if row.base.is_empty() { Verdict::Added } else { Verdict::Removed },
            measure: if mean.zip(p50).is_some_and(|(mean, p50)| mean.yields_to(&p50)) {
                Measure::P50
            } else {
                Measure::Mean
            },
            mean,
            p50,
            base_calls,
            new_calls,
            base_total_ps,
            new_total_ps,
            units: sides.map(|(runs, of)| runs.iter().fold(0.0, |sum, calls| sum + calls.units) / of as f64),
        };
        if let Some(change) = this.change() {
            let is_negligible = change.interval_percent.is_some()
                && change.new_ps.abs_diff(change.base_ps) < NEGLIGIBLE_CALL_PS
                && this.added_ps().abs() < NEGLIGIBLE_SHARE * run_ps;
            this.verdict = match change.verdict() {
                Verdict::Slower | Verdict::Faster if is_negligible => Verdict::Unchanged,
                verdict => verdict,
            };
        }
        this
    }

    /// The change that the verdict rests on.
    pub fn change(&self) -> Option<Change> {
        if self.measure == Measure::P50 { self.p50 } else { self.mean }
    }

    /// What that adds to a run, or takes from it.
    pub(super) fn added_ps(&self) -> f64 {
        match self.change() {
            Some(change) => (change.new_ps as f64 - change.base_ps as f64) * self.units[1],
            None => self.new_total_ps as f64 - self.base_total_ps as f64,
        }
    }
}
