//! What a trace says beside its events. Only the fields here are ever read, since others may hold secrets.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use tracewright_record::internal::keys::program::{PROCESS, RANK, WORLD_SIZE};
use tracewright_xplane::internal::tally;
use tracewright_xplane::{Space, SpaceBuilder};

use crate::ImportError;
use crate::json::{Json, Kind};

/// Times from this on, which is in 2001, count from 1970. Earlier ones count from a start that is not known.
const WALL_CLOCK_FROM_NS: i64 = 1_000_000_000_000_000_000;

/// A key of the outermost object, and the format that it gives away.
const OTHER_FORMATS: [(&str, &str); 5] = [
    ("profiles", "it looks like a speedscope profile; open it in speedscope"),
    ("threads", "it looks like a Firefox Profiler profile, such as samply's; open it there"),
    ("nodes", "it looks like PyTorch's execution trace or V8's CPU profile; in PyTorch, use `export_chrome_trace`"),
    ("resourceSpans", "it looks like OpenTelemetry's spans; open them in Jaeger, or record with tracing-chrome"),
    ("planes", "it looks like a result of the tracewright command; name the profile itself"),
];

#[derive(Default)]
pub(crate) struct Header {
    pub(crate) is_bare_array: bool,
    /// Whether it is an object with the key `traceEvents`.
    pub(crate) has_event_list: bool,
    pub(crate) rank: Option<u32>,
    world_size: Option<u32>,
    /// The id of the one process that its threads are of.
    pub(crate) process: Option<u32>,
    /// What the events' times count from, in nanoseconds since 1970.
    pub(crate) base_ns: i64,
    host_name: Option<String>,
    /// The warnings of the profile that `convert` made this trace from.
    pub(crate) notes: String,
    other_format: Option<&'static str>,
}

impl Header {
    /// Takes one member of the outermost object.
    pub(crate) fn take(&mut self, key: &[u8], value: Json<'_>) {
        match key {
            b"distributedInfo" => {
                [self.rank, self.world_size] =
                    ["rank", "world_size"].map(|key| value.member(key).as_id().text().parse().ok());
            }
            b"baseTimeNanoseconds" => self.base_ns = value.text().parse().unwrap_or(0),
            b"host_name" if value.kind == Kind::String => self.host_name = Some(value.text().into()),
            b"otherData" => {
                let notes = Some(value.member("notes")).filter(|notes| notes.kind != Kind::Nested);
                self.notes = notes.unwrap_or_default().text().into();
            }
            _ => {
                let known = OTHER_FORMATS.iter().find(|(telling, _)| telling.as_bytes() == key);
                self.other_format = self.other_format.or(known.map(|&(_, format)| format));
            }
        }
    }

    /// Whether a time of the trace can be placed on the wall clock.
    pub(crate) fn knows_wall_clock_at(&self, nanos: i64) -> bool {
        self.base_ns.checked_add(nanos).is_some_and(|nanos| nanos >= WALL_CLOCK_FROM_NS)
    }

    pub(crate) fn not_a_trace(&self) -> ImportError {
        let usual = if self.is_bare_array { "no element has a `ph`" } else { "it has no array `traceEvents`" };
        ImportError::NotATrace { explanation: self.other_format.unwrap_or(usual) }
    }

    /// `extent` is the time that the profile covers, on the trace's axis.
    pub(crate) fn finish(self, mut builder: SpaceBuilder, extent: Range<i64>) -> Space {
        let on_wall = |nanos: i64| UNIX_EPOCH + Duration::from_nanos(self.base_ns.saturating_add(nanos) as u64);
        let ran = self.knows_wall_clock_at(extent.start).then(|| on_wall(extent.start)..on_wall(extent.end));
        for note in self.notes.lines() {
            builder.add_warning(note);
        }
        if let Some(name) = self.host_name {
            builder.set_host_name(name);
        }
        let numbers = [(RANK, self.rank), (WORLD_SIZE, self.world_size), (PROCESS, self.process)].into_iter();
        let tally = tally(&mut builder);
        tally.program = numbers.filter_map(|(key, number)| Some((key.into(), number?.to_string()))).collect();
        tally.are_losses_unknown = true;
        builder.finish_imported(ran)
    }
}
