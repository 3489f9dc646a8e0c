//! A device's idle stretches, and what the host was doing in the longest.
//!
//! ```text
//! host     [load batch............] [launch]
//! device   [kernel]                            [kernel]
//!                  |--waiting for the host--|
//! ```

use std::cmp::Reverse;

use foldhash::HashMap;

use super::work::Work;
use super::{DeviceGap, HostSpan, picos};
use crate::path::{Paths, ROOT};
use crate::timeline::{Intervals, Kind, Nesting, Survey, Thread};

const NAMED_GAPS: usize = 3;
const NAMED_THREADS: usize = 3;
/// A span is named only if it was open for one part in so many of the gap.
const LEAST_OVERLAP_PARTS: u128 = 20;
/// Each host span is checked against the gaps that it overlaps, so only the first devices' are explained.
const MAX_EXPLAINED_GAPS: usize = 64 * NAMED_GAPS;

#[derive(Clone, Copy)]
pub(super) struct Gap {
    start_ns: i64,
    end_ns: i64,
    /// The anchor of the launch of the work that ended it.
    launch: Option<u32>,
}

impl Gap {
    fn duration_ps(&self) -> u128 {
        picos(self.start_ns, self.end_ns)
    }

    pub(super) fn waiting_for_host_ps(&self, survey: &Survey<'_>) -> Option<u128> {
        self.launch.map(|launch| picos(self.start_ns, survey.anchors[launch].end_ns().min(self.end_ns)))
    }
}

/// `work` is in order of start.
pub(super) fn between(work: &[Work]) -> impl Iterator<Item = Gap> {
    let mut reach_ns = work.first().map_or(0, |first| first.start_ns);
    work.iter().filter_map(move |next| {
        let gap = Gap { start_ns: reach_ns, end_ns: next.start_ns, launch: next.launch };
        reach_ns = reach_ns.max(next.end_ns);
        (gap.start_ns < gap.end_ns).then_some(gap)
    })
}

pub(super) fn longest(work: &[Work]) -> Vec<Gap> {
    let mut longest = Vec::<Gap>::new();
    for gap in between(work) {
        longest.insert(longest.partition_point(|longer| longer.duration_ps() >= gap.duration_ps()), gap);
        longest.truncate(NAMED_GAPS);
    }
    longest
}

/// What one thread was doing in one gap.
struct Sighting {
    thread: usize,
    path: u32,
    overlap_ps: u128,
}

pub(super) fn explain(gaps: &[Gap], survey: &Survey<'_>) -> Vec<DeviceGap> {
    let windows = gaps.iter().take(MAX_EXPLAINED_GAPS).zip(0..).map(|(gap, index)| (gap.start_ns, gap.end_ns, index));
    let (windows, mut paths) = (Intervals::new(windows.collect()), Paths::default());
    let mut sightings: Vec<_> = gaps.iter().map(|_| Vec::new()).collect();
    for thread in survey.threads.iter().filter(|thread| !gaps.is_empty() && thread.is_host() && thread.holds_spans()) {
        for (gap, sighting) in look(thread, &windows, &mut paths) {
            sightings[gap as usize].push(sighting);
        }
    }
    let path = paths.finish();
    let explain = |(gap, mut sightings): (&Gap, Vec<Sighting>)| {
        let launching = gap.launch.map(|launch| survey.anchors[launch].thread as usize);
        let held_it_up = |seen: &Sighting| Some(seen.thread) == launching && 2 * seen.overlap_ps > gap.duration_ps();
        sightings.retain(|seen| LEAST_OVERLAP_PARTS * seen.overlap_ps >= gap.duration_ps());
        sightings.sort_by_key(|seen| Reverse((held_it_up(seen), seen.overlap_ps)));
        let host_span = |seen: &Sighting| HostSpan {
            path: path(seen.path),
            thread: survey.threads[seen.thread].name().into(),
            overlap_ps: seen.overlap_ps,
        };
        DeviceGap {
            start_ns: gap.start_ns,
            duration_ps: gap.duration_ps(),
            waiting_for_host_ps: gap.waiting_for_host_ps(survey),
            host_spans: sightings.iter().take(NAMED_THREADS).map(host_span).collect(),
        }
    };
    gaps.iter().zip(sightings).map(explain).collect()
}

/// By the gap's index. The spans around one that overlaps a gap overlap it too, so the others need no path.
fn look<'a>(thread: &Thread<'a>, windows: &Intervals, paths: &mut Paths<'a>) -> HashMap<u32, Sighting> {
    let (mut best, mut nesting) = (HashMap::<u32, Sighting>::default(), Nesting::new());
    thread.walk(|span| {
        let (start_ns, end_ns, mut own) = (thread.nanos(span.start), thread.nanos(span.end), None);
        for (from_ns, to_ns, gap) in windows.reaching(end_ns, start_ns).filter(|_| span.kind == Kind::Nested) {
            let path = *own.get_or_insert_with(|| {
                paths.child(nesting.parent_of(span).map_or(ROOT, |parent| *parent), span.event.name(), 0)
            });
            let overlap_ps = picos(from_ns.max(start_ns), to_ns.min(end_ns));
            if 2 * overlap_ps > picos(from_ns, to_ns) || overlap_ps > best.get(&gap).map_or(0, |seen| seen.overlap_ps) {
                best.insert(gap, Sighting { thread: thread.index, path, overlap_ps });
            }
        }
        own.into_iter().for_each(|path| nesting.enter(span, path));
    });
    best
}
