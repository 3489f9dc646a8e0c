//! Matching the rows of many summaries.

use std::collections::BTreeMap;

use super::Measure;
use crate::path::Paths;
use crate::summary::Row;
use crate::{RunSummary, SpanPath};

/// One run's calls of one row, over all its hosts.
#[derive(Default)]
pub(super) struct Calls {
    pub(super) count: u64,
    pub(super) total_ps: u128,
    /// Each host's median, times its calls.
    weighted_p50_ps: f64,
}

impl Calls {
    fn add(&mut self, row: &Row) {
        self.count = self.count.saturating_add(row.count);
        self.total_ps += row.total_ps;
        self.weighted_p50_ps += row.p50_ps.or(row.mean_ps).unwrap_or(0) as f64 * row.count as f64;
    }

    pub(super) fn picos(&self, measure: Measure) -> f64 {
        (if measure == Measure::Mean { self.total_ps as f64 } else { self.weighted_p50_ps }) / self.count as f64
    }
}

pub(super) struct Matched<'a> {
    pub(super) plane: &'a str,
    pub(super) path: SpanPath,
    /// For each run that has any.
    pub(super) base: Vec<Calls>,
    pub(super) new: Vec<Calls>,
}

pub(super) fn rows<'a>(base: &'a [RunSummary], new: &'a [RunSummary]) -> Vec<Matched<'a>> {
    let (mut paths, mut sides) = (Paths::default(), BTreeMap::<_, [Vec<Calls>; 2]>::new());
    for (side, runs) in [base, new].into_iter().enumerate() {
        for run in runs {
            let mut of_run = BTreeMap::<_, Calls>::new();
            for plane in run.hosts.iter().flat_map(|host| &host.summary.planes) {
                for rows in plane.rows.chunk_by(|a, b| a.path.shares_table(&b.path)) {
                    let adopted = paths.adopt(&rows[0].path);
                    for row in rows.iter().filter(|row| !row.is_context && row.count > 0) {
                        of_run.entry((&*plane.name, adopted[row.path.index as usize])).or_default().add(row);
                    }
                }
            }
            of_run.into_iter().for_each(|(key, calls)| sides.entry(key).or_default()[side].push(calls));
        }
    }
    let path = paths.finish();
    sides.into_iter().map(|((plane, index), [base, new])| Matched { plane, path: path(index), base, new }).collect()
}
