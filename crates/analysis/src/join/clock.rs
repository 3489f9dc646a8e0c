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
use std::ops::{Range, RangeInclusive};

use foldhash::HashMap;
use tracewright_model::internal::SpanTable;
use tracewright_xplane::Space;

use super::timeline::{ROOM_OF_A_CALL_NS, Timeline};
use super::{Member, Misfit, unix_nanos};
use crate::text::time;

/// Every time zone is a multiple of this away from UTC.
const QUARTER_HOUR_NS: i64 = 900_000_000_000;
const MAX_QUARTERS_FROM_UTC: i64 = 56;
/// ONNX Runtime names its file, opens it and then starts counting, which as a rule takes less than this.
const OPENING_NS: i64 = 2_000_000;
/// On a busy machine it may take far longer, so a tight fit is looked for this far from the name's time.
const SEARCHED_NS: i64 = 500_000_000;
/// So many spans are fitted.
const MAX_SPANS: usize = 64;
/// So many of them may be elsewhere: the loading of a model, and a first run.
const STRAYS: usize = 3;
const PINNING_SPANS: usize = 16;
/// Without a name to go by, gaps of one kind are passed over if there are more ways than this to put a span in one.
const MAX_PLACES: usize = 4_000_000;
/// Of two kinds of gap that both fit, the tighter is believed if the other has so many times the room.
const CLEARLY_TIGHTER: u64 = 3;

/// The moment that a trace's times count from.
pub(super) struct Origin {
    /// Since 1970.
    pub(super) nanos: i64,
    /// How it was found, for a sentence.
    pub(super) how: String,
    /// Whether it is so exact that the trace's spans nest with the right ones of ours.
    pub(super) is_sure: bool,
}

/// Some shifts that put as many spans as can be into gaps of one kind.
struct Fit {
    shifts: Range<i64>,
    /// What the gaps have to spare, by the median. A call may have waited for Python's lock.
    room_ns: u64,
    /// Whether that is no more than a call takes, or the shifts are pinned down all the same.
    is_tight: bool,
    /// Whether other shifts do as well with the same kind of gap.
    is_ambiguous: bool,
}

/// The origin, if the file gives it. Some producers' lines count from 1970.
pub(super) fn stated_origin(trace: &Space) -> Option<Origin> {
    let mut lines = trace.planes().iter().flat_map(|plane| plane.lines());
    let counts_from_1970 = lines.any(|line| line.timestamp_ns() >= SpanTable::SINCE_1970_FROM_NS);
    let nanos = if counts_from_1970 { 0 } else { unix_nanos(trace.started()?) };
    Some(Origin { nanos, how: "the wall clock".into(), is_sure: true })
}

/// The origin of a trace that does not give it. `ran` is when our threads were recorded.
pub(super) fn find_origin(
    trace: &Member,
    ours: &BTreeMap<i64, Timeline<'_>>,
    ran: &Range<i64>,
) -> Result<Origin, Misfit> {
    let theirs = Timeline::by_line([(&trace.space, 0)]);
    let lasted_ns = theirs.values().map(|line| line.extent().end).max().unwrap_or(0);
    let fits = |near: Option<Range<i64>>| all_fits(ours, &theirs, near);
    let fitted =
        |fit: &Fit| Origin::within(&fit.shifts, "fitting its spans to ours", fit.is_tight && !fit.is_ambiguous);
    let Some(named) = time_in_name(&trace.file_name, &(ran.start.saturating_sub(lasted_ns)..ran.end)) else {
        return clear_best(&fits(None)).map(fitted).ok_or(Misfit::NoOrigin);
    };
    // Spans that are outside ours may fit loosely inside them too, so only a tight fit outweighs the name.
    let widely = fits(Some(named.start - SEARCHED_NS..named.end + SEARCHED_NS));
    let tight = clear_best(&widely).filter(|fit| fit.is_tight).map(fitted);
    let near_name = || fits(Some(named.clone())).first().map(fitted);
    Ok(tight.or_else(near_name).unwrap_or_else(|| Origin::within(&named, "the time in its name", false)))
}

