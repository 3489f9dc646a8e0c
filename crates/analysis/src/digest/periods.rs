//! How the latency of a kind of step went over the whole run, from the periods in its totals.

use std::cmp::Reverse;
use std::ops::Range;

use tracewright_xplane::Space;
use tracewright_xplane::internal::lasted_nanos;
use tracewright_xplane::internal::whole_run::{PathTotals, Period};

use super::Timing;
use crate::slowest::SlowStep;
use crate::text::label;
use crate::whole_run::Totals;

const MAX_KINDS: usize = 3;
/// A recording keeps fewer, and a page has no room for many more.
const MAX_PERIODS: usize = 200;

/// The steps of one path. Times count from the start of the run.
#[derive(Debug)]
pub struct LatencyOverRun {
    /// The steps' name.
    pub title: String,
    /// How long the run lasted.
    pub lasted_ns: u64,
    /// Oldest first. There are at least two.
    pub periods: Vec<PeriodTimes>,
    /// The slow steps of that name, each with its place in the list of those, from 1.
    pub slow: Vec<(usize, Timing)>,
}

/// The steps that ended in one stretch of time.
#[derive(Debug)]
pub struct PeriodTimes {
    /// The stretch.
    pub nanos: Range<u64>,
    /// Their median, their 99th percentile and their longest.
    pub picos: [u64; 3],
}

impl LatencyOverRun {
    pub(super) fn of(space: &Space, root: Option<&str>, slow: &[SlowStep]) -> Vec<Self> {
        let lacks_events = space.lost_events() > 0 || space.overwritten_events() > 0;
        let Some(totals) = (if lacks_events { Totals::of(space) } else { None }) else { return Vec::new() };
        let lasted_ns = totals.0.lasted_ns;
        // A profile's events end where its totals do.
        let shift_ns = lasted_ns.saturating_sub(lasted_nanos(space).unwrap_or(lasted_ns));
        let timing = |step: &SlowStep| Timing {
            start_ns: step.start_ns.saturating_add_unsigned(shift_ns),
            duration_ps: step.duration_ps,
        };
        let times = |period: &Period| PeriodTimes {
            nanos: period.start_ns..period.end_ns,
            picos: [period.p50_ns, period.p99_ns, period.max_ns].map(|nanos| nanos.saturating_mul(1000)),
        };
        let describe = |path: &PathTotals| Self {
            title: label(&path.name),
            lasted_ns,
            periods: path.periods.iter().take(MAX_PERIODS).map(times).collect(),
            slow: slow
                .iter()
                .zip(1..)
                .filter(|(step, _)| step.name == path.name)
                .map(|(step, place)| (place, timing(step)))
                .collect(),
        };
        let mut paths: Vec<_> = totals.paths_of_steps(root).filter(|path| path.periods.len() > 1).collect();
        paths.sort_by_cached_key(|path| Reverse(path.nanos().total));
        paths.into_iter().take(MAX_KINDS).map(describe).collect()
    }
}
