//! The plane that describes the capture itself. Its stat names are stored data.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tracewright_record::internal::ThreadCpu;
use tracewright_record::internal::keys::program::PROCESS;

use crate::proto::x_stat::Value as Stored;
use crate::proto::{XPlane, XStat, XStatMetadata};
use crate::space::ENVIRONMENT_PLANE as PLANE;
use crate::whole_run::WholeRun;
use crate::{Plane, Space, Value};

const START: &str = "profile_start_time";
const STOP: &str = "profile_stop_time";
const FORMAT: &str = "tracewright_format";
const LOST_EVENTS: &str = "tracewright_lost_events";
const OVERWRITTEN_EVENTS: &str = "tracewright_overwritten_events";
const CLIPPED_SPANS: &str = "tracewright_clipped_spans";
const CLOCK: &str = "tracewright_clock";
const RECOVERED: &str = "tracewright_recovered";
const SNAPSHOT: &str = "tracewright_snapshot";
const WORST_INCIDENT: &str = "tracewright_worst_incident_ns";
/// Its value is a [`LastSnapshot`].
const LAST_SNAPSHOT: &str = "tracewright_last_snapshot";
const UNEVEN_COUNTERS: &str = "tracewright_uneven_counters";
/// Followed by `<id>:<1 if it has spans, else 0>:<name>`.
const THREAD_CPU: &str = "tracewright_thread_cpu_ns:";
/// Followed by a key of the program's description.
const PROGRAM: &str = "tracewright_program:";

/// The version of our conventions within XSpace.
const FORMAT_VERSION: u64 = 1;

/// What is known about a capture besides its events.
#[derive(Clone, Debug, Default)]
pub struct CaptureFacts {
    pub(crate) lost_events: u64,
    /// Whether it was imported from a format that does not count its losses.
    pub are_losses_unknown: bool,
    /// Events that a ring had let go before this profile was taken from it.
    pub overwritten_events: u64,
    pub(crate) clipped_spans: u64,
    /// The clock behind the host's spans.
    pub clock: Option<String>,
    /// Each thread's CPU time.
    pub threads: Vec<ThreadCpu>,
    /// Time within the capture that [`Instant`](std::time::Instant) did not count.
    pub slept: Duration,
    /// Whether it was read from the ring file of a process that had died.
    pub is_recovered: bool,
    /// Whether it was taken from a running flight recorder.
    pub is_snapshot: bool,
    /// `None` unless it is the snapshot that a flight recorder saves as its program ends.
    pub last_snapshot: Option<LastSnapshot>,
    /// What is known of the run beyond the profile's events.
    pub whole_run: Option<WholeRun>,
    /// Whether it has counter tracks whose samples are further apart while the program is idle.
    pub(crate) has_uneven_counters: bool,
    /// The description of the program, by [key](tracewright_record::internal::keys::program).
    pub program: Vec<(String, String)>,
}

pub(crate) fn plane(id: i64, ran: Option<Range<SystemTime>>, tally: CaptureFacts) -> Plane {
    let unix_nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
    let mut tables = XPlane { id, name: PLANE.into(), ..XPlane::default() };
    let times = ran.into_iter().flat_map(|ran| [(START, unix_nanos(ran.start)), (STOP, unix_nanos(ran.end))]);
    let counts = [(FORMAT, FORMAT_VERSION), (LOST_EVENTS, tally.lost_events), (CLIPPED_SPANS, tally.clipped_spans)];
    let is_unknown = |name| name == LOST_EVENTS && tally.are_losses_unknown && tally.lost_events == 0;
    let counts = counts.into_iter().filter(|&(name, _)| !is_unknown(name));
    let overwritten = (tally.overwritten_events > 0).then_some((OVERWRITTEN_EVENTS, tally.overwritten_events));
    let flags =
        [(RECOVERED, tally.is_recovered), (SNAPSHOT, tally.is_snapshot), (UNEVEN_COUNTERS, tally.has_uneven_counters)];
    let flags = flags.into_iter().filter(|&(_, is_set)| is_set).map(|(name, _)| (name, 1));
    let incidents = tally.whole_run.iter().flat_map(|run| &run.incidents).flat_map(|incidents| &incidents.listed);
    let worst = incidents.map(|incident| (WORST_INCIDENT, incident.duration_ns)).max();
    let last = tally.last_snapshot.map(|kind| (LAST_SNAPSHOT, kind as u64));
    for (name, value) in times.chain(counts).chain(overwritten).chain(flags).chain(worst).chain(last) {
        add(&mut tables, name.into(), Stored::Uint64Value(value));
    }
    if let Some(clock) = tally.clock {
        add(&mut tables, CLOCK.into(), Stored::StrValue(clock));
    }
    for (key, text) in tally.program {
        add(&mut tables, format!("{PROGRAM}{key}"), Stored::StrValue(text));
    }
    for ThreadCpu { id, name, time, has_spans } in tally.threads {
        let name = format!("{THREAD_CPU}{id}:{}:{name}", u8::from(has_spans));
        add(&mut tables, name, Stored::Uint64Value(time.as_nanos() as u64));
    }
    Plane::with_tables(&tables, Vec::new())
}

