//! Makes the tallies of the host's plane from the totals of the whole run.

use foldhash::HashMap;
use tracewright_model::internal::{Answer, PathId, PathTable, Paths};
use tracewright_record::internal::Durations;
use tracewright_xplane::internal::whole_run::Footing;

use super::GroupBy;
use super::tally::Tally;
use crate::whole_run::Totals;

/// The tallies are in the order of their paths. `of_events` has the tallies of the kept events, for their bytes.
pub(super) fn tallies(
    totals: &Totals,
    by: GroupBy,
    of_events: Option<(Vec<Tally>, PathTable)>,
) -> (Vec<Tally>, PathTable) {
    let (mut paths, mut tallies) = (Paths::default(), HashMap::<PathId, (Tally, Durations)>::default());
    let new = |path| (Tally::new(path, Answer::UNASKED.group), Durations::default());
    if let Some((of_events, table)) = of_events
        && let Some(first) = of_events.first()
    {
        let adopted = paths.adopt(&table.get(first.path));
        for tally in &of_events {
            let path = adopted[tally.path.index()];
            tallies.entry(path).or_insert_with(|| new(path)).0.extras_mut().bytes = tally.bytes();
        }
    }
    let mut ids = Vec::<PathId>::new();
    for stored in &totals.0.paths {
        let (parent, nanos) = (stored.parent.checked_sub(1).map(|index| ids[index as usize]), stored.nanos());
        let (total_ps, nests) = (1000 * nanos.total, matches!(stored.footing(), Footing::Nested | Footing::Overflow));
        let path = match (stored.footing(), by) {
            (Footing::Lifetime, _) => paths.activity(&stored.name, true),
            (_, GroupBy::Name) => paths.child(None, &stored.name),
            (Footing::Activity, _) => paths.activity(&stored.name, false),
            _ => paths.child(parent, &stored.name),
        };
        ids.push(path);
        let (tally, durations) = tallies.entry(path).or_insert_with(|| new(path));
        durations.merge(&nanos);
        tally.takes_thread_time |= nests;
        if !nests {
            tally.not_self_ps += total_ps;
        }
        if by == GroupBy::Name && totals.is_inside_namesake(stored) {
            tally.extras_mut().inner_ps += total_ps;
        }
        if let Some((outer, _)) = parent.and_then(|parent| tallies.get_mut(&parent)) {
            outer.not_self_ps += total_ps;
        }
    }
    let mut tallies: Vec<_> = tallies.into_values().map(|(tally, nanos)| tally.with_histogram(nanos)).collect();
    tallies.sort_unstable_by_key(|tally| tally.path);
    (tallies, paths.finish())
}
