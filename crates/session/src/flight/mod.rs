//! Recording for ever, and keeping the recent past.

mod cleaners;
mod dead_rings;
mod folder;
mod guest;
mod hangs;
mod lookout;
mod predecessors;
mod pulse;
mod ring_file;
mod running;
mod saver;
mod sentry;
mod source;
mod triggers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tracewright_controller::{ProfileOptions, ProfilerLock};
use tracewright_counter_tracks::CounterTracks;
use tracewright_process::internal::Background;
use tracewright_record::internal::keys::family::WORKS_FOR;
use tracewright_record::internal::level_and_mask_options;
use tracewright_ring_file::internal::Room;
use tracewright_sampler::internal::Samplers;

pub(crate) use self::guest::NO_WINDOW;
pub use self::guest::{WholeRunInFile, has_ring_file, keeping_whole_run, recorder_in_family, with_file_in_log_dir};
use self::predecessors::Predecessors;
use self::pulse::PulseWriter;
use self::ring_file::RingFile;
pub use self::running::{is_ring_running, snapshot_of_running_ring};
use self::saver::Saver;
use self::source::Source;
pub use self::triggers::{TriggerHandle, Triggers};
use crate::builder::default_options;
use crate::device::cuda::CudaPlan;
use crate::program::Description;
use crate::samplers::{SamplerOptions, SamplerPlan};
use crate::save::folder::anchored;
use crate::{Profile, SessionError};

pub(crate) const DEFAULT_RING_BYTES: usize = 16 << 20;
/// The vitals are read about this often, so one waking serves both.
const COUNTER_PERIOD: Duration = Duration::from_millis(20);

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
    // In this order, so that the file has the ring for as long as anything is being saved.
    saver: Option<Saver>,
    recovery: Option<Background<()>>,
    /// What finds the rings that have died since the start.
    successor: Option<Predecessors>,
    file: Option<RingFile>,
    /// The pulse and the saver's sentry, which add nothing to a snapshot.
    _watchers: Samplers,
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
        self.source.snapshot_now().ok_or(SessionError::Forked)
    }

    /// Has a snapshot of this moment saved in the background, with `reason` among its warnings.
    ///
    /// `false` if there are no [`Triggers`], or the last snapshot was too recent. The call then shares a later one.
    /// To end the process afterwards, drop the recorder first, which waits for the file.
    pub fn trigger(&self, reason: &str) -> bool {
        self.trigger_handle().trigger(reason)
    }

    /// A handle with which other threads can [`trigger`](Self::trigger).
    pub fn trigger_handle(&self) -> TriggerHandle {
        TriggerHandle(self.source.ring.handle())
    }
}

/// How a program is ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// `main` is returning.
    Return,
    /// By a panic, an `exit` or a signal.
    Abrupt,
}

/// Stops the recorder, and saves one more snapshot as its triggers would, however recent the last. Its ring file goes
/// once that snapshot is saved. Without triggers, the file goes only if `main` is returning.
pub fn end_flight(mut recorder: FlightRecorder, ending: Ending) {
    let save = |saver: Saver| recorder.source.ring.snapshot().is_some_and(|records| saver.finish(records));
    let is_file_spare = recorder.saver.take().map_or(ending == Ending::Return, save);
    if let Some(file) = &mut recorder.file {
        if is_file_spare { file.remove() } else { file.keep() }
    }
    drop(recorder.recovery.take());
    if let Some(successor) = recorder.successor.take() {
        let employers = recorder.source.family.iter().find(|(key, _)| key == WORKS_FOR);
        successor.recover_relatives(employers.map_or("", |(_, names)| names));
    }
}

/// The options of a [`FlightRecorder`].
#[derive(Debug)]
#[must_use = "call `start` to begin recording"]
pub struct FlightRecorderBuilder {
    options: ProfileOptions,
    max_age: Duration,
    counter_tracks: Option<CounterTracks>,
    pub(crate) samplers: SamplerOptions,
    triggers: Option<Triggers>,
    ring_folder: Option<PathBuf>,
    room: Room,
    family: Description,
}

