//! Between the table of paths and its stored form.

use std::collections::BTreeMap;

use tracewright_record::internal::Durations;
use tracewright_totals::internal::{Footing, NewPath, PathId, Paths};
use tracewright_xplane::internal::whole_run::{self as stored, PathTotals, Period};

const FOOTINGS: [(Footing, stored::Footing); 4] = [
    (Footing::Nested, stored::Footing::Nested),
    (Footing::Activity, stored::Footing::Activity),
    (Footing::Lifetime, stored::Footing::Lifetime),
    (Footing::Overflow, stored::Footing::Overflow),
];

/// `paths` count in a unit of so many nanoseconds.
pub(super) fn of_paths(
    paths: &Paths,
    nanos_per_unit: f64,
    mut periods: BTreeMap<PathId, Vec<Period>>,
) -> Vec<PathTotals> {
    let mut rows = Vec::<(PathId, Durations)>::new();
    // By id, a path's place among the rows, from 1.
    let mut places = vec![0];
    for path in paths.ids() {
        let mut durations = paths.get(path).durations();
        if paths.is_inside_overflow(path) {
            // These spans' time is in that of the overflow around them already.
            let place = places[paths.parent(path).0 as usize];
            durations.total = 0;
            rows[place - 1].1.merge(&durations);
            places.push(place);
        } else {
            rows.push((path, durations));
            places.push(rows.len());
        }
    }
    let row = |(path, durations): (PathId, Durations)| PathTotals {
        parent: places[paths.parent(path).0 as usize] as u32,
        name: paths.name(path).into(),
        footing: FOOTINGS.iter().find(|(own, _)| *own == paths.footing(path)).map_or(0, |&(_, stored)| stored.into()),
        is_step: paths.get(path).is_step,
        durations: Some(stored::Durations::of(&durations, nanos_per_unit)),
        periods: periods.remove(&path).unwrap_or_default(),
    };
    rows.into_iter().map(row).collect()
}

/// Adds stored paths to a table that counts in nanoseconds, and returns their periods.
pub(super) fn add_to(paths: &mut Paths, rows: Vec<PathTotals>) -> BTreeMap<PathId, Vec<Period>> {
    let (mut ids, mut periods) = (vec![PathId::NONE], BTreeMap::new());
    for row in rows {
        let footing =
            FOOTINGS.iter().find(|(_, stored)| *stored == row.footing()).map_or(Footing::Nested, |&(own, _)| own);
        let parent = ids.get(row.parent as usize).copied().unwrap_or(PathId::NONE);
        let path = paths.child(
            parent,
            NewPath { name: &row.name, is_literal: true, footing, is_step: row.is_step, tracing_site: None },
        );
        paths.get_mut(path).recent.merge(&row.nanos());
        periods.insert(path, row.periods);
        ids.push(path);
    }
    periods
}
