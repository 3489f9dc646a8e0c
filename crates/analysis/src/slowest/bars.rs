//! When each path ran within one step, for a waterfall.

use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::{PathId, Step};

use super::Relation;

/// Calls that are closer than one part in so many of the step make one bar.
const RESOLUTION: u64 = 300;
/// Work on many threads, or long after the step, can make more bars than that. A path's last bar then takes the rest.
const MAX_BARS: usize = 4096;

pub(super) struct Bars {
    start_ns: i64,
    least_gap_ns: i64,
    /// In nanoseconds from the step's start.
    pub(super) by_path: HashMap<(Relation, PathId), Vec<Range<i64>>>,
}

impl Bars {
    pub(super) fn of(step: &Step) -> Self {
        let least_gap_ns = (step.duration_ps / 1000 / RESOLUTION) as i64;
        Self { start_ns: step.start_ns, least_gap_ns, by_path: HashMap::default() }
    }

    pub(super) fn add(&mut self, relation: Relation, path: PathId, nanos: &Range<i64>) {
        let [start, end] = [nanos.start, nanos.end].map(|moment| moment.saturating_sub(self.start_ns));
        let bars = self.by_path.entry((relation, path)).or_default();
        let is_full = bars.len() == MAX_BARS;
        match bars.last_mut() {
            Some(last) if is_full || (last.start..=last.end.saturating_add(self.least_gap_ns)).contains(&start) => {
                *last = last.start.min(start)..last.end.max(end);
            }
            _ => bars.push(start..end),
        }
    }
}
