//! A device's idle stretches, and what the host was doing in the longest.
//!
//! ```text
//! host     [load batch............] [launch]
//! device   [kernel]                            [kernel]
//!                  |--waiting for the host--|
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::stretch::{Intervals, picos, shared};
use tracewright_model::internal::{Kind, Model, Paths, Span, SpanId};

use super::work::Work;
use super::{DeviceGap, HostSpan};

const NAMED_GAPS: usize = 3;
const NAMED_THREADS: usize = 3;
/// A span is named only if it was open for one part in so many of the gap.
const LEAST_OVERLAP_PARTS: u128 = 20;
/// Each host span is checked against the gaps that it overlaps, so only the first devices' are explained.
const MAX_EXPLAINED_GAPS: usize = 64 * NAMED_GAPS;

#[derive(Clone)]
pub(super) struct Gap {
    nanos: Range<i64>,
    /// The launch of the work that ended it.
    launch: Option<SpanId>,
}

impl Gap {
    fn duration_ps(&self) -> u128 {
        picos(&self.nanos)
    }

    pub(super) fn waiting_for_host_ps(&self, model: &Model<'_>) -> Option<u128> {
        let launched_ns = model.table.span(self.launch?).nanos().end;
        Some(picos(&(self.nanos.start..launched_ns.min(self.nanos.end))))
    }
}

/// `work` is in order of start.
pub(super) fn between(work: &[Work]) -> impl Iterator<Item = Gap> {
    let mut reach_ns = work.first().map_or(0, |first| first.nanos.start);
    work.iter().filter_map(move |next| {
        let gap = Gap { nanos: reach_ns..next.nanos.start, launch: next.launch };
        reach_ns = reach_ns.max(next.nanos.end);
        if gap.nanos.is_empty() { None } else { Some(gap) }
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
struct Occupation<'m> {
    span: Span<'m>,
    overlap_ps: u128,
}

pub(super) fn explain(gaps: &[Gap], model: &Model<'_>) -> Vec<DeviceGap> {
    let windows = gaps.iter().take(MAX_EXPLAINED_GAPS).map(|gap| gap.nanos.clone()).zip(0..).collect();
    let mut occupations: Vec<_> = gaps.iter().map(|_| Vec::new()).collect();
    for thread in
        model.table.threads.iter().filter(|thread| !gaps.is_empty() && thread.is_host() && thread.holds_spans())
    {
        for (gap, occupation) in look(model.table.spans_near(thread, &windows), &windows) {
            occupations[gap].push(occupation);
        }
    }
    let mut paths = Paths::default();
    let mut choose = |(gap, mut seen): (&Gap, Vec<Occupation<'_>>)| {
        let launching = gap.launch.map(|launch| model.table.span(launch).thread.id);
        let held_it_up =
            |seen: &Occupation<'_>| Some(seen.span.thread.id) == launching && 2 * seen.overlap_ps > gap.duration_ps();
        seen.retain(|seen| LEAST_OVERLAP_PARTS * seen.overlap_ps >= gap.duration_ps());
        seen.sort_by_key(|seen| Reverse((held_it_up(seen), seen.overlap_ps)));
        let named = seen.iter().take(NAMED_THREADS);
        named
            .map(|seen| (paths.of_chain(&seen.span.chain()), seen.span.thread.name().to_owned(), seen.overlap_ps))
            .collect::<Vec<_>>()
    };
    let chosen: Vec<_> = gaps.iter().zip(occupations).map(&mut choose).collect();
    let paths = paths.finish();
    let host_span = |(path, thread, overlap_ps)| HostSpan { path: paths.get(path), thread, overlap_ps };
    let explain = |(gap, chosen): (&Gap, Vec<_>)| DeviceGap {
        start_ns: gap.nanos.start,
        duration_ps: gap.duration_ps(),
        waiting_for_host_ps: gap.waiting_for_host_ps(model),
        host_spans: chosen.into_iter().map(host_span).collect(),
    };
    gaps.iter().zip(chosen).map(explain).collect()
}

/// By the gap's index.
fn look<'m>(spans: impl Iterator<Item = Span<'m>>, gaps: &Intervals<usize>) -> HashMap<usize, Occupation<'m>> {
    let mut best = HashMap::<usize, Occupation<'m>>::default();
    for span in spans.filter(|span| span.kind() == Kind::Nested) {
        let nanos = span.nanos();
        for (gap, index) in gaps.touching(&nanos) {
            let overlap_ps = picos(&shared(gap, &nanos));
            if 2 * overlap_ps > picos(gap) || overlap_ps > best.get(&index).map_or(0, |seen| seen.overlap_ps) {
                best.insert(index, Occupation { span, overlap_ps });
            }
        }
    }
    best
}
