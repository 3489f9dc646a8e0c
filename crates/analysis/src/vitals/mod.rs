//! A profile's vitals, as totals that can be asked about any stretch of time.

mod curve;

use std::collections::BTreeMap;

use foldhash::HashMap;
use tracewright_record::internal::vitals::{CPU, OF_THREADS};
use tracewright_xplane::internal::{THREAD_VITALS_PLANE, vitals_lines};
use tracewright_xplane::{Plane, Space};

pub(crate) use self::curve::{Curve, length};
use crate::timeline::number;

/// The points of one track: each a time in nanoseconds, and a value.
pub(crate) struct Track<'a> {
    pub(crate) units: &'a str,
    pub(crate) points: Vec<(i64, f64)>,
}

pub(crate) struct Vitals<'a> {
    of_process: HashMap<&'a str, Curve>,
    /// By the system's id. A thread that never ran has no entry.
    pub(crate) threads: BTreeMap<i64, ThreadVitals>,
}

#[derive(Default)]
pub(crate) struct ThreadVitals {
    pub(crate) cpu: Curve,
    pub(crate) user: Curve,
    pub(crate) runnable: Curve,
}

impl<'a> Vitals<'a> {
    /// `None` if the profile has none.
    pub(crate) fn of(space: &'a Space) -> Option<Self> {
        let curves = process_tracks(space).into_iter().map(|(name, track)| (name, Curve::of_rates(&track.points)));
        let mut vitals = Self { of_process: curves.collect(), threads: BTreeMap::new() };
        for (name, track) in tracks(space.planes().iter().filter(|plane| plane.name() == THREAD_VITALS_PLANE)) {
            let mut words = name.split(' ');
            let measure = words.next().and_then(|word| OF_THREADS.iter().position(|&known| known == word));
            let Some((measure, id)) = measure.zip(words.next().and_then(|id| id.parse().ok())) else { continue };
            let (thread, curve) = (vitals.threads.entry(id).or_default(), Curve::of_rates(&track.points));
            match measure {
                0 => thread.cpu = curve,
                1 => thread.user = curve,
                _ => thread.runnable = curve.spread_back(),
            }
        }
        (!vitals.process(CPU).is_empty()).then_some(vitals)
    }

    /// A track that the profile lacks is empty.
    pub(crate) fn process(&self, name: &str) -> &Curve {
        static EMPTY: Curve = Curve::EMPTY;
        self.of_process.get(name).unwrap_or(&EMPTY)
    }
}

/// The tracks of the process, its cgroup and the machine, by name.
pub(crate) fn process_tracks(space: &Space) -> BTreeMap<&str, Track<'_>> {
    tracks(space.planes().iter().filter(|plane| plane.name() != THREAD_VITALS_PLANE))
}

fn tracks<'a>(planes: impl Iterator<Item = &'a Plane>) -> BTreeMap<&'a str, Track<'a>> {
    let mut tracks = BTreeMap::new();
    for line in planes.flat_map(vitals_lines) {
        for event in line.events_by_start() {
            let Some((units, value)) = event.arguments().next() else { continue };
            let nanos = line.timestamp_ns().saturating_add(event.offset_ps() / 1000);
            let point = number(&value).filter(|value| value.is_finite()).map(|value| (nanos, value));
            tracks.entry(event.name()).or_insert(Track { units, points: Vec::new() }).points.extend(point);
        }
    }
    tracks
}
