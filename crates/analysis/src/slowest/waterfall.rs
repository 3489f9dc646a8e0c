//! The few paths that show best how a slow step differs from the typical one, each with when it ran in both.

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use foldhash::HashSet;
use tracewright_model::internal::{InTable, PathId, PathTable};

use super::anatomy::Anatomy;
use super::{Relation, SlowStep};
use crate::SpanPath;

const MAX_ROWS: usize = 14;
/// A path that grew gets a row if it has this part of the excess, and another if it has this part of either step.
const LEAST_GROWTH: f64 = 0.05;
const LEAST_SHARE: f64 = 0.01;

/// A slow step beside the one of median cost.
#[derive(Clone, Debug, Default)]
pub struct Waterfall {
    /// How long that one took, if there is one.
    pub typical_ps: Option<u64>,
    /// By relation, and then as a tree in order of start.
    pub rows: Vec<WaterfallRow>,
}

/// The calls of one path.
#[derive(Clone, Debug)]
pub struct WaterfallRow {
    /// As in a [`PathExcess`](super::PathExcess).
    pub path: SpanPath,
    /// How it comes to count for the step.
    pub relation: Relation,
    /// How many of the spans around it have rows.
    pub depth: usize,
    /// Whether it is the step's culprit.
    pub is_culprit: bool,
    /// In the slow step.
    pub slow: Calls,
    /// In the typical step.
    pub typical: Calls,
}

/// What one path did in one step.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// The calls' time, children included.
    pub total_ps: u64,
    /// When they ran, in nanoseconds from the step's start and in no order.
    pub bars: Vec<Range<i64>>,
}

type RowKey = (Relation, PathId);

impl Calls {
    fn of(anatomy: &Anatomy<'_>, key @ (relation, path): RowKey) -> Self {
        let bars = anatomy.bars.as_ref().and_then(|bars| bars.by_path.get(&key));
        Self { total_ps: total_ps(anatomy, (relation, path)), bars: bars.cloned().unwrap_or_default() }
    }

    fn start_ns(&self) -> Option<i64> {
        self.bars.iter().map(|bar| bar.start).min()
    }
}

impl Waterfall {
    /// `typical` comes with its duration.
    pub(super) fn of(
        step: &SlowStep,
        slow: &Anatomy<'_>,
        typical: Option<(&Anatomy<'_>, u64)>,
        paths: &PathTable,
    ) -> Self {
        let culprit = step.culprit.as_ref().map(|culprit| (culprit.relation, culprit.path.id()));
        let row = |key @ (relation, index): RowKey| WaterfallRow {
            path: paths.get(index),
            relation,
            depth: 0,
            is_culprit: Some(key) == culprit,
            slow: Calls::of(slow, key),
            typical: typical.map(|(anatomy, _)| Calls::of(anatomy, key)).unwrap_or_default(),
        };
        let anatomies: Vec<_> = iter::once((slow, step.duration_ps)).chain(typical).collect();
        let rows = culprit.into_iter().chain(grown(step)).chain(longest(&anatomies));
        let mut seen = HashSet::default();
        let rows = rows.filter(|&key| seen.insert(key)).take(MAX_ROWS).map(row).collect();
        Self { typical_ps: typical.map(|(_, picos)| picos), rows: as_tree(rows) }
    }
}

fn total_ps(anatomy: &Anatomy<'_>, (relation, path): RowKey) -> u64 {
    anatomy.costs(relation).get(&path).map_or(0, |cost| cost.total_ps)
}

/// The paths that grew most, with room left for others.
fn grown(step: &SlowStep) -> impl Iterator<Item = RowKey> {
    let mut grown: Vec<_> = step.paths.iter().collect();
    grown.retain(|path| path.excess_ps > 0 && path.excess_ps as f64 >= LEAST_GROWTH * step.excess_ps as f64);
    grown.sort_by_key(|path| Reverse(path.excess_ps));
    grown.into_iter().take(MAX_ROWS / 2).map(|path| (path.relation, path.path.id()))
}

/// The steps' own work and waits, by the greatest share that each has of either step.
fn longest(anatomies: &[(&Anatomy<'_>, u64)]) -> impl Iterator<Item = RowKey> {
    let mut shares = Vec::new();
    for &(anatomy, duration_ps) in anatomies {
        for relation in [Relation::Inside, Relation::QueueWait, Relation::Linked] {
            let costs = anatomy.costs(relation).iter();
            shares
                .extend(costs.map(|(&path, cost)| (cost.total_ps as f64 / duration_ps.max(1) as f64, relation, path)));
        }
    }
    shares.retain(|&(share, ..)| share >= LEAST_SHARE);
    shares.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.2.cmp(&b.2)));
    shares.into_iter().map(|(_, relation, path)| (relation, path))
}

fn as_tree(rows: Vec<WaterfallRow>) -> Vec<WaterfallRow> {
    // The start and the number of each row from the outermost one around it down to itself.
    let lineage = |row: &WaterfallRow| {
        let paths = iter::successors(Some(row.path.clone()), SpanPath::parent);
        let shown = paths.filter_map(|path| {
            rows.iter().find(|other| (other.relation, other.path.id()) == (row.relation, path.id()))
        });
        let mut lineage: Vec<_> =
            shown.map(|row| (row.slow.start_ns().or(row.typical.start_ns()), row.path.id())).collect();
        lineage.reverse();
        (row.relation as u8, lineage)
    };
    let places: Vec<_> = rows.iter().map(lineage).collect();
    let mut rows: Vec<_> = places.into_iter().zip(rows).collect();
    rows.sort_by(|(a, _), (b, _)| a.cmp(b));
    rows.into_iter().map(|((_, lineage), row)| WaterfallRow { depth: lineage.len() - 1, ..row }).collect()
}
