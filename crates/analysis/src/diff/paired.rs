//! The test for pairs of runs that took turns, and so met the same noise.
//!
//! Each step is set against the same step of the other run. A process also has luck of its own, such as where its
//! memory lies, which more steps do not average out. So each pair gives one ratio, and the interval is over the pairs.

use super::Verdict;
use super::change::{Change, Changes, Measure};
use super::gather::{Matched, RunCalls};
use crate::interval::Sample;
use crate::percentile::{even_middle, middle};

pub(super) fn changes(row: &Matched<'_>, risk: f64) -> Changes {
    let partner = |base: &RunCalls<'_>| row.new.binary_search_by_key(&base.run, |new| new.run).ok();
    let mut pairs: Vec<_> = row.base.iter().filter_map(|base| Some((base, &row.new[partner(base)?]))).collect();
    if pairs.is_empty() {
        // One ratio has no interval, so the row is inconclusive.
        pairs.extend(row.base.first().zip(row.new.first()));
    }
    let of_whole_runs = |(base, new): (&RunCalls<'_>, &RunCalls<'_>), measure| {
        let (base, new) = (base.picos(measure)?.ln_1p(), new.picos(measure)?.ln_1p());
        Some((base, new - base))
    };
    let mean = change(pairs.iter().filter_map(|&pair| of_whole_runs(pair, Measure::Mean)), risk);
    let median =
        |&pair: &(&RunCalls<'_>, &RunCalls<'_>)| of_median_step(pair).or_else(|| of_whole_runs(pair, Measure::P50));
    let p50 = change(pairs.iter().filter_map(median), risk);
    let measure =
        if mean.zip(p50).is_some_and(|(mean, p50)| median_decides(&mean, &p50)) { Measure::P50 } else { Measure::Mean };
    let may_have_slow_calls = mean.zip(p50).is_none_or(|(mean, p50)| hints_at_slower_steps(&mean, &p50));
    Changes { measure, mean, p50, p1: None, may_have_slow_calls }
}

/// The logarithms of the base's time and of the ratio, each the median over the steps that both runs have the row in.
fn of_median_step((base, new): (&RunCalls<'_>, &RunCalls<'_>)) -> Option<(f64, f64)> {
    let logs = base.by_step.iter().filter_map(|&(key, base_ps)| {
        let (_, new_ps) = new.by_step[new.by_step.binary_search_by_key(&key, |&(key, _)| key).ok()?];
        let [base, new] = [base_ps, new_ps].map(|picos| f64::from(picos).ln_1p());
        Some((base, new - base))
    });
    let (bases, ratios): (Vec<_>, Vec<_>) = logs.unzip();
    Some((middle(bases)?, even_middle(ratios)?))
}

/// Takes each pair's logarithms of the base's time and of the ratio.
fn change(pairs: impl Iterator<Item = (f64, f64)>, risk: f64) -> Option<Change> {
    let (bases, ratios): (Vec<_>, Vec<_>) = pairs.unzip();
    let extremes = [unlucky_pairs(ratios.len()); 2];
    let (base_ps, shift) = (Sample::new(bases, extremes)?.picos(), Sample::new(ratios, extremes)?.as_shift(risk));
    let new_ps = ((base_ps as f64).ln_1p() + shift.log).exp_m1().round() as u64;
    Some(Change::new(base_ps, new_ps, shift).between_builds())
}

/// So many are left out at each end: up to a fifth, and none of fewer than nine.
fn unlucky_pairs(pairs: usize) -> usize {
    pairs.saturating_sub(4) / 5
}

/// The median step decides unless the mean speaks against it, as it does when only a few steps have changed.
fn median_decides(mean: &Change, p50: &Change) -> bool {
    match (mean.verdict(), p50.verdict()) {
        (by_mean @ (Verdict::Slower | Verdict::Faster), by_median) if by_mean != by_median => false,
        (Verdict::Inconclusive | Verdict::Unchanged, Verdict::Slower) => mean.allows(p50.percent),
        _ => mean.allows(p50.percent) && !hints_at_slower_steps(mean, p50),
    }
}

/// Whether the mean exceeds the median by half of its margin, which is about that of an ordinary 95% interval.
fn hints_at_slower_steps(mean: &Change, p50: &Change) -> bool {
    mean.interval_percent.is_none_or(|(low, high)| p50.percent < mean.percent - (high - low) / 4.0)
}
