//! The histograms of spans, and the counts of what the profiler lost and of what triggered it.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::Durations;
use tracewright_ring::internal::Incident;
use tracewright_totals::internal::{LOST_IN_TIMERS, Timer};
use tracewright_traceme::internal::{LOST_IN_CAPTURES, clock, settle_losses};

use crate::families::{Families, Identity};

/// The bounds go from about a microsecond to about 17 minutes.
const SECONDS: RangeInclusive<f64> = 1.1 / 1048576.0..=1024.0;
/// So many of the totals' buckets make one on the page: by default, in a page's range, and where they are fine.
const USUAL_WIDTH: u32 = 16;
const WIDTH_IN_RANGE: u32 = 8;
const FINE_WIDTH: u32 = 2;

/// Seconds in which the histogram of one span, or of every span, has more bounds than it would have.
pub(crate) type FineBounds = (Option<String>, RangeInclusive<f64>);

pub(crate) fn start_timer(level: u8, names: Vec<String>) -> Option<Timer> {
    (!names.is_empty()).then(|| Timer::start(level, names))
}

/// With a `range`, there are no bounds outside it but the `fine` ones.
pub(crate) fn add_histograms(
    timer: &Timer,
    range: Option<&RangeInclusive<f64>>,
    fine: &[FineBounds],
    families: &mut Families,
) {
    for (name, durations) in timer.names().iter().zip(timer.read()) {
        let is_shown = |&bucket: &u32| {
            let (bound, ends) = (Durations::bound(bucket), |width: u32| (bucket + 1).is_multiple_of(width));
            let is_fine = |(span, seconds): &FineBounds| {
                span.as_ref().is_none_or(|span| span == name) && seconds.contains(&bound)
            };
            let is_usual = range.map_or(ends(USUAL_WIDTH), |range| ends(WIDTH_IN_RANGE) && range.contains(&bound));
            is_usual || ends(FINE_WIDTH) && fine.iter().any(is_fine)
        };
        let (mut filled, mut so_far) = (durations.buckets().peekable(), 0);
        let up_to = |bucket: u32| {
            while let Some((_, count)) = filled.next_if(|&(found, _)| found <= bucket) {
                so_far += count;
            }
            (Durations::bound(bucket), so_far)
        };
        let buckets = Durations::bucket_of(*SECONDS.start())..=Durations::bucket_of(*SECONDS.end());
        let identity = Identity::own("tracewright_span_seconds", ("span", name), "How long the spans of one name took");
        let totals = (durations.count, durations.total as f64 * clock::nanos_per_tick() / 1e9);
        families.add_histogram(&identity, totals, buckets.filter(is_shown).map(up_to));
    }
}

/// In the order of the series in [`add_own_counts`].
pub(crate) type OwnCounts = [u64; 8];

pub(crate) fn own_counts() -> OwnCounts {
    use Incident::{Call, Hang, LostEvent, NotSaved, Saved, SlowSpan};
    settle_losses();
    let [lost, slow, hangs, calls, saved, failed] =
        [LostEvent, SlowSpan, Hang, Call, Saved, NotSaved].map(Incident::total);
    [LOST_IN_CAPTURES.load(Relaxed), lost, LOST_IN_TIMERS.load(Relaxed), slow, hangs, calls, saved, failed]
}

pub(crate) fn add_own_counts(inherited: &OwnCounts, families: &mut Families) {
    let mut counts = own_counts().into_iter().zip(inherited).map(|(count, &before)| count.saturating_sub(before));
    let mut add = |stem, label, help, values: &[&str]| {
        for (value, count) in values.iter().zip(&mut counts) {
            families.add_counter(&Identity::own(stem, (label, value), help), count as f64);
        }
    };
    add(
        "tracewright_events_lost",
        "recording",
        "Events that a recording asked for and could not keep",
        &["session", "flight_recorder", "span_seconds"],
    );
    add(
        "tracewright_triggers",
        "cause",
        "Triggers of a flight recorder, with those that came too soon to save a snapshot",
        &["slow_span", "hang", "call"],
    );
    add("tracewright_snapshots", "outcome", "Snapshots that a flight recorder tried to save", &["saved", "failed"]);
}
