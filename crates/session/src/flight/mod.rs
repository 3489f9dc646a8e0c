//! Recording for ever, and keeping the recent past.

mod folder;
mod saver;
mod source;
mod triggers;

use std::sync::Arc;
use std::time::Duration;

use tracewright_controller::{ProfileOptions, ProfilerLock};
use tracewright_counter_tracks::CounterTracks;
use tracewright_record::internal::level_and_mask_options;

use self::saver::Saver;
use self::source::Source;
pub use self::triggers::Triggers;
use crate::save::folder::anchored;
use crate::{Profile, SessionError};

/// Records host spans and device work into a fixed ring, and samples counters and vitals, until it is dropped.
///
/// The newest spans push out the oldest, but each thread keeps a share.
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
    /// If profiling is disabled, or a thread cannot start.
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
        let records = self.source.ring.snapshot().ok_or(SessionError::Forked)?;
        Ok(self.source.snapshot(records, Vec::new()).profile)
    }

    /// Has a snapshot of this moment saved in the background, with `reason` among its warnings.
    ///
    /// `false` if it will not be: there are no [`Triggers`], or the last snapshot was too recent.
    /// To end the process afterwards, drop the recorder first, which waits for the file.
    pub fn trigger(&self, reason: &str) -> bool {
        self.saver.is_some() && self.source.ring.raise(reason.into())
    }
}

/// Stops the recorder, and saves one more snapshot as its triggers would, however recent the last.
pub fn save_last_snapshot(recorder: FlightRecorder) {
    if let (Some(records), Some(saver)) = (recorder.source.ring.snapshot(), recorder.saver) {
        saver.finish(records);
    }
}

/// The options of a [`FlightRecorder`].
#[derive(Debug)]
#[must_use = "call `start` to begin recording"]
pub struct FlightRecorderBuilder {
    options: ProfileOptions,
    max_age: Duration,
    counter_tracks: Option<CounterTracks>,
    wants_vitals: bool,
    triggers: Option<Triggers>,
}

impl Default for FlightRecorderBuilder {
    fn default() -> Self {
        let mut options = ProfileOptions::default();
        options.memory_budget = 16 << 20;
        Self {
            options,
            max_age: Duration::from_secs(5 * 60),
            counter_tracks: Some(CounterTracks::new()),
            wants_vitals: true,
            triggers: None,
        }
    }
}

impl FlightRecorderBuilder {
    level_and_mask_options!(options);

    /// The detail of device work. The default is 1; 0 records none.
    pub fn device_level(mut self, level: u8) -> Self {
        self.options.device_level = level;
        self
    }

    /// How to sample counters and statistics, or `None` to leave them out. The default is [`CounterTracks::new`].
    ///
    /// The samples take up to an eighth of the ring's size, beside it. When that is full, the older ones are thinned.
    pub fn counter_tracks(mut self, tracks: impl Into<Option<CounterTracks>>) -> Self {
        self.counter_tracks = tracks.into();
        self
    }

    /// Whether to sample [vitals](crate::SessionBuilder::vitals). The default is `true`.
    ///
    /// The samples take up to a sixteenth of the ring's size, beside it. When that is full, the older ones are thinned.
    pub fn vitals(mut self, are_wanted: bool) -> Self {
        self.wants_vitals = are_wanted;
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
    /// If profiling is disabled, the triggers' folder is a URL, or a thread cannot start.
    pub fn start(mut self) -> Result<FlightRecorder, SessionError> {
        if ProfilerLock::is_disabled() {
            return Err(SessionError::Disabled);
        }
        if let Some(triggers) = &mut self.triggers {
            triggers.log_dir = anchored(&triggers.log_dir).map_err(SessionError::Folder)?;
        }
        let limits = self.triggers.as_ref().map(|triggers| triggers.limits.clone()).unwrap_or_default();
        let source = Arc::new(Source::start(&self, limits)?);
        let saver = self.triggers.map(|triggers| Saver::start(Arc::clone(&source), triggers)).transpose()?;
        Ok(FlightRecorder { saver, source })
    }
}
