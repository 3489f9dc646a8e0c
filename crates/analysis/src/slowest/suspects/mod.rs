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

use tracewright_model::internal::{InTable, Model, PathTable, Span, is_clipped};

use self::sightings::Sighting;
pub(super) use self::sightings::look;
use super::WaitedOn;
use super::step::Suspect;
use super::typical::Contrast;
use crate::arguments::arguments_as_text;

/// A suspect's stalls together are at least one part in so many of the excess.
const LEAST_SUSPECT_PARTS: i64 = 5;
const MAX_SUSPECTS: usize = 5;

/// The end of a sentence about a wait.
pub(super) fn clause(suspect: &Suspect) -> String {
    if suspect.is_clipped {
        format!(", with {} still open", suspect.path)
    } else {
        format!(", until {} ended", suspect.path)
    }
}

impl Contrast<'_> {
    /// Adds up the sightings of each span's path, and keeps those that explain enough of the excess, likeliest first.
    pub(super) fn rank_suspects(
        &self,
        mut sightings: Vec<Sighting<'_>>,
        waited_on: Option<WaitedOn>,
        model: &Model<'_>,
        paths: &PathTable,
    ) -> Vec<Suspect> {
        // An async span that only awaits holds no worker, and one that merely ended when the worker was freed is a victim too.
        if waited_on == Some(WaitedOn::Worker) {
            sightings.retain(|sighting| sighting.is_on_a_worker);
        }
        let key = |sighting: &Sighting<'_>| (sighting.path, sighting.chain[0].thread.id, sighting.request);
        sightings.sort_by_key(|sighting| (key(sighting), Reverse(sighting.overlap_ns)));
        let overlap_ns = |same: &[Sighting<'_>]| same.iter().map(|sighting| sighting.overlap_ns).sum::<i64>();
        let mut ranked: Vec<_> = sightings.chunk_by(|a, b| key(a) == key(b)).collect();
        ranked.retain(|same| overlap_ns(same) >= self.excess_ns() / LEAST_SUSPECT_PARTS);
        ranked.sort_by_key(|same| (overlap_ns(same) < self.excess_ns() / 2, same[0].doubts, same[0].end_ns));

        let mut all = Vec::<Suspect>::new();
        for same in ranked {
            let suspect = |path, chain: &[Span<'_>]| Suspect {
                path: paths.get(path),
                thread: chain[0].thread.name().into(),
                arguments: arguments_as_text(chain),
                overlap_ps: (overlap_ns(same) as u64).saturating_mul(1000),
                is_clipped: chain.last().is_some_and(|span| is_clipped(&span.event())),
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
        all
    }
}
