//! Finds the moment that another profiler's times count from.
//!
//! ONNX Runtime counts from its session's start. It puts that moment in its file's name, to the millisecond at best and in
//! local time. The rest comes from nesting: each of its runs lies in a gap of ours, or each span of ours in a gap of its.
//!
//! ```text
//! ours      [infer......]     [infer..........]   [infer....]
//! theirs     [model_run]       [model_run....]     [model_r]      only one shift puts each of them inside
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::SpanTable;
use tracewright_xplane::Space;

use super::timeline::{ROOM_OF_A_CALL_NS, Timeline};
use super::{Member, Misfit, unix_nanos};
use crate::text::time;

/// Every time zone is a multiple of this away from UTC.
const QUARTER_HOUR_NS: i64 = 900_000_000_000;
const MAX_QUARTERS_FROM_UTC: i64 = 56;
/// ONNX Runtime reads the clock for its file's name at about the moment that it starts counting.
const NAME_IS_OFF_BY_NS: i64 = 2_000_000;
/// On a busy machine it may be off by far more, so a tight fit is looked for this far from the name's time.
const SEARCHED_NS: i64 = 500_000_000;
/// So many spans are fitted.
const MAX_SPANS: usize = 64;
/// Without a name to go by, gaps of one kind are passed over if there are more ways than this to put a span in one.
const MAX_PLACES: usize = 4_000_000;
/// Of two kinds of gap that both fit, the tighter is believed if the other has so many times the room.
const CLEARLY_TIGHTER: u64 = 3;

/// Some shifts that put as many spans as can be into gaps of one kind.
#[derive(Clone)]
struct Fit {
    shifts: Range<i64>,
    /// What the gaps have to spare, on average.
    room_ns: u64,
    /// Whether that is no more than a call takes.
    is_tight: bool,
    /// Whether other shifts do as well with the same kind of gap.
    is_ambiguous: bool,
}

/// The origin, if the file gives it. Some producers' lines count from 1970.
pub(super) fn stated_origin(trace: &Space) -> Option<i64> {
    let mut lines = trace.planes().iter().flat_map(|plane| plane.lines());
    if lines.any(|line| line.timestamp_ns() >= SpanTable::SINCE_1970_FROM_NS) {
        Some(0)
    } else {
        trace.started().map(unix_nanos)
    }
}

/// The origin of a trace that does not give it, and how it was found. `ran` is when our threads were recorded.
pub(super) fn find_origin(
    trace: &Member,
    ours: &BTreeMap<i64, Timeline<'_>>,
    ran: &Range<i64>,
) -> Result<(i64, String), Misfit> {
    let theirs = Timeline::by_line([(&trace.space, 0)]);
    let lasted_ns = theirs.values().map(|line| line.extent().end).max().unwrap_or(0);
    let named = time_in_name(&trace.file_name, &(ran.start.saturating_sub(lasted_ns)..ran.end));
    let fit = |near| best_fit(ours, &theirs, near);
    // Spans that are outside ours may fit loosely inside them too, so only a tight fit outweighs the name.
    let fit = match &named {
        Some(near) => fit(Some(near.start - SEARCHED_NS..near.end + SEARCHED_NS))
            .filter(|fit| fit.is_tight)
            .or_else(|| fit(named.clone())),
        None => fit(None),
    };
    let middle =
        |range: &Range<i64>| (range.start.midpoint(range.end), time(u128::from(range.end.abs_diff(range.start)) * 500));
    match (fit, named) {
        (Some(Fit { shifts, .. }), _) => {
            let (origin_ns, error) = middle(&shifts);
            Ok((
                origin_ns,
                format!("fitting its spans to ours, to within {error}, since it does not give its clock's origin"),
            ))
        }
        (None, Some(near)) => {
            let (origin_ns, error) = middle(&near);
            Ok((
                origin_ns,
                format!("the time in its name, to within {error}, since it does not give its clock's origin"),
            ))
        }
        (None, None) => Err(Misfit::NoOrigin),
    }
}

/// The moments that a name such as `x_2027-01-02_19-09-53_064.json` may stand for, in the one time zone that is `possible`.
fn time_in_name(file_name: &str, possible: &Range<i64>) -> Option<Range<i64>> {
    let shape: String =
        file_name.bytes().map(|byte| if byte.is_ascii_digit() { '0' } else { char::from(byte & 0x7f) }).collect();
    let at = shape.rfind("0000-00-00_00-00-00")?;
    let (date, clock) = (&file_name[at..at + 10], file_name[at + 11..at + 19].replace('-', ":"));
    let millis = shape[at + 19..].starts_with("_000.").then(|| &file_name[at + 20..at + 23]);
    let local_ns = unix_nanos(humantime::parse_rfc3339(&format!("{date}T{clock}.{}Z", millis.unwrap_or("0"))).ok()?);
    let step_ns = if millis.is_some() { 1_000_000 } else { 1_000_000_000 };
    let in_zones =
        (-MAX_QUARTERS_FROM_UTC..=MAX_QUARTERS_FROM_UTC).map(|quarters| local_ns + quarters * QUARTER_HOUR_NS);
    let mut found = in_zones
        .map(|start| start - NAME_IS_OFF_BY_NS..start + step_ns + NAME_IS_OFF_BY_NS)
        .filter(|near| near.start < possible.end && possible.start < near.end);
    found.next().filter(|_| found.next().is_none())
}