pub(crate) fn add(tables: &mut XPlane, name: String, value: Stored) {
    let first_try = tables.stat_metadata.len() as i64 + 1;
    let id = (first_try..).find(|id| !tables.stat_metadata.contains_key(id)).unwrap_or_default();
    tables.stat_metadata.insert(id, XStatMetadata { id, name, ..XStatMetadata::default() });
    tables.stats.push(XStat { metadata_id: id, value: Some(value) });
}

/// The CPU time of every thread in the process. Only our captures on Linux have it.
pub fn thread_cpu(space: &Space) -> impl Iterator<Item = ThreadCpu> {
    space.environment().filter_map(|(key, stat)| {
        let Value::Uint(nanos) = stat else { return None };
        let mut parts = key.strip_prefix(THREAD_CPU)?.splitn(3, ':');
        let (id, has_spans, name) = (parts.next()?.parse().ok()?, parts.next()? == "1", parts.next()?.into());
        Some(ThreadCpu { id, name, time: Duration::from_nanos(nanos), has_spans })
    })
}

/// The description of the program that was profiled. An imported trace has only its rank and its process there.
pub fn program(space: &Space) -> impl Iterator<Item = (&str, String)> {
    space.environment().filter_map(|(key, stat)| {
        let Value::Text(text) = stat else { return None };
        Some((key.strip_prefix(PROGRAM)?, text.into_owned()))
    })
}

/// One key of that description.
pub fn fact(space: &Space, wanted: &str) -> Option<String> {
    program(space).find(|&(key, _)| key == wanted).map(|(_, text)| text)
}

/// Adds to that description.
pub fn add_fact(space: &mut Space, key: &str, text: String) {
    space.change_environment(|tables| add(tables, format!("{PROGRAM}{key}"), Stored::StrValue(text)));
}

/// Tells the profile's reader what to know before trusting it.
pub fn add_warning(space: &mut Space, warning: String) {
    space.notes.warnings.push(warning);
}

/// The system's id of the process that was profiled, if the file says. JAX has it on its host's planes.
pub fn process_id(space: &Space) -> Option<u32> {
    let of_jax = || match space.planes.iter().flat_map(Plane::stats).find(|&(key, _)| key == "process_id")?.1 {
        Value::Int(id) => id.try_into().ok(),
        Value::Uint(id) => id.try_into().ok(),
        _ => None,
    };
    fact(space, PROCESS).and_then(|name| name.split('.').next()?.parse().ok()).or_else(of_jax)
}

/// Whether the file has the plane that describes its capture. Ours have it last, so a file that was cut short lacks it.
pub fn has_environment(space: &Space) -> bool {
    space.planes.iter().any(|plane| plane.name() == PLANE)
}

/// The nanoseconds from the capture's start to its stop, if the file says.
pub fn lasted_nanos(space: &Space) -> Option<u64> {
    space.environment_number(STOP)?.checked_sub(space.environment_number(START)?)
}

