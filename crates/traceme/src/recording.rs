//! Turning the recorder on, and reading what it caught.
//!
//! Several recordings may run at once. Spans are written once, at the highest
//! level asked for, and each recording keeps those that it asked for.

use crate::clock::{self, Anchor};
use crate::filter::Filter;
pub use crate::recorder::thread::Thread;
use crate::recorder::{fork, hub};
pub use crate::trace::{Event, Findings, Trace};

/// What a [`Recording`] keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordingOptions {
    /// The highest level to record. The default is 2; 0 records nothing.
    pub level: u8,
    /// A span with a mask is recorded only if it shares a bit with this one.
    /// The default, 0, filters nothing.
    pub mask: u64,
    /// Bytes of recording memory, run-time names and text included. Events
    /// beyond it are counted as lost. The default is 256 MiB.
    pub memory_budget: usize,
}

impl Default for RecordingOptions {
    fn default() -> Self {
        Self { level: 2, mask: 0, memory_budget: 256 << 20 }
    }
}

/// Keeps the spans that begin, on any thread, until it is stopped.
#[derive(Debug)]
#[must_use = "dropping a recording stops it and discards its events"]
pub struct Recording {
    /// `None` once stopped.
    id: Option<u64>,
    filter: Filter,
    clock: &'static str,
    start: Anchor,
}

impl Recording {
    /// Starts recording.
    pub fn start(options: RecordingOptions) -> Self {
        fork::watch();
        let filter = Filter { level: options.level, mask: options.mask };
        let (clock, start) = (clock::select(), Anchor::now());
        let id = hub::lock().map(|mut hub| hub.start(filter, options.memory_budget));
        Self { id, filter, clock, start }
    }

    /// Stops recording. It waits for no other thread.
    ///
    /// In the child of a `fork`, the parent's recording is empty.
    pub fn stop(mut self) -> Trace {
        self.take_trace()
    }

    fn take_trace(&mut self) -> Trace {
        let harvest = self.id.take().and_then(|id| hub::lock()?.stop(id));
        // After the harvest, so that everything in it began before this moment.
        Trace::new(harvest.unwrap_or_default(), self.filter, self.clock, self.start, Anchor::now())
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.id.is_some() {
            self.take_trace();
        }
    }
}

/// Counts `bytes` that a device tracer is about to hold against the budgets of
/// the running recordings, until they stop. `false` means that there is no
/// room, and the tracer should count its event as lost.
#[must_use]
pub fn reserve(bytes: usize) -> bool {
    hub::lock().is_some_and(|mut hub| hub.reserve(bytes))
}
