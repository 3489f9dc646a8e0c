//! Turning the recorder on, and reading what it caught.
//!
//! Several recordings may run at once. A span is written once, and each recording keeps and pays for
//! only the spans that it asked for.

use std::ops::Range;
use std::time::Instant;

pub use tracewright_record::Thread;
use tracewright_record::internal::{self as record, Filter, level_and_mask_options};

use crate::Value;
use crate::recorder::plan::Plan;
use crate::store::{Capture, Records};

/// Keeps the spans that begin, on any thread, until it is stopped.
#[derive(Debug)]
#[must_use = "dropping a recording stops it and discards its events"]
pub struct Recording(Capture);

impl Recording {
    /// Starts a recording with the default options.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// The options of a recording.
    pub fn builder() -> RecordingBuilder {
        RecordingBuilder::default()
    }

    /// Stops recording. It waits for no other thread.
    ///
    /// In the child of a `fork`, the parent's recording is empty.
    pub fn stop(self) -> Trace {
        Trace(self.0.stop())
    }
}

/// The options of a [`Recording`].
#[derive(Clone, Debug)]
#[must_use = "call `start` to begin recording"]
pub struct RecordingBuilder {
    filter: Filter,
    memory_budget: usize,
}

impl Default for RecordingBuilder {
    fn default() -> Self {
        Self { filter: Filter::DEFAULT, memory_budget: record::DEFAULT_MEMORY_BUDGET }
    }
}

impl RecordingBuilder {
    level_and_mask_options!(filter);

    /// Bounds recording memory, run-time names and text included. Events beyond it are counted as lost.
    /// The default is 256 MiB.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = bytes;
        self
    }

    /// Starts recording.
    pub fn start(self) -> Recording {
        Recording(Capture::start(Plan { filter: self.filter, takes_devices: false, memory_budget: self.memory_budget }))
    }
}

/// What a [`Recording`] caught. Dropping it frees the memory for the next one.
#[derive(Debug)]
pub struct Trace(Records);

/// What [`Trace::visit`] found along the way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findings {
    /// Events visited.
    pub events: u64,
    /// Spans that were still open at stop.
    pub clipped_spans: u64,
    /// Times at which the clock had gone back. Such events are kept, in order,
    /// but their times are not to be trusted.
    pub backward_stamps: u64,
}

impl Trace {
    /// The moment that event times count from.
    pub fn started(&self) -> Instant {
        self.0.started()
    }

    /// The moment that it ends.
    pub fn stopped(&self) -> Instant {
        self.0.stopped()
    }

    /// The clock behind the times: `tsc`, `cntvct` or `os`.
    pub fn clock(&self) -> &'static str {
        self.0.clock()
    }

    /// Events that could not be kept. Kept plus lost equals emitted.
    pub fn lost_events(&self) -> u64 {
        self.0.lost.events + self.0.lost.stray_events
    }

    /// Arguments and links that were added to a kept span and found no room.
    pub fn lost_arguments(&self) -> u64 {
        self.0.lost.arguments
    }

    /// How much of the memory budget was used.
    pub fn recorded_bytes(&self) -> usize {
        self.0.bytes
    }

    /// Calls `each` for every event. One thread's events, other than
    /// activities, come in order of start, with parents before their children.
    pub fn visit(&self, mut each: impl FnMut(&Event<'_>)) -> Findings {
        let record::Findings { events, clipped_spans, backward_stamps, .. } = self.0.visit(|event| each(&Event(event)));
        Findings { events, clipped_spans, backward_stamps }
    }
}

/// One span, activity or instant of a [`Trace`].
#[derive(Debug)]
pub struct Event<'a>(&'a record::Event<'a>);

impl<'a> Event<'a> {
    /// The name, as it was given.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.0.name
    }

    /// The thread that ran a span, or that ended an activity.
    #[inline]
    pub fn thread(&self) -> &'a Thread {
        self.0.thread
    }

    /// Start and end, in nanoseconds since [`Trace::started`].
    #[inline]
    pub fn nanos(&self) -> Range<u64> {
        self.0.nanos.clone()
    }

    /// Whether this is an [`Activity`](crate::Activity), which need not nest
    /// with its thread's other events.
    #[inline]
    pub fn is_activity(&self) -> bool {
        self.0.is_activity
    }

    /// Whether it was still open at stop, which then stands in for its end.
    #[inline]
    pub fn is_clipped(&self) -> bool {
        self.0.is_clipped
    }

    /// Every argument's key and value, in the order given.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        self.0.arguments()
    }
}
