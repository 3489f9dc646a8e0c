//! The vitals and counters, as points in time.

use std::collections::BTreeMap;

use tracewright_model::internal::{Model, number};
use tracewright_record::internal::vitals::{
    CPU, KERNEL_CPU, MAJOR_FAULTS, MINOR_FAULTS, PRESSURES, RESIDENT_MEMORY, RUNNABLE, STEAL, THROTTLED,
};

use crate::text::label;

const MAX_COUNTERS: usize = 10;

/// Each vital with its title, and the value that it has to exceed at some time in order to be worth drawing.
const VITALS: [(&str, &str, f64); 11] = [
    (CPU, "On a CPU", 0.0),
    (KERNEL_CPU, "In the kernel", 0.0),
    (RUNNABLE, "Waiting for a CPU", 0.0),
    (THROTTLED, "Throttled by the quota", 0.0),
    (MINOR_FAULTS, "Page faults", 0.0),
    (MAJOR_FAULTS, "Page faults from disk", 0.0),
    (RESIDENT_MEMORY, "Resident memory", 0.0),
    (STEAL, "Taken by the hypervisor", 0.05),
    (PRESSURES[0], "CPU pressure", 0.25),
    (PRESSURES[1], "Memory pressure", 0.05),
    (PRESSURES[2], "I/O pressure", 0.05),
];

/// One vital or counter.
#[derive(Debug)]
pub struct Plot {
    /// What it is called.
    pub title: String,
    /// What its values are.
    pub units: Scale,
    /// Nanoseconds on the file's time axis, in order, each with the value that holds from then on.
    pub points: Vec<(i64, f64)>,
}

/// What a track's values are.
#[derive(Debug, PartialEq, Eq)]
pub enum Scale {
    /// A size.
    Bytes,
    /// A part of the time, from 0 to 1.
    Share,
    /// Numbers of this, which is empty if it is not known.
    Other(String),
}

impl From<&str> for Scale {
    fn from(units: &str) -> Self {
        match units {
            "bytes" => Self::Bytes,
            "share" => Self::Share,
            "value" => Self::Other(String::new()),
            other => Self::Other(label(other)),
        }
    }
}

/// Also gives the number of counters that are left out. Those whose values change are kept first.
pub(super) fn of(model: &Model<'_>) -> (Vec<Plot>, usize) {
    let vitals = VITALS.into_iter().filter_map(|(name, title, least)| {
        let series =
            model.vitals().series.get(name).filter(|series| series.points.iter().any(|&(_, value)| value > least))?;
        Some(Plot { title: title.into(), units: (&*series.units).into(), points: series.points.clone() })
    });
    let mut counters = counters(model);
    counters.sort_by_cached_key(|track| track.points.iter().all(|point| point.1 == track.points[0].1));
    let left_out = counters.len().saturating_sub(MAX_COUNTERS);
    (vitals.chain(counters.into_iter().take(MAX_COUNTERS)).collect(), left_out)
}

fn counters(model: &Model<'_>) -> Vec<Plot> {
    let mut tracks = BTreeMap::new();
    for thread in model.table.threads.iter().filter(|thread| thread.holds_readings() && !thread.holds_vitals()) {
        let place = if thread.is_host() { String::new() } else { format!(" on {}", thread.plane.name()) };
        for span in model.table.spans_of(thread) {
            let Some((units, value)) = span.reading() else { continue };
            let Some(value) = number(&value).filter(|value| value.is_finite()) else { continue };
            let name = span.name();
            let new = || Plot { title: label(&format!("{name}{place}")), units: units.into(), points: Vec::new() };
            tracks.entry((thread.plane_index, name)).or_insert_with(new).points.push((span.nanos().start, value));
        }
    }
    for track in tracks.values_mut() {
        track.points.sort_by_key(|&(nanos, _)| nanos);
    }
    tracks.into_values().collect()
}
