//! Recording for ever, and keeping the recent past.

mod folder;
mod saver;
mod triggers;

use std::sync::Arc;
use std::time::Duration;

use tracewright_controller::{LockError, ProfilerLock};
use tracewright_traceme::__private::Ring;
use tracewright_traceme::recording::{RecordingOptions, Trace};
use tracewright_xplane::SpaceBuilder;

use self::saver::Saver;
pub use self::triggers::Triggers;
use crate::{Profile, SessionError, host};

/// Records host spans into a fixed ring until it is dropped.
///
/// The newest spans push out the oldest, and the thread that holds the most gives way first.
/// Sessions, local or remote, can run beside it.
///
/// ```
/// use std::time::Duration;
/// use tracewright_session::{FlightRecorder, Triggers};
/// use tracewright_traceme::trace_me;
///
/// # let logs = tempfile::tempdir()?;
/// let triggers = Triggers::saving_in(logs.path()).slow_span("request", Duration::from_millis(250));
/// let recorder = FlightRecorder::builder().triggers(triggers).start()?;
/// drop(trace_me!("request", id = 7));
///
/// println!("{}", recorder.snapshot()?.summary());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "recording stops when this is dropped; bind it with `let _recorder = ...`"]
pub struct FlightRecorder {
    saver: Option<Saver>,
    source: Arc<Source>,
}

impl FlightRecorder {
    /// Starts one with the default options and no triggers.
    ///
    /// # Errors
    ///
    /// If profiling is disabled.
    pub fn start() -> Result<Self, SessionError> {
        Self::builder().start()
    }

    /// The options of a flight recorder.
    pub fn builder() -> FlightRecorderBuilder {
        FlightRecorderBuilder::default()
    }

    /// What the ring holds now. Recording goes on, and this thread does the encoding.
    ///
    /// # Errors
    ///
    /// In the child of a `fork`.
    pub fn snapshot(&self) -> Result<Profile, SessionError> {
        let trace = self.source.ring.snapshot().ok_or(SessionError::Forked)?;
        Ok(self.source.profile(trace, Vec::new()))
    }

    /// Has a snapshot of this moment saved in the background, with `reason` among its warnings.
    ///
    /// `false` if it will not be: there are no [`Triggers`], or the last snapshot was too recent.
    pub fn trigger(&self, reason: &str) -> bool {
        self.saver.is_some() && self.source.ring.raise(reason.into())
    }
}

/// Stops the recorder. `is_wanted` hears whether its triggers had saved any snapshot.
pub fn last_snapshot(recorder: FlightRecorder, is_wanted: impl FnOnce(bool) -> bool) -> Option<Profile> {
    let trace = recorder.source.ring.snapshot()?;
    let has_saved = recorder.saver.is_some_and(|mut saver| saver.stop());
    is_wanted(has_saved).then(|| recorder.source.profile(trace, Vec::new()))
}

/// The options of a [`FlightRecorder`].
#[derive(Debug)]
#[must_use = "call `start` to begin recording"]
pub struct FlightRecorderBuilder {
    options: RecordingOptions,
    max_age: Duration,
    triggers: Option<Triggers>,
}

impl Default for FlightRecorderBuilder {
    fn default() -> Self {
        let mut options = RecordingOptions::default();
        options.memory_budget = 16 << 20;
        Self { options, max_age: Duration::from_secs(5 * 60), triggers: None }
    }
}

impl FlightRecorderBuilder {
    /// Records spans up to this level. The default is 2.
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

    /// The size of the ring. The default, 16 MiB, holds a million plain spans.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = bytes;
        self
    }

    /// Leaves out of a snapshot what ended longer ago than this. The default is 5 minutes.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = age;
        self
    }

    /// Saves snapshots by itself.
    pub fn triggers(mut self, triggers: Triggers) -> Self {
        self.triggers = Some(triggers);
        self
    }

    /// Starts recording.
    ///
    /// # Errors
    ///
    /// If profiling is disabled, or the thread that saves cannot start.
    pub fn start(self) -> Result<FlightRecorder, SessionError> {
        if ProfilerLock::is_disabled() {
            return Err(LockError::Disabled.into());
        }
        let limits = self.triggers.as_ref().map_or(&[][..], |triggers| &triggers.limits);
        let source = Arc::new(Source { ring: Ring::start(&self.options, self.max_age, limits), options: self.options });
        let saver = self.triggers.map(|triggers| Saver::start(Arc::clone(&source), triggers)).transpose()?;
        Ok(FlightRecorder { saver, source })
    }
}

#[derive(Debug)]
struct Source {
    ring: Ring,
    options: RecordingOptions,
}

impl Source {
    fn profile(&self, trace: Trace, warnings: Vec<String>) -> Profile {
        let (mut data, stopped) = (SpaceBuilder::new(trace.started()), trace.stopped());
        warnings.into_iter().for_each(|warning| data.add_warning(warning));
        let remedy = format!("Make the ring larger than {} bytes.", self.options.memory_budget);
        host::write_trace(&trace, &remedy, &mut data);
        // The ring can use its memory again.
        drop(trace);
        Profile::finish(data, stopped, self.options.level, self.options.mask)
    }
}