impl Origin {
    fn within(nanos: &Range<i64>, evidence: &str, is_sure: bool) -> Self {
        let error = time(u128::from(nanos.end.abs_diff(nanos.start)) * 500);
        let how = format!("{evidence}, to within {error}, since it does not give its clock's origin");
        Self { nanos: nanos.start.midpoint(nanos.end), how, is_sure }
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
        .map(|start| start..start + step_ns + OPENING_NS)
        .filter(|near| near.start < possible.end && possible.start < near.end);
    found.next().filter(|_| found.next().is_none())
}

/// What may be added to their times, with the tightest fit first.
fn all_fits(
    ours: &BTreeMap<i64, Timeline<'_>>,
    theirs: &BTreeMap<i64, Timeline<'_>>,
    near: Option<Range<i64>>,
) -> Vec<Fit> {
    let reversed = |shifts: &Range<i64>| -shifts.end..-shifts.start;
    let threads = || ours.iter().filter_map(|(thread, own)| Some((own, theirs.get(thread)?)));
    let mut fits = fits_in(threads().map(|(own, other)| (other, own)).collect(), near.as_ref());
    let ours_in_theirs = fits_in(threads().collect(), near.as_ref().map(reversed).as_ref());
    fits.extend(ours_in_theirs.into_iter().map(|fit| Fit { shifts: reversed(&fit.shifts), ..fit }));
    fits.sort_by_key(|fit| (fit.room_ns, fit.shifts.start));
    fits
}

/// The tightest fit, unless another place is about as good.
fn clear_best(fits: &[Fit]) -> Option<&Fit> {
    let best = fits.first().filter(|best| !best.is_ambiguous)?;
    let is_rival = |other: &Fit| {
        other.room_ns < CLEARLY_TIGHTER * best.room_ns
            && (other.shifts.end < best.shifts.start || best.shifts.end < other.shifts.start)
    };
    (!fits[1..].iter().any(is_rival)).then_some(best)
}

/// Each thread has the spans to fit, and the spans among which they are to go. For each kind of gap that can hold most of
/// the outermost ones, this gives the shifts that do it.
fn fits_in(threads: Vec<(&Timeline<'_>, &Timeline<'_>)>, near: Option<&Range<i64>>) -> Vec<Fit> {
    let outermost = |(thread, (inner, _)): (usize, &(&Timeline<'_>, _))| {
        inner.outermost_within(&inner.extent()).into_iter().map(move |span| (thread, span))
    };
    let spans: Vec<_> = threads.iter().enumerate().flat_map(outermost).collect();
    let spans: Vec<_> = spans.iter().step_by(spans.len().div_ceil(MAX_SPANS).max(1)).collect();
    let shortest = spans.iter().map(|(_, span)| span.end - span.start).min().unwrap_or(0);
    // A kind of gap goes by the span around it and the span before it, and has its gaps thread by thread.
    let mut kinds = HashMap::<_, HashMap<usize, Vec<_>>>::default();
    for (thread, (_, outer)) in threads.iter().enumerate() {
        for gap in outer.gaps[1..outer.gaps.len() - 1].iter().filter(|gap| gap.nanos.end - gap.nanos.start >= shortest)
        {
            kinds
                .entry((gap.inside.map(|(_, name)| name), gap.after))
                .or_default()
                .entry(thread)
                .or_default()
                .push(&gap.nanos);
        }
    }
    let fit = |by_thread: HashMap<usize, Vec<&Range<i64>>>| {
        // Each place is the shifts that put one span in one gap, and the room that it has there.
        let mut places = Vec::new();
        for (span, gaps) in spans.iter().filter_map(|(thread, span)| Some((span, by_thread.get(thread)?))) {
            let from = near.map_or(0, |near| gaps.partition_point(|gap| gap.end - span.end < near.start));
            for gap in gaps[from..].iter().take_while(|gap| near.is_none_or(|near| gap.start - span.start <= near.end))
            {
                let (first, last) = (gap.start - span.start, gap.end - span.end);
                let (from, to) = near.map_or((first, last), |near| (first.max(near.start), last.min(near.end)));
                if from <= to {
                    places.push((from..=to, last.abs_diff(first)));
                }
            }
            if places.len() > MAX_PLACES {
                return None;
            }
        }
        most_covered(&places, ROOM_OF_A_CALL_NS + shortest as u64 / 4)
    };
    let mut fits: Vec<_> = kinds.into_values().filter_map(fit).collect();
    let most = fits.iter().map(|&(count, _)| count).max().unwrap_or(0);
    fits.retain(|(count, fit)| {
        3 * count >= 2 * spans.len().saturating_sub(STRAYS) && (fit.is_tight || count + STRAYS >= most)
    });
    // So many spans leave so little play only where they belong, whatever room each of them has.
    let is_pinned = |count: usize, fit: &Fit| {
        count >= PINNING_SPANS
            && count + STRAYS >= spans.len()
            && fit.shifts.end.abs_diff(fit.shifts.start) <= ROOM_OF_A_CALL_NS
    };
    fits.into_iter().map(|(count, fit)| Fit { is_tight: fit.is_tight || is_pinned(count, &fit), ..fit }).collect()
}

/// The shifts at which most spans fit, with how many those are.
fn most_covered(places: &[(RangeInclusive<i64>, u64)], tight_ns: u64) -> Option<(usize, Fit)> {
    let mut edges: Vec<_> =
        places.iter().flat_map(|(shifts, _)| [(*shifts.start(), false), (*shifts.end(), true)]).collect();
    edges.sort_unstable();
    let (mut count, mut most, mut shifts, mut is_ambiguous) = (0, 0, 0..0, false);
    for pair in edges.windows(2) {
        let (shift, is_end) = pair[0];
        count = if is_end { count - 1 } else { count + 1 };
        if count > most {
            (most, shifts, is_ambiguous) = (count, shift..pair[1].0, false);
        } else if count == most {
            is_ambiguous = true;
        }
    }
    let mut rooms: Vec<_> =
        places.iter().filter(|(all, _)| all.contains(&shifts.start)).map(|&(_, room)| room).collect();
    rooms.sort_unstable();
    let room_ns = *rooms.get(rooms.len() / 2)?;
    Some((most, Fit { shifts, room_ns, is_tight: room_ns <= tight_ns, is_ambiguous }))
}
