//! The verdict on one row.

use super::change::{Change, Changes, Measure, Verdict};
use super::gather::Matched;
use crate::SpanPath;

/// A row is unchanged if a call changes by about the cost of recording it, and a run by next to nothing.
const NEGLIGIBLE_CALL_PS: f64 = 100_000.0;
const NEGLIGIBLE_SHARE: f64 = 0.001;

/// One path on one plane.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DiffRow {
    /// The rank that it is about, or `None` for all of a run's hosts together.
    pub rank: Option<u32>,
    /// The plane's name.
    pub plane: String,
    /// The value that its calls have for the argument that they are [grouped by](crate::Question::group_by).
    pub group: Option<String>,
    /// What the rows were matched by.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// What can be said.
    pub verdict: Verdict,
    /// Which of the next three the verdict rests on.
    pub measure: Measure,
    /// Of the mean call. `None` for a row that was added or removed.
    pub mean: Option<Change>,
    /// Of the median call. For `tracewright compare`, of the median among the paired steps.
    pub p50: Option<Change>,
    /// Of the 1st percentile. The time for each unit has none, and nor has `tracewright compare`.
    pub p1: Option<Change>,
    /// The mean number of calls in a run before the change.
    pub base_calls: f64,
    /// The mean number of calls in a run after the change.
    pub new_calls: f64,
    /// The mean time of all those calls together, before the change.
    pub base_total_ps: u128,
    /// The mean time of all those calls together, after the change.
    pub new_total_ps: u128,
    /// The total time over the self time of all the plane's rows, on the side where this is greater. It is from 0 to 1,
    /// except for activities and recursive calls, which overlap.
    pub total_share: f64,
    /// The greatest slowdown that its noise could hide, in percent. It is 0 if that is too few nanoseconds to matter.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) most_hidden_percent: f64,
    /// The greatest slowdown that the noise could hide in the mean, whichever measure the verdict rests on.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) most_hidden_in_mean_percent: f64,
    /// What one run's time is divided by, before and after the change: its calls, or the units of an argument.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) units: [f64; 2],
    /// The self time of its calls in a mean run, before and after the change.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) self_ps: [f64; 2],
    /// The least and the greatest number of its calls in a run of each side.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) count_ranges: [(u64, u64); 2],
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) is_in_steps: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) is_activity: bool,
}

/// What a row is set against.
pub(super) struct Backdrop {
    /// The number of runs on each side.
    pub(super) runs: [usize; 2],
    /// The self time of a run before the change, over all its planes.
    pub(super) run_ps: f64,
    /// The self time of the row's plane in a run of each side.
    pub(super) plane_ps: [f64; 2],
}

impl DiffRow {
    pub(super) fn new(row: &Matched<'_>, changes: Changes, backdrop: &Backdrop) -> Self {
        let Changes { measure, mean, p50, p1, may_have_slow_calls } = changes;
        let sides = [(&row.base, backdrop.runs[0].max(1)), (&row.new, backdrop.runs[1].max(1))];
        let [base_calls, new_calls] =
            sides.map(|(runs, of)| runs.iter().fold(0.0, |sum, calls| sum + calls.count as f64) / of as f64);
        let totals = sides.map(|(runs, of)| runs.iter().map(|calls| calls.total_ps).sum::<u128>() / of as u128);
        let [base_share, new_share] = [0, 1].map(|side| totals[side] as f64 / backdrop.plane_ps[side].max(1.0));
        let mut this = Self {
            rank: row.rank,
            plane: row.plane.into(),
            group: row.group.map(String::from),
            path: row.path.clone(),
            verdict: if row.base.is_empty() { Verdict::Added } else { Verdict::Removed },
            measure,
            mean,
            p50,
            p1,
            base_calls,
            new_calls,
            base_total_ps: totals[0],
            new_total_ps: totals[1],
            total_share: base_share.max(new_share),
            most_hidden_percent: 0.0,
            most_hidden_in_mean_percent: 0.0,
            units: sides.map(|(runs, of)| runs.iter().fold(0.0, |sum, calls| sum + calls.units) / of as f64),
            self_ps: sides.map(|(runs, of)| runs.iter().fold(0.0, |sum, calls| sum + calls.self_ps as f64) / of as f64),
            count_ranges: sides.map(|(runs, of)| {
                let counts = || runs.iter().map(|calls| calls.count);
                (if runs.len() < of { 0 } else { counts().min().unwrap_or(0) }, counts().max().unwrap_or(0))
            }),
            is_in_steps: row.is_in_steps,
            is_activity: row.is_activity,
        };
        if let Some(change) = this.change() {
            let is_negligible = |call_ps: f64| {
                call_ps.abs() < NEGLIGIBLE_CALL_PS && call_ps.abs() * this.units[1] < NEGLIGIBLE_SHARE * backdrop.run_ps
            };
            let is_slight = is_negligible(change.new_ps as f64 - change.base_ps as f64);
            let most_hidden = |change: Change| {
                let highest = change.highest().max(0.0);
                if is_negligible(change.base_ps as f64 * highest / 100.0) { 0.0 } else { highest }
            };
            let (in_measure, in_mean) = (most_hidden(change), mean.map_or(0.0, most_hidden));
            this.most_hidden_percent = if may_have_slow_calls { in_measure.max(in_mean) } else { in_measure };
            this.most_hidden_in_mean_percent = in_mean;
            this.verdict = match change.of_share(this.total_share).verdict() {
                Verdict::Slower | Verdict::Faster if is_slight => Verdict::Unchanged,
                verdict => verdict,
            };
        }
        this
    }

    /// The change that the verdict rests on.
    pub fn change(&self) -> Option<Change> {
        match self.measure {
            Measure::Mean => self.mean,
            Measure::P50 => self.p50,
            Measure::P1 => self.p1,
        }
    }

    /// Whether none of its calls takes any time, as with a log's events.
    pub(crate) fn is_instant(&self) -> bool {
        self.base_total_ps == 0 && self.new_total_ps == 0
    }

    /// Whether it is surely slower or faster.
    pub(super) fn has_changed(&self) -> bool {
        matches!(self.verdict, Verdict::Slower | Verdict::Faster)
    }

    /// The row's path, and its rank if it has one.
    pub(crate) fn title(&self) -> String {
        format!("{}{}", self.path, self.rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default())
    }

    /// Whether it is slower by more than `percent`, and beyond the noise.
    pub(super) fn is_regression(&self, percent: f64) -> bool {
        self.verdict == Verdict::Slower && self.change().is_some_and(|change| change.percent > percent)
    }

    /// What the change adds to a run, or takes from it.
    pub(super) fn added_ps(&self) -> f64 {
        match self.change() {
            Some(change) => (change.new_ps as f64 - change.base_ps as f64) * self.units[1],
            None => self.new_total_ps as f64 - self.base_total_ps as f64,
        }
    }
}