impl Default for FlightRecorderBuilder {
    fn default() -> Self {
        let mut options = default_options();
        options.memory_budget = options.memory_budget.min(DEFAULT_RING_BYTES);
        Self {
            options,
            max_age: Duration::from_secs(5 * 60),
            counter_tracks: Some(CounterTracks::new().period(COUNTER_PERIOD)),
            samplers: SamplerOptions::default(),
            triggers: None,
            ring_folder: None,
            room: Room::Reserved,
            family: Description::new(),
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

    /// How to sample counters and statistics, or `None` to leave them out. The default is [`CounterTracks::new`],
    /// with a period of 20 ms.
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
        self.samplers.omits_vitals = !are_wanted;
        self
    }

    /// How often to [sample stacks](crate::SessionBuilder::sample_hz). It needs the feature `stacks`.
    ///
    /// The samples take a quarter of the ring's size beside it, and at least 1 MiB. When that is full, the oldest go.
    #[cfg(feature = "stacks")]
    pub fn sample_hz(mut self, hz: u32) -> Self {
        self.samplers.hz = Some(hz);
        self
    }

    /// Whether to [trace NVIDIA GPUs](crate::SessionBuilder::cuda). It needs the feature `cuda`.
    ///
    /// Their work takes as much again as the ring, and at least 4 MiB. When that is full, the history starts later.
    #[cfg(feature = "cuda")]
    pub fn cuda(mut self, is_wanted: bool) -> Self {
        self.samplers.cuda = Some(is_wanted);
        self
    }

    /// The size of the ring. The default, 16 MiB, holds a million plain spans.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = bytes;
        self
    }

    /// Leaves out of a snapshot's events what ended longer ago than this. The default is 5 minutes.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = age;
        self
    }

    /// Saves snapshots by itself.
    pub fn triggers(mut self, triggers: Triggers) -> Self {
        self.triggers = Some(triggers);
        self
    }

    /// Keeps the ring in a file in `folder`, so that `tracewright recover` can read it however the process ends. The
    /// folder should be on a tmpfs, such as `/dev/shm/myapp`. With [`Triggers`], the rings that dead processes have left
    /// there are saved beside the snapshots. Without, a few stay, among them the first and the newest.
    ///
    /// Dropping the recorder removes the file, except during a panic. Where there can be no file, as outside Linux or
    /// without room, standard error says so and the ring is an ordinary one.
    pub fn ring_file_in(mut self, folder: impl AsRef<Path>) -> Self {
        self.ring_folder = Some(folder.as_ref().into());
        self
    }

    /// Starts recording.
    ///
    /// # Errors
    ///
    /// If profiling is disabled, or a folder is a URL.
    pub fn start(mut self) -> Result<FlightRecorder, SessionError> {
        if ProfilerLock::is_disabled() {
            return Err(SessionError::Disabled);
        }
        if let Some(triggers) = &mut self.triggers {
            triggers.log_dir = anchored(&triggers.log_dir).map_err(SessionError::Folder)?;
        }
        let ring_folder = self.ring_folder.as_deref().map(anchored).transpose().map_err(SessionError::Folder)?;
        let find = |(folder, triggers)| Predecessors::find(folder, triggers);
        let mut predecessors = ring_folder.as_deref().zip(self.triggers.as_ref()).map(find);
        let samplers = SamplerPlan::of_ring(self.samplers, self.options.level, self.options.memory_budget);
        let cuda = CudaPlan::new(self.samplers.cuda, &self.options);
        let parts = [source::bytes_in_file(self.options.memory_budget), samplers.bytes_in_file(), cuda.bytes_in_file()];
        let file_bytes = parts.into_iter().fold(0, usize::saturating_add);
        let file = ring_folder.and_then(|folder| RingFile::create(&folder, file_bytes, &self, predecessors.as_mut()));

        let source =
            Arc::new(Source::start(&self, &samplers, &cuda, file.as_ref().map(|file| Arc::clone(&file.arena))));
        let mut watchers = Samplers::default();
        if file.is_some() {
            watchers.start("pulse", || Ok(PulseWriter::new(source.ring.handle(), source.device_clocks.is_some())));
        }
        let saver = self.triggers.map(|triggers| Saver::start(&source, triggers, &mut watchers));
        running::add(&source);
        let successor = predecessors.as_ref().map(Predecessors::successor);
        let recovery = predecessors.and_then(Predecessors::recover_in_background);
        Ok(FlightRecorder { saver, recovery, successor, file, _watchers: watchers, source })
    }
}
