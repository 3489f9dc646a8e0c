//! The plane that describes the capture itself. Its stat names are stored data.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::plane_stats::{get, set};
use crate::proto::XPlane;
use crate::proto::x_stat::Value;
use crate::{Plane, Space};

const PLANE: &str = "Task Environment";
const FORMAT: &str = "tracewright_format";
const LOST_EVENTS: &str = "tracewright_lost_events";
const CLIPPED_SPANS: &str = "tracewright_clipped_spans";
const CLOCK: &str = "tracewright_clock";

/// The version of our conventions within XSpace.
const FORMAT_VERSION: u64 = 1;

/// How far a capture can be trusted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) lost_events: u64,
    pub(crate) clipped_spans: u64,
    pub(crate) clock: Option<String>,
}

pub(crate) fn plane(id: i64, start: SystemTime, stop: SystemTime, tally: Tally) -> Plane {
    let unix_nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
    let mut tables = XPlane { id, name: PLANE.into(), ..XPlane::default() };
    for (name, value) in [
        ("profile_start_time", unix_nanos(start)),
        ("profile_stop_time", unix_nanos(stop)),
        (FORMAT, FORMAT_VERSION),
        (LOST_EVENTS, tally.lost_events),
        (CLIPPED_SPANS, tally.clipped_spans),
    ] {
        set(&mut tables, name, Value::Uint64Value(value));
    }
    if let Some(clock) = tally.clock {
        set(&mut tables, CLOCK, Value::StrValue(clock));
    }
    Plane::with_tables(tables, Vec::new())
}

impl Space {
    /// Events that happened and are not here. Zero in other producers' files, which do not say.
    pub fn lost_events(&self) -> u64 {
        self.environment_count(LOST_EVENTS)
    }

    /// Spans that were still open when the capture stopped.
    pub fn clipped_spans(&self) -> u64 {
        self.environment_count(CLIPPED_SPANS)
    }

    /// The clock behind the host's spans, if the file says: `tsc`, `cntvct` or `os`.
    pub fn clock(&self) -> Option<&str> {
        if let Value::StrValue(clock) = self.environment_stat(CLOCK)? { Some(clock) } else { None }
    }

    pub(crate) fn add_lost_events(&mut self, count: u64) {
        let total = Value::Uint64Value(self.lost_events().saturating_add(count));
        let index = self.planes.iter().position(|plane| plane.name() == PLANE).unwrap_or_else(|| {
            self.planes.push(Plane::with_tables(XPlane { name: PLANE.into(), ..XPlane::default() }, Vec::new()));
            self.planes.len() - 1
        });
        let plane = &mut self.planes[index];
        let mut tables = plane.tables().clone();
        set(&mut tables, LOST_EVENTS, total);
        *plane = Plane::with_tables(tables, std::mem::take(&mut plane.lines));
    }

    fn environment_count(&self, name: &str) -> u64 {
        if let Some(&Value::Uint64Value(count)) = self.environment_stat(name) { count } else { 0 }
    }

    fn environment_stat(&self, name: &str) -> Option<&Value> {
        get(self.planes.iter().find(|plane| plane.name() == PLANE)?.tables(), name)
    }
}
