//! Who a slow step waited for.
//!
//! A *stall* is a long stretch in which none of the step's spans began or ended. Whatever held the step up was
//! open during the stall and ended as the stall did. That is no proof, so such spans are only *suspects*:
//!
//! ```text
//! engine    [step  [forward.....................[layer][layer]]]
//! loader       [swap adapter..................]
//! ```

mod sightings;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tracewright_model::internal::stretch::nanos;
use tracewright_model::internal::{InTable, Model, PathTable, Span};

pub(super) use self::sightings::look;
use self::sightings::{Sighting, Weight};
use super::anatomy::Stint;
use super::step::Suspect;
use super::typical::Contrast;
use crate::arguments::arguments_as_text;

/// A suspect's stalls together are at least one part in so many of the excess.
const LEAST_SUSPECT_PARTS: i64 = 5;
const MAX_SUSPECTS: usize = 5;

/// Likeliest first.
#[derive(Default)]
pub(super) struct Suspects {
    pub(super) all: Vec<Suspect>,
    /// The stalls that are known to be waits for another thread's work, each with that thread. There are none
    /// unless they make up half of the excess.
    pub(super) held_up: Vec<Stint>,
    /// Whether any of them is surely not the step's own work.
    pub(super) has_outsider: bool,
}

impl Suspects {
    /// The end of a sentence about the wait.
    pub(super) fn clause(&self) -> Option<String> {
        self.all.first().map(|suspect| format!(", until {} ended", suspect.path))
    }
}

impl Contrast<'_> {
    /// Adds up the sightings of each span's path, and keeps those that explain enough of the excess.
    pub(super) fn rank_suspects(
        &self,
        mut sightings: Vec<Sighting<'_>>,
        model: &Model<'_>,
        paths: &PathTable,
    ) -> Suspects {
        let key = |sighting: &Sighting<'_>| (sighting.path, sighting.stall.thread, sighting.request);
        sightings.sort_by_key(|sighting| (key(sighting), Reverse(sighting.overlap_ns)));
        let overlap_ns = |same: &[Sighting<'_>]| same.iter().map(|sighting| sighting.overlap_ns).sum::<i64>();
        let mut ranked: Vec<_> = sightings.chunk_by(|a, b| key(a) == key(b)).collect();
        ranked.retain(|same| overlap_ns(same) >= self.excess_ns() / LEAST_SUSPECT_PARTS);
        ranked.sort_by_key(|same| (overlap_ns(same) < self.excess_ns() / 2, same[0].doubts, same[0].end_ns));

        let mut held_up: Vec<_> = ranked
            .iter()
            .copied()
            .flatten()
            .filter(|sighting| sighting.weight == Weight::Decisive)
            .map(|sighting| sighting.stall.clone())
            .collect();
        let stalls: BTreeMap<_, _> = held_up.iter().map(|stall| (stall.nanos.start, nanos(&stall.nanos))).collect();
        if stalls.values().sum::<i64>() < self.excess_ns() / 2 {
            held_up.clear();
        }

        let has_outsider = ranked.iter().copied().flatten().any(|sighting| sighting.weight != Weight::MayBeOwnWork);

        let mut all = Vec::<Suspect>::new();
        for same in ranked {
            let suspect = |path, chain: &[Span<'_>]| Suspect {
                path: paths.get(path),
                thread: chain[0].thread.name().into(),
                arguments: arguments_as_text(chain),
                overlap_ps: (overlap_ns(same) as u64).saturating_mul(1000),
            };
            let request = same[0].request.map(|(span, path)| suspect(path, &[model.table.span(span)]));
            for suspect in [suspect(same[0].path, &same[0].chain)].into_iter().chain(request) {
                if all.iter().all(|known| {
                    (known.path.id(), &known.thread, &known.arguments)
                        != (suspect.path.id(), &suspect.thread, &suspect.arguments)
                }) {
                    all.push(suspect);
                }
            }
        }
        all.truncate(MAX_SUSPECTS);
        Suspects { all, held_up, has_outsider }
    }
}
