//! Building a profile, encoding each event as it comes.

mod blocks;
pub(crate) mod gpu;
mod keys;
pub(crate) mod lanes;
mod line;
mod line_ids;
mod memory_page;
mod names;
pub(crate) mod op_name;
pub(crate) mod plane;
pub(crate) mod prepared;
pub(crate) mod records;
mod requests;
pub(crate) mod sampled;
mod sites;

use std::ops::Range;
use std::time::{Instant, SystemTime};

use tracewright_process::internal::{TrimHeapOnDrop, wall_time};
use tracewright_record::internal::{Sample, Subject};

pub use self::line::LineBuilder;
pub use self::plane::PlaneBuilder;
use crate::Space;
use crate::environment::{self, CaptureFacts};
use crate::proto::XSpace;

/// The plane of the host's threads.
pub const HOST_PLANE: &str = "/host:CPU";
/// The name of a GPU's plane is this and the GPU's number.
const GPU_PLANES: &str = "/device:GPU:";
/// The plane of each thread's vitals. They would crowd a viewer, and XProf shows no plane of this name.
pub const THREAD_VITALS_PLANE: &str = "Thread Vitals";
/// Each line, and the thread behind it, leaves about a kilobyte of small pieces on the heap.
const LINES_WORTH_A_TRIM: usize = 1024;
/// Spans that never end all nest in each other, and the stacks that held them leave holes in the heap.
const CLIPPED_SPANS_WORTH_A_TRIM: u64 = 1 << 20;
/// XProf's trace viewer leaves out the events beyond these.
const MOST_EVENTS_XPROF_SHOWS: u64 = 5_000_000;

/// Collects events into a [`Space`].
///
/// It has one time base: every time is in nanoseconds since its
/// [`origin`](Self::origin), the start of the capture.
#[derive(Debug)]
pub struct SpaceBuilder {
    origin: Instant,
    planes: Vec<PlaneBuilder>,
    notes: XSpace,
    tally: CaptureFacts,
}

impl SpaceBuilder {
    /// An empty profile of a capture that started at `origin`.
    pub fn new(origin: Instant) -> Self {
        Self { origin, planes: Vec::new(), notes: XSpace::default(), tally: CaptureFacts::default() }
    }

    /// The moment that times count from.
    pub fn origin(&self) -> Instant {
        self.origin
    }

    /// A moment in this builder's time base. One before the origin is 0.
    pub fn nanos(&self, moment: Instant) -> u64 {
        moment.duration_since(self.origin).as_nanos() as u64
    }

    /// The plane of this machine's threads.
    pub fn host_plane(&mut self) -> &mut PlaneBuilder {
        self.plane(HOST_PLANE)
    }

    /// The plane of one device, which XProf shows as `/device:CUSTOM:<name>`.
    pub fn device_plane(&mut self, name: &str) -> &mut PlaneBuilder {
        self.plane(&device_plane_name(name))
    }

    pub(crate) fn plane(&mut self, name: &str) -> &mut PlaneBuilder {
        let index = self.plane_index(name);
        &mut self.planes[index]
    }

    fn plane_index(&mut self, name: &str) -> usize {
        self.planes.iter().position(|plane| plane.name() == name).unwrap_or_else(|| {
            self.planes.push(PlaneBuilder::new(name, name == HOST_PLANE));
            self.planes.len() - 1
        })
    }

    /// Tells the profile's reader that something failed.
    pub fn add_error(&mut self, message: impl Into<String>) {
        self.notes.errors.push(message.into());
    }

    /// Tells the profile's reader what to know before trusting it.
    pub fn add_warning(&mut self, message: impl Into<String>) {
        self.notes.warnings.push(message.into());
    }

    /// Counts events that happened and could not be kept.
    pub fn add_lost_events(&mut self, count: u64) {
        self.tally.lost_events = self.tally.lost_events.saturating_add(count);
    }

    /// Counts spans that were cut off by the end of the capture.
    pub fn add_clipped_spans(&mut self, count: u64) {
        self.tally.clipped_spans = self.tally.clipped_spans.saturating_add(count);
    }

    /// Names the machine, unless this builder is merged into another. A session names its own.
    pub fn set_host_name(&mut self, name: impl Into<String>) {
        self.notes.hostnames = vec![name.into()];
    }

    /// Whether nothing has been added to any line, nor counted as lost.
    pub fn is_empty(&self) -> bool {
        self.tally.lost_events == 0 && self.planes.iter().all(PlaneBuilder::is_empty)
    }

