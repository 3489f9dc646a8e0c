//! The histograms of spans, and the counts of what the profiler lost and of what triggered it.

use std::ops::RangeInclusive;

use tracewright_traceme::internal::{Incident, Timer, settle_losses};

use crate::families::{Families, Identity};

/// From about a microsecond to about 17 minutes, as powers of two.
const DOUBLINGS: RangeInclusive<i32> = -20..=9;
const STEPS_IN_A_DOUBLING: [f64; 4] = [1.25, 1.5, 1.75, 2.0];

/// The bounds that a timer counts by, in seconds. They are among those of the statistics' histograms.
fn bounds() -> impl Iterator<Item = f64> {
    DOUBLINGS.flat_map(|power| STEPS_IN_A_DOUBLING.map(|step| step * f64::from(power).exp2()))
}

pub(crate) fn start_timer(level: u8, names: Vec<String>) -> Option<Timer> {
    (!names.is_empty()).then(|| Timer::start(level, names, bounds()))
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
        let totals = (durations.counts.iter().sum(), durations.seconds());
        families.add_histogram(&identity, totals, buckets.map(|(_, bucket)| bucket));
    }
}

pub(crate) fn add_incidents(families: &mut Families) {
    use Incident::{Call, Hang, LostInCapture, LostInRing, LostInTimer, NotSaved, Saved, SlowSpan};
    settle_losses();
    let mut add = |stem, label, help, series: &[(&str, Incident)]| {
        for (value, incident) in series {
            families.add_counter(&Identity::own(stem, (label, value), help), incident.total() as f64);
        }
    };
    add(
        "tracewright_events_lost",
        "recording",
        "Events that a recording asked for and could not keep",
        &[("session", LostInCapture), ("flight_recorder", LostInRing), ("span_seconds", LostInTimer)],
    );
    add(
        "tracewright_triggers",
        "cause",
        "Triggers of a flight recorder, with those that came too soon to save a snapshot",
        &[("slow_span", SlowSpan), ("hang", Hang), ("call", Call)],
    );
    add(
        "tracewright_snapshots",
        "outcome",
        "Snapshots that a flight recorder tried to save",
        &[("saved", Saved), ("failed", NotSaved)],
    );
}
