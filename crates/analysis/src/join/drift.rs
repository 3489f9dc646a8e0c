//! Corrects the small error between two profilers' readings of the wall clock.
//!
//! Each profiler turns the CPU's counter into that clock in its own way, so they differ by up to some microseconds, and
//! that wanders. A tracer of Python's calls leaves less room than that around a span of ours. So for each few spans, this
//! finds the nearest shift at which they cross none of the other profiler's begins and ends. Where the clocks agree
//! well enough, nothing moves.

use std::ops::Range;

use super::timeline::Timeline;

/// No span is moved by more than this from where its neighbours are.
const MAX_STEP_NS: i64 = 20_000;
/// So many spans in a row share a shift. Short spans fit almost anywhere one by one, and only at the right shift together.
const SPANS_OF_A_WINDOW: usize = 64;
/// A shift that fits this share of what the best one fits is as good. The best may be a long pause that is far away.
const NEARLY_ALL: f64 = 0.9;
/// Spans that fit where they are may still be moved this far, into gaps that fit them much more tightly.
const SLIP_NS: u64 = 1000;
/// A shift goes this far into the range that fits, if that is wide enough.
const MARGIN_NS: i64 = 100;

/// For each of our spans, which are in order, what to add to its times.
pub(super) fn shifts_of_windows(spans: &[Range<i64>], theirs: &Timeline<'_>) -> Vec<i64> {
    let windows: Vec<_> = spans.chunks(SPANS_OF_A_WINDOW).collect();
    let follow = |shift: &mut i64, window: &&[Range<i64>]| {
        *shift = nearest_fit(window, *shift, theirs);
        Some(*shift)
    };
    // The first windows may fit by chance before any has shown the error, so the shifts are taken on the way back.
    let last = windows.iter().scan(0, follow).last().unwrap_or(0);
    let shifts: Vec<_> = windows.iter().rev().scan(last, follow).collect();
    windows.iter().zip(shifts.into_iter().rev()).flat_map(|(window, shift)| window.iter().map(move |_| shift)).collect()
}

/// Our spans that have to move, each with its shift. One that its window's shift does not fit gets its own.
pub(super) fn moves(ours: &Timeline<'_>, theirs: &Timeline<'_>) -> Vec<(Range<i64>, i64)> {
    let spans = ours.outermost_within(&theirs.extent());
    let shifts = shifts_of_windows(&spans, theirs);
    let own_shift = |(span, shift): (Range<i64>, i64)| (span.clone(), nearest_fit(&[span], shift, theirs));
    spans.into_iter().zip(shifts).map(own_shift).filter(|&(_, shift)| shift != 0).collect()
}

fn nearest_fit(spans: &[Range<i64>], from: i64, theirs: &Timeline<'_>) -> i64 {
    let least_room = spans.iter().map(|span| theirs.room_around(span, from)).min().flatten();
    // Spans that fit loosely may have slipped out of their callers whole. It takes many of them to show that.
    if least_room.is_some_and(|room| room < SLIP_NS / 2 || spans.len() < SPANS_OF_A_WINDOW / 2) {
        return from;
    }
    let spans = spans.iter().filter(|span| !theirs.has_spans_inside(span, from));
    // Each edge is a shift, and whether a span ceases to fit there.
    let mut edges = Vec::new();
    for span in spans {
        let near = from - MAX_STEP_NS..from + MAX_STEP_NS;
        let first = theirs.gaps.partition_point(|gap| gap.nanos.end < span.end + near.start);
        for gap in theirs.gaps[first..].iter().take_while(|gap| gap.nanos.start <= span.start + near.end) {
            let least = gap.nanos.start.saturating_sub(span.start).max(near.start);
            let most = (gap.nanos.end.saturating_sub(span.end) - 1).min(near.end);
            edges.extend([(least, false), (most, true)].into_iter().filter(|_| least <= most));
        }
    }
    edges.sort_unstable();
    let mut count = 0;
    let with_count = |pair: &[(i64, bool)]| {
        count += if pair[0].1 { -1 } else { 1 };
        (count, pair[0].0..pair[1].0)
    };
    let stretches: Vec<_> = edges.windows(2).map(with_count).collect();
    let most = stretches.iter().map(|&(count, _)| count).max().unwrap_or(0);
    let is_good = |&(count, _): &(i32, Range<i64>)| count > 0 && f64::from(count) >= NEARLY_ALL * f64::from(most);
    let distance = |shifts: &Range<i64>| from.abs_diff(from.clamp(shifts.start, shifts.end));
    let hills = stretches.split(|stretch| !is_good(stretch)).filter(|hill| !hill.is_empty());
    // Beside the caller's own narrow gap there is as a rule a wide one, in the caller's caller.
    let cost = |shifts: Range<i64>| {
        let width = shifts.end.abs_diff(shifts.start);
        if shifts.contains(&from) { SLIP_NS.min(width / 3) } else { distance(&shifts) + width }
    };
    let nearest = hills.min_by_key(|hill| cost(hill[0].1.start..hill[hill.len() - 1].1.end));
    let top = nearest.and_then(|hill| hill.iter().min_by_key(|(count, shifts)| (-count, distance(shifts))));
    top.map_or(from, |(_, shifts)| {
        let margin = MARGIN_NS.min((shifts.end - shifts.start) / 2);
        if shifts.contains(&from) { from } else { from.clamp(shifts.start + margin, shifts.end - margin) }
    })
}
