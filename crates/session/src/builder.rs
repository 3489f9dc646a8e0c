use std::time::Instant;

use tracewright_controller::{ProfileOptions, Profiler, ProfilerController, ProfilerLock, create_profilers};

use crate::device::DeviceProfiler;
use crate::host::HostProfiler;
use crate::{Session, SessionError};

/// The options of a [`Session`].
#[derive(Debug, Default)]
#[must_use = "call `start` to begin the session"]
pub struct SessionBuilder {
    options: ProfileOptions,
    profilers: Vec<ProfilerController>,
}

impl SessionBuilder {
    /// Records host spans up to this level. The default is 2; 0 records none.
    pub fn level(mut self, level: u8) -> Self {
        self.options.level = level;
        self
    }

    /// Records a span that has a mask only if it shares a bit with this one.
    /// The default, 0, filters nothing.
    pub fn mask(mut self, mask: u64) -> Self {
        self.options.mask = mask;
        self
    }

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
        let (options, started) = (self.options, Instant::now());
        let host = HostProfiler::new(&options).map(ProfilerController::new);
        let devices = DeviceProfiler::new(&options).map(ProfilerController::new);
        let all = host.into_iter().chain(devices).chain(create_profilers(&options)).chain(self.profilers);
        Session::of(all.collect(), lock, options, started)
    }
}
