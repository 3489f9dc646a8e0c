//! How one figure of a row changed.

use crate::interval::Shift;

/// A row is unchanged if its interval lies within this many percent.
pub(super) const NEGLIGIBLE_PERCENT: f64 = 5.0;
/// Two builds of the same source differ by up to about this many percent in a row's time, since their code lies at
/// other addresses. Every run of a build has the same luck, so no number of runs averages it out.
pub(super) const LUCK_OF_A_BUILD_PERCENT: f64 = 2.0;
/// A small row's time is that of a loop or two, so it can have this much of such luck. The allowance for a row grows
/// towards that as long as it stays within the second figure, in percent of the plane's time.
const LUCK_OF_A_SMALL_ROW_PERCENT: f64 = 10.0;
const LUCK_IN_A_PLANE_PERCENT: f64 = 0.1;

/// What can be said about a row.
// Rows are listed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Verdict {
    /// The row's whole interval is above zero. For the 1st percentile and for paired steps, the change is also likely to
    /// be above what two builds of the same source can differ by: 2%, and up to 10% in a small row.
    Slower,
    /// The row's whole interval is below zero, with the same allowance.
    Faster,
    /// The row is in no base run.
    Added,
    /// The row is in no new run.
    Removed,
    /// The noise could hide a change of more than 5%.
    Inconclusive,
    /// The row is neither slower nor faster and its interval lies within 5% of zero, or the change is under 100 ns a call and 0.1% of a run.
    Unchanged,
}

/// The figure that stands for a run's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Measure {
    /// The measure sees a change in a few of the calls.
    Mean,
    /// The measure sees a change in most calls through the noise of a few.
    P50,
    /// The 1st percentile, without each side's slowest runs. It sees a change in all calls through the noise of most.
    P1,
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
    /// The change's confidence interval, unless there is one run a side. Those of a diff's means and of any one other measure
    /// all hold together with 95% confidence.
    pub interval_percent: Option<(f64, f64)>,
    /// The least size of change that an ordinary 95% interval allows, in percent.
    #[cfg_attr(feature = "serde", serde(skip))]
    least_size_percent: f64,
    /// How many percent are put down to the luck of a build, if any are.
    #[cfg_attr(feature = "serde", serde(skip))]
    luck_percent: Option<f64>,
}

impl Change {
    pub(super) fn new(base_ps: u64, new_ps: u64, Shift { log, margin, ordinary_margin }: Shift) -> Self {
        let percent = |log: f64| (100.0 * log.exp_m1()).min(f64::MAX);
        let interval_percent = margin.map(|margin| (percent(log - margin), percent(log + margin)));
        let least_size_percent = ordinary_margin.map_or(0.0, |margin| percent(log.abs() - margin));
        Self { base_ps, new_ps, percent: percent(log), interval_percent, least_size_percent, luck_percent: None }
    }

    /// For a test that is sharp enough to take the luck of a build for a change. Few rows are near the limit of
    /// that luck, so the interval that must be beyond it is not widened for the number of rows.
    pub(super) fn between_builds(self) -> Self {
        Self { luck_percent: Some(LUCK_OF_A_BUILD_PERCENT), ..self }
    }

    /// Widens that allowance for a row with a small share, which is from 0 to 1.
    pub(super) fn of_share(self, share: f64) -> Self {
        let widened = |least: f64| (LUCK_IN_A_PLANE_PERCENT / share).clamp(least, LUCK_OF_A_SMALL_ROW_PERCENT);
        Self { luck_percent: self.luck_percent.map(widened), ..self }
    }

    pub(super) fn verdict(&self) -> Verdict {
        let may_be_luck = self.luck_percent.is_some_and(|luck| self.least_size_percent <= luck);
        match self.interval_percent {
            Some((low, _)) if low > 0.0 && !may_be_luck => Verdict::Slower,
            Some((_, high)) if high < 0.0 && !may_be_luck => Verdict::Faster,
            Some((low, high)) if high.max(-low) <= NEGLIGIBLE_PERCENT => Verdict::Unchanged,
            _ => Verdict::Inconclusive,
        }
    }

    /// The ratio of its interval's ends, which does not depend on the size of the change.
    pub(super) fn width(&self) -> f64 {
        self.interval_percent.map_or(f64::INFINITY, |(low, high)| (100.0 + high) / (100.0 + low))
    }

    /// Whether its interval has room for a change of exactly this.
    pub(super) fn allows(&self, percent: f64) -> bool {
        self.interval_percent.is_some_and(|(low, high)| (low..=high).contains(&percent))
    }

    /// The upper end of its interval, in percent.
    pub(super) fn highest(&self) -> f64 {
        self.interval_percent.map_or(f64::INFINITY, |(_, high)| high)
    }
}

/// A row's changes, and which of them its verdict rests on.
pub(super) struct Changes {
    pub(super) measure: Measure,
    pub(super) mean: Option<Change>,
    pub(super) p50: Option<Change>,
    pub(super) p1: Option<Change>,
    /// Whether a few calls may be slower than a percentile shows, so that only the mean can rule out a slowdown.
    pub(super) may_have_slow_calls: bool,
}
