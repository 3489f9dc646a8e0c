//! The histograms of spans, and the counts of what the profiler lost and of what triggered it.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_ring::internal::Incident;
use tracewright_totals::internal::{LOST_IN_TIMERS, Timer, bounds};
use tracewright_traceme::internal::{LOST_IN_CAPTURES, settle_losses};

use crate::families::{Families, Identity};

pub(crate) fn start_timer(level: u8, names: Vec<String>) -> Option<Timer> {
    (!names.is_empty()).then(|| Timer::start(level, names))
}

/// Every second bound is shown, or with a `fine_range` every bound in it.
pub(crate) fn add_histograms(timer: &Timer, fine_range: Option<&RangeInclusive<f64>>, families: &mut Families) {
    for (name, durations) in timer.names().iter().zip(timer.read()) {
        let so_far = durations.counts.iter().scan(0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        let is_shown = |index: usize, bound: &f64| fine_range.map_or(index % 2 == 1, |range| range.contains(bound));
        let buckets = bounds().zip(so_far).enumerate().filter(|(index, (bound, _))| is_shown(*index, bound));
        let identity = Identity::own("tracewright_span_seconds", ("span", name), "How long the spans of one name took");
        let totals = (durations.count(), durations.seconds());
        families.add_histogram(&identity, totals, buckets.map(|(_, bucket)| bucket));
    }
}

pub(crate) fn add_incidents(families: &mut Families) {
    use Incident::{Call, Hang, LostEvent, NotSaved, Saved, SlowSpan};
    settle_losses();
    let mut add = |stem, label, help, series: &[(&str, u64)]| {
        for (value, total) in series {
            families.add_counter(&Identity::own(stem, (label, value), help), *total as f64);
        }
    };
    add(
        "tracewright_events_lost",
        "recording",
        "Events that a recording asked for and could not keep",
        &[
            ("session", LOST_IN_CAPTURES.load(Relaxed)),
            ("flight_recorder", LostEvent.total()),
            ("span_seconds", LOST_IN_TIMERS.load(Relaxed)),
        ],
    );
    add(
        "tracewright_triggers",
        "cause",
        "Triggers of a flight recorder, with those that came too soon to save a snapshot",
        &[("slow_span", SlowSpan.total()), ("hang", Hang.total()), ("call", Call.total())],
    );
    add(
        "tracewright_snapshots",
        "outcome",
        "Snapshots that a flight recorder tried to save",
        &[("saved", Saved.total()), ("failed", NotSaved.total())],
    );
}
