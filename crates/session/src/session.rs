//! A running capture: the recorder and the program's plug-ins, which are started and stopped together.

use std::time::Instant;
use std::{mem, process};

use tracewright_controller::{
    ProfileOptions, Profiler, ProfilerCollection, ProfilerController, ProfilerLock, create_profilers,
};
use tracewright_process::internal::with_host_signals;
use tracewright_xplane::SpaceBuilder;

use crate::recorded::Recorder;
use crate::{Profile, SessionError};

/// A capture in progress. A process runs one at a time.
#[derive(Debug)]
#[must_use = "dropping a session discards its data; call `stop` to get the profile"]
pub struct Session {
    own: ProfilerCollection,
    /// These are the host's code, so they run with the host's signal mask on whichever thread.
    plug_ins: ProfilerCollection,
    _lock: ProfilerLock,
    options: ProfileOptions,
    started: Instant,
    stopped: Option<Instant>,
    warnings: Vec<String>,
    process: u32,
}

impl Session {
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
        let stopped = self.halt();
        let mut data = SpaceBuilder::new(self.started);
        self.warnings.drain(..).for_each(|warning| data.add_warning(warning));
        let _ = self.own.collect_data(&mut data);
        let _ = with_host_signals(|| self.plug_ins.collect_data(&mut data));
        Ok(Profile::finish(data, stopped, &self.options))
    }

    /// Starts the recorder, then the profilers from registered factories, then those that were `added`.
    pub(crate) fn of(
        options: ProfileOptions,
        recorder: Recorder,
        added: Vec<ProfilerController>,
        lock: ProfilerLock,
    ) -> Self {
        let started = Instant::now();
        let mut own: ProfilerCollection = [ProfilerController::new(recorder)].into_iter().collect();
        let mut plug_ins: ProfilerCollection =
            with_host_signals(|| create_profilers(&options)).into_iter().chain(added).collect();
        // A failure is reported in the profile.
        let _ = own.start();
        let _ = with_host_signals(|| plug_ins.start());
        Self {
            own,
            plug_ins,
            _lock: lock,
            options,
            started,
            stopped: None,
            warnings: Vec::new(),
            process: process::id(),
        }
    }

    /// The quick part of stopping, which leaves the collection to another thread.
    pub(crate) fn halt(&mut self) -> Instant {
        *self.stopped.get_or_insert_with(|| {
            // The collection writes each failure into the profile.
            let _ = self.own.stop();
            let _ = with_host_signals(|| self.plug_ins.stop());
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
        let profilers = (mem::take(&mut self.own), mem::take(&mut self.plug_ins));
        if self.is_inherited() {
            // Stopping them could wait for threads that a child does not have.
            mem::forget(profilers);
        } else {
            with_host_signals(|| drop(profilers));
        }
    }
}
