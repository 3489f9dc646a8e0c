//! Finds an argument, such as a number of tokens, whose size explains a step's time.

use std::fmt;
use std::ops::RangeInclusive;

use super::Case;
use crate::percentile::middle;
use crate::text::amount;

const LEAST_FACTOR: f64 = 1.5;
/// A real amount is well above that of every typical step. An id that counts up is not.
const LEAST_MARGIN: f64 = 1.25;
/// The cost for each unit, over the usual. Fixed costs make large inputs cheaper, and attention makes them dearer.
const PLAUSIBLE_COSTS: RangeInclusive<f64> = 0.1..=2.0;
const USUAL_COSTS: RangeInclusive<f64> = 0.75..=1.33;

pub(super) struct Amount<'a> {
    key: &'a str,
    /// The amount, over the typical step's.
    factor: f64,
    /// The time for each unit, over the typical step's.
    cost_for_each: f64,
}

impl<'a> Amount<'a> {
    pub(super) fn that_explains(case: &Case<'a>) -> Option<Self> {
        let typical_ps = middle(case.peers.iter().map(|peer| peer.step.duration_ps as f64).collect())?;
        let slowdown = case.slow.step.duration_ps as f64 / typical_ps;
        let mut amounts = Vec::from_iter(&case.slow.anatomy.amounts);
        amounts.sort_unstable_by_key(|&(place, _)| place);
        let candidates = amounts.into_iter().filter_map(|(place, &own)| {
            let others: Vec<_> =
                case.peers.iter().filter_map(|peer| peer.anatomy.amounts.get(place).copied()).collect();
            let stands_out =
                2 * others.len() > case.peers.len() && others.iter().all(|&other| own >= LEAST_MARGIN * other);
            let factor = own / middle(others).filter(|&usual| stands_out && usual > 0.0)?;
            Some((place.path.is_some(), Self { key: place.key, factor, cost_for_each: slowdown / factor }))
        });
        let fitting = candidates.filter(|(_, found)| {
            found.factor.min(slowdown) >= LEAST_FACTOR && PLAUSIBLE_COSTS.contains(&found.cost_for_each)
        });
        // The step's own arguments come before those of its spans, and then the best fit.
        let misfit = |found: &Self| found.cost_for_each.ln().abs();
        fitting
            .min_by(|(a_is_inner, a), (b_is_inner, b)| a_is_inner.cmp(b_is_inner).then(misfit(a).total_cmp(&misfit(b))))
            .map(|(_, found)| found)
    }
}

impl fmt::Display for Amount<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded =
            |factor: f64| if factor < 10.0 { format!("{factor:.1}").replace(".0", "") } else { amount(factor.round()) };
        write!(f, "{}× the usual {}, at ", rounded(self.factor), self.key)?;
        if !USUAL_COSTS.contains(&self.cost_for_each) {
            write!(f, "{}× ", rounded(self.cost_for_each))?;
        }
        f.write_str("the usual cost for each")
    }
}
