//! A timer's histograms, and which of them count for a name.
//!
//! A `tracing` span counts once for each entry, unless it is a future's. Its entries are then polls, and it counts
//! once, from its making to its closing. That shows only when the first span of a call site closes. So each site's
//! slices are added up apart, and are left out for good once the site has a lifetime.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Choice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Series {
    /// The index of its name among those chosen.
    pub(super) name: usize,
    pub(super) origin: Origin,
}

/// Where a histogram's spans come from. All but the first have the id of a `tracing` call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Guards,
    Slices(u32),
    Lifetimes(u32),
    /// Spans that closed without a lifetime, after one entry or after several. They count if the site turns out async.
    EnteredOnce(u32),
    EnteredAgain(u32),
}

/// How long some spans took.
#[derive(Clone, Debug)]
pub struct Durations {
    /// How many there are in each bucket.
    pub counts: Vec<u64>,
    /// Their time together.
    pub(crate) ticks: u128,
    first_end: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sums(BTreeMap<Series, Durations>);

impl Durations {
    fn none(choice: &Choice) -> Self {
        Self { counts: vec![0; choice.bounds.len() + 1], ticks: 0, first_end: u64::MAX }
    }

    fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.ticks += other.ticks;
        self.first_end = self.first_end.min(other.first_end);
    }
}

impl Sums {
    /// Notes that a series has spans, even if none has ended.
    pub(super) fn expect(&mut self, series: Series, choice: &Choice) -> &mut Durations {
        self.0.entry(series).or_insert_with(|| Durations::none(choice))
    }

    pub(super) fn add(&mut self, series: Series, stamps: Range<u64>, choice: &Choice) {
        let (ticks, durations) = (stamps.end.saturating_sub(stamps.start), self.expect(series, choice));
        durations.counts[choice.bounds.partition_point(|&bound| bound < ticks)] += 1;
        durations.ticks += u128::from(ticks);
        durations.first_end = durations.first_end.min(stamps.end);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (&series, durations) in &other.0 {
            self.0.entry(series).and_modify(|own| own.merge(durations)).or_insert_with(|| durations.clone());
        }
    }

    /// For each chosen name. Slices that may yet turn out to be polls count only if the first ended by `held_since`.
    pub(crate) fn by_name(&self, choice: &Choice, held_since: u64) -> Vec<Durations> {
        let mut all = vec![Durations::none(choice); choice.names().len()];
        for (&Series { name, origin }, durations) in &self.0 {
            let has = |origin| self.0.contains_key(&Series { name, origin });
            let counts = match origin {
                Origin::Guards | Origin::Lifetimes(_) => true,
                Origin::EnteredOnce(site) | Origin::EnteredAgain(site) => has(Origin::Lifetimes(site)),
                Origin::Slices(site) if has(Origin::Lifetimes(site)) => false,
                Origin::Slices(site) => has(Origin::EnteredOnce(site)) || durations.first_end <= held_since,
            };
            if counts {
                all[name].merge(durations);
            }
        }
        all
    }
}