    /// Takes over the lines, errors, warnings and counts of a builder with the same origin.
    /// Planes of one name become one plane.
    pub fn merge(&mut self, other: Self) {
        for plane in other.planes {
            let name = plane.name().to_owned();
            self.plane(&name).merge(plane);
        }
        self.notes.errors.extend(other.notes.errors);
        self.notes.warnings.extend(other.notes.warnings);
        self.add_lost_events(other.tally.lost_events);
        self.tally.overwritten_events += other.tally.overwritten_events;
        self.tally.has_uneven_counters |= other.tally.has_uneven_counters;
        self.tally.slept = self.tally.slept.max(other.tally.slept);
        self.add_clipped_spans(other.tally.clipped_spans);
        self.tally.clock = self.tally.clock.take().or(other.tally.clock);
        self.tally.whole_run = self.tally.whole_run.take().or(other.tally.whole_run);
        self.tally.threads.extend(other.tally.threads);
        self.tally.program.extend(other.tally.program);
    }

    /// The profile of a capture that stopped at `stopped`.
    pub fn finish(self, stopped: Instant) -> Space {
        let started = wall_time(self.origin);
        let ran = started.checked_sub(self.tally.slept).unwrap_or(started)..wall_time(stopped);
        self.finish_imported(Some(ran))
    }

    /// The profile of a capture that was made elsewhere, with when it ran if that is known.
    pub fn finish_imported(mut self, ran: Option<Range<SystemTime>>) -> Space {
        self.warn_of_limits();
        // XProf needs a host plane, and it merges device planes whose ids are equal.
        self.host_plane();
        // The names of timelines start with a slash, and the planes of samples follow them.
        self.planes.sort_by_key(|plane| !plane.name().starts_with('/'));
        let finish = |(plane, place): (PlaneBuilder, i64)| {
            // XProf takes a GPU's number from its plane's id.
            let gpu = plane.name().strip_prefix(GPU_PLANES).and_then(|number| number.parse().ok());
            plane.finish(gpu.unwrap_or(place))
        };
        let mut planes: Vec<_> = self.planes.into_iter().zip(0..).map(finish).collect();
        if let Some(whole_run) = &self.tally.whole_run {
            planes.extend(whole_run.planes(planes.len() as i64));
        }
        let has_many_clipped = self.tally.clipped_spans > CLIPPED_SPANS_WORTH_A_TRIM;
        planes.push(environment::plane(planes.len() as i64, ran, self.tally));
        let lines: usize = planes.iter().map(|plane| plane.lines.len()).sum();
        Space {
            planes,
            notes: self.notes,
            _trim_heap: (lines > LINES_WORTH_A_TRIM || has_many_clipped).then(|| TrimHeapOnDrop),
        }
    }

    fn warn_of_limits(&mut self) {
        let total = |count: fn(&PlaneBuilder) -> u64| self.planes.iter().map(count).sum::<u64>();
        let unfit = total(|plane| plane.unfit_samples);
        let unstored = total(|plane| plane.storage.unstored_events);
        let overlapping = total(|plane| plane.storage.overlapping_events);
        let events = total(|plane| plane.storage.events) - unstored;
        self.add_lost_events(unfit + unstored);
        if unfit > 0 {
            self.add_warning(format!("Counter samples left out for being infinite or not a number: {unfit}."));
        }
        if unstored > 0 {
            self.add_warning(format!(
                "Events lost because the system had no memory for the profile: {unstored}. Lower the memory budget."
            ));
        }
        if overlapping > 0 {
            self.add_warning(format!(
                "Events that overlap others on their line, because too many were open at once: {overlapping}. \
                 XProf may not show them. Look for guards that are forgotten."
            ));
        }
        if events > MOST_EVENTS_XPROF_SHOWS {
            self.add_warning(format!(
                "This profile has {events} events, and XProf's trace viewer shows only {MOST_EVENTS_XPROF_SHOWS}. \
                 The tracewright command reads them all; for XProf, lower the level or capture for less time."
            ));
        }
    }
}

fn device_plane_name(device: &str) -> String {
    format!("/device:CUSTOM:{device}")
}

/// Adds a point of a vital, of the process or of a thread.
pub fn add_vital(builder: &mut SpaceBuilder, sample: &Sample<'_>) {
    let plane = if sample.subject == Subject::Thread { THREAD_VITALS_PLANE } else { HOST_PLANE };
    builder.plane(plane).add_vital(sample.track, sample.nanos, sample.units, sample.value);
}

/// Says which of the system's threads a line shows.
#[inline]
pub fn set_thread_id(line: &mut LineBuilder<'_>, id: Option<u64>) {
    line.line.os_id = id.and_then(|id| id.try_into().ok());
}

/// What a builder knows about its capture besides the events.
pub fn tally(builder: &mut SpaceBuilder) -> &mut CaptureFacts {
    &mut builder.tally
}
