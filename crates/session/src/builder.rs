//! The options of a session, up to the moment that it starts.

use tracewright_controller::{ProfileOptions, Profiler, ProfilerController, ProfilerLock};
use tracewright_record::internal::level_and_mask_options;

use crate::{Session, SessionError};

/// The options of a [`Session`].
#[derive(Debug, Default)]
#[must_use = "call `start` to begin the session"]
pub struct SessionBuilder {
    options: ProfileOptions,
    profilers: Vec<ProfilerController>,
}

impl SessionBuilder {
    level_and_mask_options!(options);

    /// The detail of device work. The default is 1; 0 records none.
    pub fn device_level(mut self, level: u8) -> Self {
        self.options.device_level = level;
        self
    }

    /// Bounds recording memory. Events beyond it are counted as lost. The
    /// default, 256 MiB, holds 16 million plain spans.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = bytes;
        self
    }

    /// Adds a profiler of your own to this session.
    pub fn profiler(mut self, profiler: impl Profiler + 'static) -> Self {
        self.profilers.push(ProfilerController::new(profiler));
        self
    }

    /// Starts the built-in profilers, then those from registered factories, then those added here.
    ///
    /// # Errors
    ///
    /// If another session is running, or profiling is disabled.
    pub fn start(self) -> Result<Session, SessionError> {
        Ok(self.start_under(ProfilerLock::acquire()?))
    }

    pub(crate) fn start_under(self, lock: ProfilerLock) -> Session {
        Session::of(self.options, self.profilers, lock)
    }
}
