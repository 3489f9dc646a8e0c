//! The options of a session, up to the moment that it starts.

use tracewright_controller::{ProfileOptions, Profiler, ProfilerController, ProfilerLock};
use tracewright_record::internal::level_and_mask_options;
use tracewright_vitals::internal::memory_limit;

use crate::flight::DEFAULT_RING_BYTES;
use crate::program::Description;
use crate::recorded::Recorder;
use crate::samplers::SamplerOptions;
use crate::{FlightRecorder, FlightRecorderBuilder, Session, SessionError};

/// A default budget takes at most one part in so many of a container's memory, since going beyond that kills the host.
const PARTS_OF_A_CONTAINER: usize = 16;

/// The options that a recording has unless it is told otherwise.
pub(crate) fn default_options() -> ProfileOptions {
    let mut options = ProfileOptions::default();
    options.memory_budget = options.memory_budget.min(memory_limit() / PARTS_OF_A_CONTAINER);
    options
}

/// The options of a [`Session`].
#[derive(Debug)]
#[must_use = "call `start` to begin the session"]
pub struct SessionBuilder {
    options: ProfileOptions,
    samplers: SamplerOptions,
    adopts_open_spans: bool,
    family: Description,
    profilers: Vec<ProfilerController>,
}

impl Default for SessionBuilder {
    fn default() -> Self {
        Self {
            options: default_options(),
            samplers: SamplerOptions::default(),
            adopts_open_spans: false,
            family: Description::default(),
            profilers: Vec::new(),
        }
    }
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
}

impl SessionBuilder {
    level_and_mask_options!(options);

    /// The detail of device work. The default is 1; 0 records none.
    pub fn device_level(mut self, level: u8) -> Self {
        self.options.device_level = level;
        self
    }

    /// Bounds recording memory. Events beyond it are counted as lost. The
    /// default, 256 MiB, holds 16 million plain spans. In a container it is at most a sixteenth of the limit on memory.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = bytes;
        self
    }

    /// Whether a background thread samples what the kernel says of the process and its threads, which tells why a
    /// request was slow. The default is `true`, and only Linux has anything to sample.
    pub fn vitals(mut self, are_wanted: bool) -> Self {
        self.samplers.omits_vitals = !are_wanted;
        self
    }

    /// Samples each thread's stack so many times for each second of its CPU time, which names the functions inside
    /// spans. 199 is a good rate, 1,000 is the most, and 0 samples none. The default is `TRACEWRIGHT_SAMPLE_HZ`, or
    /// else 0.
    ///
    /// It needs the feature `stacks`. Where stacks cannot be sampled, as outside Linux, the profile warns.
    #[cfg(feature = "stacks")]
    pub fn sample_hz(mut self, hz: u32) -> Self {
        self.samplers.hz = Some(hz);
        self
    }

    /// Whether to trace the kernels, copies and memsets of NVIDIA GPUs. The default is `TRACEWRIGHT_CUDA`, or else `false`.
    ///
    /// It needs the feature `cuda`. The work takes up to as much again as the memory budget, at 32 bytes a kernel. Where
    /// it cannot be traced, as without a driver or beside another profiler, the profile warns.
    #[cfg(feature = "cuda")]
    pub fn cuda(mut self, is_wanted: bool) -> Self {
        self.samplers.cuda = Some(is_wanted);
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
        let recorder = Recorder::new(&self.options, self.samplers, self.adopts_open_spans, self.family);
        Session::of(self.options, recorder, self.profilers, lock)
    }
}

/// Has the session also show the spans that are open in a flight recorder when it starts.
pub fn with_open_spans(session: SessionBuilder) -> SessionBuilder {
    SessionBuilder { adopts_open_spans: true, ..session }
}

/// Has the session's profile say which family it is of.
pub fn session_in_family(session: SessionBuilder, family: Description) -> SessionBuilder {
    SessionBuilder { family, ..session }
}

/// A flight recorder that records no more than this session would, in no more memory.
pub fn flight_recorder_like(session: &SessionBuilder) -> FlightRecorderBuilder {
    let &ProfileOptions { level, mask, device_level, memory_budget, .. } = &session.options;
    let recorder = FlightRecorder::builder().level(level).mask(mask).device_level(device_level);
    let mut recorder = recorder.memory_budget(memory_budget.min(DEFAULT_RING_BYTES));
    recorder.samplers = session.samplers;
    recorder
}