/// What may be added to their times, going by the thread on which the two nest most tightly.
fn best_fit(
    ours: &BTreeMap<i64, Timeline<'_>>,
    theirs: &BTreeMap<i64, Timeline<'_>>,
    near: Option<Range<i64>>,
) -> Option<Fit> {
    let reversed = |shifts: &Range<i64>| -shifts.end..-shifts.start;
    let mut fits = Vec::new();
    for (own, other) in ours.iter().filter_map(|(thread, own)| Some((own, theirs.get(thread)?))) {
        fits.extend(fits_in(other, own, near.as_ref()));
        let inside_theirs = fits_in(own, other, near.as_ref().map(reversed).as_ref());
        fits.extend(inside_theirs.into_iter().map(|fit| Fit { shifts: reversed(&fit.shifts), ..fit }));
    }
    fits.sort_by_key(|fit| fit.room_ns);
    let best = fits.first().filter(|best| !best.is_ambiguous)?;
    let is_rival = |other: &Fit| {
        other.room_ns < CLEARLY_TIGHTER * best.room_ns
            && (other.shifts.end < best.shifts.start || best.shifts.end < other.shifts.start)
    };
    (!fits[1..].iter().any(is_rival)).then(|| best.clone())
}

/// For each kind of gap inside the spans of `outer` that can hold most outermost spans of `inner`, the shifts that do it.
fn fits_in(inner: &Timeline<'_>, outer: &Timeline<'_>, near: Option<&Range<i64>>) -> Vec<Fit> {
    let spans = inner.outermost_within(&inner.extent());
    let spans: Vec<_> = spans.iter().step_by(spans.len().div_ceil(MAX_SPANS).max(1)).collect();
    let shortest = spans.iter().map(|span| span.end - span.start).min().unwrap_or(0);
    let tight_ns = ROOM_OF_A_CALL_NS + shortest as u64 / 4;
    let mut kinds = HashMap::<_, Vec<_>>::default();
    for gap in &outer.gaps {
        if let Some((_, name)) = gap.inside.filter(|_| gap.nanos.end - gap.nanos.start >= shortest) {
            kinds.entry((name, gap.after)).or_default().push(&gap.nanos);
        }
    }
    let fit = |gaps: Vec<&Range<i64>>| {
        // Each edge is a shift, whether a span comes to fit there or ceases to, and the room that the span has.
        let mut edges = Vec::new();
        for span in &spans {
            let from = near.map_or(0, |near| gaps.partition_point(|gap| gap.end - span.end < near.start));
            for gap in gaps[from..].iter().take_while(|gap| near.is_none_or(|near| gap.start - span.start <= near.end))
            {
                let (first, last) = (gap.start - span.start, gap.end - span.end);
                let (from, to) = near.map_or((first, last), |near| (first.max(near.start), last.min(near.end)));
                if from <= to {
                    edges.extend([(from, false, last - first), (to, true, last - first)]);
                }
            }
            if edges.len() > 2 * MAX_PLACES {
                return None;
            }
        }
        // Their loading of a model, or a first run, may be outside our spans.
        most_covered(edges, tight_ns)
            .filter(|&(count, _)| 2 * count >= spans.len().saturating_sub(2))
            .map(|(_, fit)| fit)
    };
    kinds.into_values().filter_map(fit).collect()
}

/// The shifts at which most spans fit, with how many those are.
fn most_covered(mut edges: Vec<(i64, bool, i64)>, tight_ns: u64) -> Option<(usize, Fit)> {
    edges.sort_unstable();
    let (mut best, mut count, mut room_ns) = (None::<(usize, Fit)>, 0, 0_i64);
    for pair in edges.windows(2) {
        let (shift, is_end, room) = pair[0];
        (count, room_ns) = if is_end { (count - 1, room_ns - room) } else { (count + 1, room_ns + room) };
        match &mut best {
            _ if is_end => {}
            Some((most, _)) if count < *most => {}
            Some((most, fit)) if count == *most => fit.is_ambiguous = true,
            _ => {
                let room_ns = room_ns as u64 / count as u64;
                let fit = Fit { shifts: shift..pair[1].0, room_ns, is_tight: room_ns <= tight_ns, is_ambiguous: false };
                best = Some((count, fit));
            }
        }
    }
    best
}
