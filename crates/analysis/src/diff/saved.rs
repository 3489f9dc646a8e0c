//! The test for runs that were made apart, each with luck of its own.

use super::Verdict;
use super::change::{Change, Changes, Measure};
use super::gather::{Matched, RunCalls};
use crate::interval::Sample;

/// The fastest of many calls is faster than the fastest of a few, so neither side may have more than so many times
/// the other's.
const MOST_UNLIKE_COUNTS: f64 = 1.25;
/// The slowest runs are left out in so many steps, up to nearly half of the runs.
const TRIMMING_STEPS: usize = 3;
/// Choosing the narrowest of those intervals makes it miss about so many times as often, in simulations.
const COST_OF_CHOOSING: f64 = 2.0;

pub(super) fn changes(row: &Matched<'_>, risk: f64) -> Changes {
    let [mean, p50] = [Measure::Mean, Measure::P50].map(|measure| of_all_runs(row, measure, risk));
    let p1 = of_undisturbed_runs(row, risk);
    let decides = |percentile: Option<Change>| mean.zip(percentile).is_some_and(|(mean, other)| yields(&mean, &other));
    let mut percentiles = [(Measure::P50, p50), (Measure::P1, p1)].into_iter();
    let measure = percentiles.find(|&(_, change)| decides(change)).map_or(Measure::Mean, |(measure, _)| measure);
    Changes { measure, mean, p50, p1, may_have_slow_calls: true }
}

fn sample(runs: &[RunCalls<'_>], measure: Measure, without_slowest: usize) -> Option<Sample> {
    let logs = runs.iter().map(|calls| calls.picos(measure).map(f64::ln_1p)).collect::<Option<_>>()?;
    Sample::new(logs, [0, without_slowest])
}

fn of_all_runs(row: &Matched<'_>, measure: Measure, risk: f64) -> Option<Change> {
    let (base, new) = (sample(&row.base, measure, 0)?, sample(&row.new, measure, 0)?);
    Some(Change::new(base.picos(), new.picos(), new.shift_from(&base, risk)))
}

/// Noise only ever adds time, so a run's fastest calls have the least of it, and so have a side's fastest runs. Both
/// sides lose the same part of their runs: the one that leaves the narrowest interval.
fn of_undisturbed_runs(row: &Matched<'_>, risk: f64) -> Option<Change> {
    let [base_calls, new_calls] =
        [&row.base, &row.new].map(|runs| runs.iter().map(|calls| calls.count as f64).sum::<f64>() / runs.len() as f64);
    let change = |step: usize| {
        let trimmed = |runs: &[RunCalls<'_>]| {
            let most = (runs.len().saturating_sub(1) / 2).min(runs.len().saturating_sub(3));
            sample(runs, Measure::P1, (most * step).div_ceil(TRIMMING_STEPS))
        };
        let (base, new) = (trimmed(&row.base)?, trimmed(&row.new)?);
        Some(Change::new(base.picos(), new.picos(), new.shift_from(&base, risk / COST_OF_CHOOSING)).between_builds())
    };
    let narrowest = (0..=TRIMMING_STEPS).filter_map(change).min_by(|a, b| a.width().total_cmp(&b.width()));
    if base_calls.max(new_calls) <= MOST_UNLIKE_COUNTS * base_calls.min(new_calls) { narrowest } else { None }
}

/// A percentile decides only where the mean is too noisy to, and does not speak against it. On its own, it can leap
/// when a row mixes short calls with long ones. It never makes a row unchanged, being blind to a few slow calls.
fn yields(mean: &Change, percentile: &Change) -> bool {
    let finds_change = match percentile.verdict() {
        Verdict::Slower => true,
        Verdict::Faster => mean.percent < 0.0,
        _ => false,
    };
    mean.verdict() == Verdict::Inconclusive && mean.allows(percentile.percent) && finds_change
}