/// Whether the file says that it was taken from a running flight recorder. Our older files do not say.
pub fn is_snapshot(space: &Space) -> bool {
    space.environment_number(SNAPSHOT) == Some(1)
}

/// How a program was ending when its flight recorder saved its last snapshot. The numbers are stored data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastSnapshot {
    /// By a return from `main`, an `exit` or a signal.
    AtEnd = 1,
    /// By a panic.
    AtPanic = 2,
}

/// `None` for any other profile, and for our older files.
pub fn last_snapshot(space: &Space) -> Option<LastSnapshot> {
    let number = space.environment_number(LAST_SNAPSHOT)?;
    [LastSnapshot::AtEnd, LastSnapshot::AtPanic].into_iter().find(|&kind| kind as u64 == number)
}

/// How long the longest of the file's [incidents](crate::whole_run::incidents) took.
pub fn worst_incident_nanos(space: &Space) -> Option<u64> {
    space.environment_number(WORST_INCIDENT)
}

/// Whether the file says how many events were lost.
pub fn counts_losses(space: &Space) -> bool {
    space.environment_number(LOST_EVENTS).is_some()
}

/// Whether the file says that a counter's samples stand for unequal times, each until the next.
pub fn has_uneven_counters(space: &Space) -> bool {
    space.environment_number(UNEVEN_COUNTERS) == Some(1)
}

impl Space {
    /// Events that happened and are not here. Zero in other producers' files, which do not say.
    pub fn lost_events(&self) -> u64 {
        self.environment_number(LOST_EVENTS).unwrap_or(0)
    }

    /// In a flight recorder's snapshot, the events from before its history. They are not among the lost.
    pub fn overwritten_events(&self) -> u64 {
        self.environment_number(OVERWRITTEN_EVENTS).unwrap_or(0)
    }

    /// Spans that were still open when the capture stopped.
    pub fn clipped_spans(&self) -> u64 {
        self.environment_number(CLIPPED_SPANS).unwrap_or(0)
    }

    /// Whether it was recovered from the ring file of a process that had died. Its stop is then that process's end.
    pub fn is_recovered(&self) -> bool {
        self.environment_number(RECOVERED) == Some(1)
    }

    /// The clock behind the host's spans, if the file says: `tsc`, `cntvct` or `os`.
    pub fn clock(&self) -> Option<&str> {
        self.environment().find_map(|stat| match stat {
            (CLOCK, Value::Text(std::borrow::Cow::Borrowed(clock))) => Some(clock),
            _ => None,
        })
    }

    /// When the capture started by the host's wall clock, if the file says.
    pub fn started(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_nanos(self.environment_number(START)?))
    }

    pub(crate) fn add_lost_events(&mut self, count: u64) {
        let total = Stored::Uint64Value(self.lost_events().saturating_add(count));
        self.change_environment(|tables| {
            let known = tables.stat_metadata.iter().find(|(_, known)| known.name == LOST_EVENTS).map(|(&id, _)| id);
            match tables.stats.iter_mut().find(|stat| Some(stat.metadata_id) == known) {
                Some(stat) => stat.value = Some(total),
                None => add(tables, LOST_EVENTS.into(), total),
            }
        });
    }

    fn change_environment(&mut self, change: impl FnOnce(&mut XPlane)) {
        let index = self.planes.iter().position(|plane| plane.name() == PLANE).unwrap_or_else(|| {
            self.planes.push(Plane::with_tables(&XPlane { name: PLANE.into(), ..XPlane::default() }, Vec::new()));
            self.planes.len() - 1
        });
        let plane = &mut self.planes[index];
        let mut tables = plane.decode_tables();
        change(&mut tables);
        *plane = Plane::with_tables(&tables, std::mem::take(&mut plane.lines));
    }

    fn environment_number(&self, name: &str) -> Option<u64> {
        if let (_, Value::Uint(number)) = self.environment().find(|&(key, _)| key == name)? {
            Some(number)
        } else {
            None
        }
    }

    fn environment(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.planes.iter().find(|plane| plane.name() == PLANE).into_iter().flat_map(Plane::stats)
    }
}
