//! The events that fill XProf's memory page, which are a view of the heap's plane and of its track.
//!
//! XProf draws the running total that each event carries. For its table it lists the allocations that are open at the
//! peak. So each point of the track is a release of nothing, and at the peak each holder has one allocation.

use std::cmp::Reverse;

use tracewright_record::internal::{Heap, Holding, Tree};

use crate::sampled::MAX_NAME_CHARS;
use crate::{LineBuilder, SpaceBuilder, Value};

/// XProf keeps about this many points for its graph.
const MAX_POINTS: usize = 1000;
const MAX_HOLDERS: usize = 200;
/// Of a deeper path, the table has the last names.
const MAX_NAMES: usize = 16;
const ALLOCATOR: &str = "heap";
/// XProf's number for bytes without a type.
const UINT8: i64 = 4;

/// `track` has the heap's size by the builder's time, and `heap` is `shift` nanoseconds behind that.
pub(crate) fn add_memory_page(builder: &mut SpaceBuilder, heap: &Heap, shift: u64, track: &[(u64, u64)]) {
    let (mut line, peak_bytes) = (builder.host_plane().sampled_line(), heap.totals.peak_bytes);
    // A ring's peak may be older than its history, and is then drawn at the start.
    let peak_nanos = shift.saturating_add_signed(heap.totals.peak_time);
    let stretches = track.chunks(track.len().div_ceil(MAX_POINTS).max(1));
    let points: Vec<_> = stretches.filter_map(|stretch| stretch.iter().max_by_key(|&&(_, bytes)| bytes)).collect();
    let (before, after) = points.split_at(points.partition_point(|&&(nanos, _)| nanos < peak_nanos));
    let add_points = |line: &mut LineBuilder<'_>, points: &[&(u64, u64)]| {
        for &&(nanos, bytes) in points {
            let arguments = sizes(bytes.min(peak_bytes), peak_bytes);
            line.add_event("MemoryDeallocation", nanos..nanos, arguments);
        }
    };

    add_points(&mut line, before);
    let mut largest: Vec<_> =
        heap.holdings.iter().filter(|holding| holding.peak_bytes > 0 && holding.holder.path != Tree::ROOT).collect();
    largest.sort_by_key(|holding| Reverse(holding.peak_bytes));
    let describe = |holding: &Holding| {
        let names = heap.paths.spelled(holding.holder.path);
        let last = names[names.len().saturating_sub(MAX_NAMES)..].iter().map(|name| format!("{name:.MAX_NAME_CHARS$}"));
        let kind = if holding.holder.is_inferred { "inferred" } else { "span" };
        (last.collect::<Vec<_>>().join(" > "), kind, holding.peak_bytes)
    };
    let mut holders: Vec<_> = largest.into_iter().take(MAX_HOLDERS).map(describe).collect();
    let rest = holders.iter().fold(peak_bytes, |rest, &(.., bytes)| rest.saturating_sub(bytes));
    holders.push(("(the rest)".into(), "rest", rest));
    for ((name, kind, bytes), address) in holders.into_iter().zip(1..) {
        let own = [
            ("requested_bytes", signed(bytes)),
            ("allocation_bytes", signed(bytes)),
            ("addr", Value::Int(address)),
            ("data_type", Value::Int(UINT8)),
            ("tf_op", name.into()),
            ("region_type", kind.into()),
        ];
        line.add_event(
            "MemoryAllocation",
            peak_nanos..peak_nanos,
            sizes(peak_bytes, peak_bytes).into_iter().chain(own),
        );
    }
    add_points(&mut line, after);
}

/// XProf takes the sum of what is allocated and what is available as the capacity, for which the peak stands in.
fn sizes(bytes: u64, peak_bytes: u64) -> [(&'static str, Value<'static>); 4] {
    [
        ("allocator_name", ALLOCATOR.into()),
        ("bytes_allocated", signed(bytes)),
        ("bytes_available", signed(peak_bytes - bytes)),
        ("peak_bytes_in_use", signed(peak_bytes)),
    ]
}

/// XProf reads an unsigned integer here as 0.
fn signed(bytes: u64) -> Value<'static> {
    Value::Int(bytes.try_into().unwrap_or(i64::MAX))
}
