use std::time::Instant;
use std::{mem, process};

use tracewright_controller::{ProfileOptions, Profiler, ProfilerCollection, ProfilerLock};
use tracewright_xplane::SpaceBuilder;

use crate::{Profile, SessionBuilder, SessionError};

/// A capture in progress. A process runs one at a time.
#[derive(Debug)]
#[must_use = "dropping a session discards its data; call `stop` to get the profile"]
pub struct Session {
    // Before the lock, so that a dropped session's profilers stop before the next one's start.
    profilers: ProfilerCollection,
    _lock: ProfilerLock,
    options: ProfileOptions,
    started: Instant,
    stopped: Option<Instant>,
    warnings: Vec<String>,
    process: u32,
}

impl Session {
    /// Starts a session with the default options.
    ///
    /// # Errors
    ///
    /// If another session is running, or profiling is disabled.
    pub fn start() -> Result<Self, SessionError> {
        Self::builder().start()
    }

    /// The options of a session.
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    /// Stops every profiler and collects its data. Spans that are still open
    /// are kept, cut off here and marked `open_at_stop`.
    ///
    /// # Errors
    ///
    /// In the child of a `fork`.
    pub fn stop(mut self) -> Result<Profile, SessionError> {
        if self.is_inherited() {
            return Err(SessionError::Forked);
        }
        let (stopped, mut data) = (self.halt(), SpaceBuilder::new(self.started));
        self.warnings.drain(..).for_each(|warning| data.add_warning(warning));
        let _ = self.profilers.collect_data(&mut data);
        Ok(Profile::finish(data, stopped, &self.options))
    }

    /// Starts the profilers.
    pub(crate) fn of(
        mut profilers: ProfilerCollection,
        lock: ProfilerLock,
        options: ProfileOptions,
        started: Instant,
    ) -> Self {
        // A failure is reported in the profile.
        let _ = profilers.start();
        Self { profilers, _lock: lock, options, started, stopped: None, warnings: Vec::new(), process: process::id() }
    }

    /// The quick part of stopping, which leaves the collection to another thread.
    pub(crate) fn halt(&mut self) -> Instant {
        *self.stopped.get_or_insert_with(|| {
            // The collection writes each failure into the profile.
            let _ = self.profilers.stop();
            Instant::now()
        })
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Stopping them could wait for threads that a child does not have.
            mem::forget(mem::take(&mut self.profilers));
        }
    }
}
