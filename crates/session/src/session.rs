use std::time::Instant;
use std::{io, mem, process};

use tracewright_controller::{
    LockError, ProfileOptions, Profiler, ProfilerCollection, ProfilerController, ProfilerLock, create_profilers,
};
use tracewright_xplane::SpaceBuilder;

use crate::Profile;
use crate::device::DeviceProfiler;
use crate::host::HostProfiler;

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

/// Why a [`Session`] or a [`FlightRecorder`](crate::FlightRecorder) could not start or stop. A profiler that fails is not one
/// of these: it is in [`Profile::errors`], and the others keep their data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// Another session is running, and goes on undisturbed, or profiling is disabled.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// It was started before a `fork`, and its data is the parent's.
    #[error("this capture belongs to the parent process; start a new one in the child")]
    Forked,
    /// The system would not start the thread that saves.
    #[error("cannot start a thread to save profiles: {0}")]
    NoThread(io::ErrorKind),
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
        Ok(Profile::finish(data, stopped, self.options.level, self.options.mask))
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
        let mut profilers = ProfilerCollection::from_iter(all);
        // A failure is reported in the profile.
        let _ = profilers.start();
        Session {
            profilers,
            _lock: lock,
            options,
            started,
            stopped: None,
            warnings: Vec::new(),
            process: process::id(),
        }
    }
}
