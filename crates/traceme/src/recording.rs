//! Turning the recorder on, and reading what it caught.
//!
//! Several recordings may run at once. Spans are written once, at the highest
//! level asked for, and each recording keeps those that it asked for.

use crate::clock::{self, Anchor};
use crate::filter::Filter;
pub use crate::recorder::thread::Thread;
use crate::recorder::{fork, hub};
pub use crate::trace::{Event, Findings, Trace};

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

/// The options of a [`Recording`].
#[derive(Clone, Debug)]
#[must_use = "call `start` to begin recording"]
pub struct RecordingBuilder {
    pub(crate) filter: Filter,
    pub(crate) memory_budget: usize,
}

impl Default for RecordingBuilder {
    fn default() -> Self {
        Self { filter: Filter { level: 2, mask: 0 }, memory_budget: 256 << 20 }
    }
}

impl RecordingBuilder {
    /// Records spans up to this level. The default is 2; 0 records none.
    pub fn level(mut self, level: u8) -> Self {
        self.filter.level = level;
        self
    }

    /// Records a span that has a mask only if it shares a bit with this one. The default, 0, filters nothing.
    pub fn mask(mut self, mask: u64) -> Self {
        self.filter.mask = mask;
        self
    }

    /// Bounds recording memory, run-time names and text included. Events beyond it are counted as lost.
    /// The default is 256 MiB.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = bytes;
        self
    }

    /// Starts recording.
    pub fn start(self) -> Recording {
        fork::watch();
        let (filter, clock, start) = (self.filter, clock::select(), Anchor::now());
        let id = hub::lock().map(|mut hub| hub.start(filter, self.memory_budget));
        Recording { id, filter, clock, start }
    }
}
