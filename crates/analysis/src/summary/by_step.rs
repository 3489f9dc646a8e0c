//! A row's time in each step, which a comparison sets against the same step of another run.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use tracewright_model::internal::{Answer, SpanId, Step, StepId, Steps};

/// Stands for a step in any run: a hash of its name, and its place among the steps of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepKey(u32, u32);

/// By step.
pub(super) struct StepKeys(Vec<StepKey>);

impl StepKeys {
    /// Places go by number before time, since threads may begin the same steps in another order.
    pub(super) fn of(steps: &Steps) -> Self {
        let mut in_order: Vec<_> = steps.all.iter().collect();
        in_order.sort_by_key(|step| (step.series, step.number));
        let mut keys = vec![StepKey(0, 0); in_order.len()];
        for series in in_order.chunk_by(|a, b| a.series == b.series) {
            let name = FixedState::default().hash_one(steps.name(series[0].series)) as u32;
            for (step, place) in series.iter().zip(0..) {
                keys[step.id.index()] = StepKey(name, place);
            }
        }
        Self(keys)
    }
}

/// One row's calls, step by step, as the threads are walked.
#[derive(Default)]
pub(super) struct StepSums {
    sums: Vec<StepSum>,
    /// The span whose amount was counted last. An amount that several calls inherit counts once in each step.
    source: Option<SpanId>,
}

struct StepSum {
    step: StepId,
    picos: f64,
    units: f64,
}

impl StepSums {
    /// With `is_per_unit`, time is divided by the answer's amount. Otherwise it is divided by the calls.
    pub(super) fn add(&mut self, duration_ps: u64, step: &Step, answer: &Answer, is_per_unit: bool) {
        if self.sums.last().is_none_or(|last| last.step != step.id) {
            self.sums.push(StepSum { step: step.id, picos: 0.0, units: 0.0 });
            self.source = None;
        }
        let units = match answer.units {
            Some(units) if self.source.replace(units.source) == Some(units.source) => 0.0,
            Some(units) => units.amount,
            None if is_per_unit => return,
            None => 1.0,
        };
        if let Some(sum) = self.sums.last_mut() {
            (sum.picos, sum.units) = (sum.picos + duration_ps as f64, sum.units + units);
        }
    }

    /// The picoseconds of one call or unit in each step, in order of key.
    pub(super) fn finish(mut self, StepKeys(keys): &StepKeys) -> Vec<(StepKey, f32)> {
        self.sums.sort_unstable_by_key(|sum| keys[sum.step.index()]);
        let of_step = |sums: &[StepSum]| {
            let (picos, units) = sums.iter().fold((0.0, 0.0), |all, sum| (all.0 + sum.picos, all.1 + sum.units));
            (units > 0.0).then(|| (keys[sums[0].step.index()], (picos / units) as f32))
        };
        self.sums.chunk_by(|a, b| a.step == b.step).filter_map(of_step).collect()
    }
}
