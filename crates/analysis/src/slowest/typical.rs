//! Which steps stand for the typical one.

use crate::summary::rank;
use crate::timeline::{Owners, Step};

/// The typical figures are medians over at most this many steps on each side of the median step.
const REACH: usize = 50;

/// The middle half, or less, of one name's sorted steps, centred on the median.
///
/// A snapshot's threads reach back to different moments. A step that has lost its children, or is
/// older than any linked work, would make the usual work look like excess.
pub(super) fn peers<'s>(series: &[&'s Step], owners: &Owners<'_>) -> Vec<&'s Step> {
    let mut steps: Vec<_> =
        series.iter().copied().filter(|step| !step.is_trigger && !step.is_partly_overwritten).collect();
    if owners.survey.health.overwritten_events > 0 {
        let mut by_start = steps.clone();
        by_start.sort_unstable_by_key(|step| step.start_ns);
        let first_linked = by_start.into_iter().find(|step| !owners.linked_from(step).is_empty());
        steps.retain(|step| first_linked.is_none_or(|first| step.start_ns >= first.start_ns));
    }
    let Some(last) = steps.len().checked_sub(1) else { return steps };
    let (median, reach) = (rank(steps.len(), 50), (last / 4).min(REACH));
    steps[median - reach..=median + reach].to_vec()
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
