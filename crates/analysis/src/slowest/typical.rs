//! Which steps stand for the typical one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tracewright_model::internal::{Model, Step};

use crate::percentile::rank;

/// The typical figures are medians over at most this many steps on each side of the median step.
const REACH: usize = 50;
const CLEARLY_MORE: f64 = 1.25;

/// A step, set against the typical one.
pub(super) struct Contrast<'s> {
    pub(super) step: &'s Step,
    pub(super) peers: &'s [&'s Step],
    pub(super) typical_ps: Option<u64>,
    pub(super) excess_ps: u64,
    /// The key and the value that it shares with its peers, if its name's steps were found to be of several kinds.
    pub(super) likeness: Option<(&'s str, &'s str)>,
}

impl<'s> Contrast<'s> {
    pub(super) fn new(step: &'s Step, peers: &'s [&'s Step]) -> Self {
        let typical_ps = peers.get(peers.len() / 2).map(|peer| match step.answer.units {
            Some(units) => (cost(peer) * units.amount) as u64,
            None => peer.duration_ps,
        });
        Self {
            step,
            peers,
            typical_ps,
            excess_ps: step.duration_ps.saturating_sub(typical_ps.unwrap_or(0)),
            likeness: None,
        }
    }

    pub(super) fn median_peer(&self) -> Option<&'s Step> {
        self.peers.get(self.peers.len() / 2).copied()
    }

    /// What to multiply a peer's figures by, to stand for the step's amount of work.
    pub(super) fn scale(&self, peer: &Step) -> f64 {
        units(self.step) / units(peer)
    }
}

/// The typical device time for each unit, among a kind's peers.
pub(super) fn device_cost(peers: &[&Step], model: &Model<'_>) -> u64 {
    median(peers.iter().filter_map(|peer| Some((model.device_ps(peer)? as f64 / units(peer)) as u64)))
}

/// How much more device time a step has than the typical one, or 0 if that is not clearly more. A host that does
/// not wait for its device takes no longer for such a step.
pub(super) fn device_excess_ps(step: &Step, device_cost: u64, model: &Model<'_>) -> u64 {
    clear_excess(model.device_ps(step).unwrap_or(0) as f64, device_cost as f64 * units(step))
}

/// The difference, or 0 if `own` is not clearly more.
pub(super) fn clear_excess(own: f64, typical: f64) -> u64 {
    if own > CLEARLY_MORE * typical { (own - typical) as u64 } else { 0 }
}

/// A step's picoseconds for each unit of the argument that time is divided by.
pub(super) fn cost(step: &Step) -> f64 {
    step.duration_ps as f64 / units(step)
}

fn units(step: &Step) -> f64 {
    step.answer.units.map_or(1.0, |units| units.amount)
}

/// The middle half, or less, of one kind's sorted steps, centred on the median.
///
/// A snapshot's threads reach back to different moments. A step that has lost its children, or is
/// older than any linked work, would make the usual work look like excess.
pub(super) fn peers<'s>(series: &[&'s Step], model: &Model<'_>) -> Vec<&'s Step> {
    let mut steps: Vec<_> =
        series.iter().copied().filter(|step| !step.is_trigger && !step.is_partly_overwritten).collect();
    if model.space.overwritten_events() > 0 {
        let mut by_start = steps.clone();
        by_start.sort_unstable_by_key(|step| step.start_ns);
        let first_linked = by_start.into_iter().find(|step| !model.trail_of(step).links.is_empty());
        steps.retain(|step| first_linked.is_none_or(|first| step.start_ns >= first.start_ns));
    }
    leave_out_victims(&mut steps);
    let Some(last) = steps.len().checked_sub(1) else { return steps };
    let (median, reach) = (rank(steps.len(), 50), (last / 4).min(REACH));
    steps[median - reach..=median + reach].to_vec()
}

/// A burst or a stall can hold up most of a profile's requests, and a deadlock leaves them open. If the median of the
/// calm ones is clearly another, only those stay. `steps` are in order of cost.
fn leave_out_victims(steps: &mut Vec<&Step>) {
    let Some(last) = steps.len().checked_sub(1) else { return };
    let median = cost(steps[rank(steps.len(), 50)]);
    if CLEARLY_MORE * cost(steps[0]) >= cost(steps[last]) && !steps[0].is_clipped {
        return;
    }
    match calm_cost(steps) {
        Some(calm) if median > CLEARLY_MORE * calm => {
            steps.retain(|step| !step.is_clipped && cost(step) <= CLEARLY_MORE * calm)
        }
        Some(calm) if calm <= CLEARLY_MORE * median && !steps[rank(steps.len(), 50)].is_clipped => {}
        _ => steps.retain(|step| !step.is_clipped),
    }
}

/// The median of the steps that have ended, where each counts for less by the number that were open when it began.
fn calm_cost(steps: &[&Step]) -> Option<f64> {
    let mut by_start: Vec<_> = steps.iter().map(|step| (step.start_ns, step.end_ns())).zip(0..).collect();
    by_start.sort_unstable();
    let (mut weights, mut ends) = (vec![0.0; steps.len()], BinaryHeap::new());
    for ((start_ns, end_ns), place) in by_start {
        while ends.peek().is_some_and(|&Reverse(end_ns)| end_ns <= start_ns) {
            ends.pop();
        }
        ends.push(Reverse(end_ns));
        weights[place] = if steps[place].is_clipped { 0.0 } else { 1.0 / ends.len() as f64 };
    }
    let mut left = weights.iter().sum::<f64>() / 2.0;
    let is_middle = |&weight: &f64| {
        left -= weight;
        weight > 0.0 && left <= 0.0
    };
    Some(cost(steps[weights.iter().position(is_middle)?]))
}

/// 0 for no values.
pub(super) fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    if values.is_empty() {
        return 0;
    }
    let place = rank(values.len(), 50);
    *values.select_nth_unstable(place).1
}
