//! A timer's histograms, and which of them count for a name.
//!
//! A `tracing` span counts once for each entry, unless it is a future's. Its entries are then polls, and it counts
//! once, from its making to its closing. That shows only when the first span of a call site closes. So each site's
//! slices are added up apart, and are left out for good once the site has a lifetime.

use foldhash::HashMap;

use crate::durations::Durations;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Series {
    /// The index of its name among those chosen.
    pub(crate) name: usize,
    pub(crate) origin: Origin,
}

/// Where a histogram's spans come from. All but the first have the id of a `tracing` call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Guards,
    Slices(u32),
    Lifetimes(u32),
    /// Spans that closed without a lifetime, after one entry or after several. They count if the site turns out async.
    EnteredOnce(u32),
    EnteredAgain(u32),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sums(HashMap<Series, Box<Durations>>);

impl Sums {
    /// A series is there from its first span on, even if that has not ended.
    pub(crate) fn of(&mut self, series: Series) -> &mut Durations {
        self.0.entry(series).or_default()
    }

    /// For each of so many chosen names. Slices that may yet turn out to be polls count only if the first ended by `held_since`.
    pub(crate) fn by_name(&self, names: usize, held_since: u64) -> Vec<Durations> {
        let mut all = vec![Durations::default(); names];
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
