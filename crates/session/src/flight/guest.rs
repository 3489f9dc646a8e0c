//! Recording in a process that may end without running any of our code: a library's host, or a forked worker.
//!
//! Only a mapped file outlives `_exit`. So such a process records into a ring file in the log folder, even where it is to
//! keep its whole run. The file grows as it fills, and goes once its profile has been saved.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tracewright_counter_tracks::CounterTracks;
use tracewright_record::internal::keys::family::{RECORDING, WINDOW};
use tracewright_ring_file::internal::{PROCESSES_FOLDER, Room};

use super::source::Purpose;
use super::{FlightRecorder, FlightRecorderBuilder};
use crate::builder::default_options;
use crate::cpu_times::CpuTimes;
use crate::program::Description;
use crate::{Profile, SaveError, SessionError};

/// For the whole run of a process that was to capture a window of steps.
pub(crate) const NO_WINDOW: &str = "This has all that was recorded, and not only the steps that were asked for, since \
                                    no window of steps had closed in this library or process.";

/// Has the recorder's profiles and its file say which family they are of.
pub fn recorder_in_family(recorder: FlightRecorderBuilder, family: Description) -> FlightRecorderBuilder {
    FlightRecorderBuilder { family, ..recorder }
}

/// Keeps the ring in a file that the commands find when they read `log_dir`.
pub fn with_file_in_log_dir(recorder: FlightRecorderBuilder, log_dir: &Path) -> FlightRecorderBuilder {
    FlightRecorderBuilder { room: Room::Growing, ..recorder.ring_file_in(log_dir.join(PROCESSES_FOLDER)) }
}

/// A flight recorder that keeps as much as a session does by default.
pub fn keeping_whole_run() -> FlightRecorderBuilder {
    let recorder = FlightRecorder::builder().memory_budget(default_options().memory_budget);
    recorder.max_age(Duration::MAX).counter_tracks(CounterTracks::new())
}

/// Whether what it records outlives the process.
pub fn has_ring_file(recorder: &FlightRecorder) -> bool {
    recorder.file.is_some()
}

/// A recorder that [keeps the whole run](keeping_whole_run), and stands in for a session.
#[allow(missing_debug_implementations)]
pub struct WholeRunInFile {
    /// What records.
    pub recorder: FlightRecorder,
    cpu_at_start: Option<CpuTimes>,
}

impl WholeRunInFile {
    /// Starts recording.
    ///
    /// # Errors
    ///
    /// If profiling is disabled.
    pub fn start(recorder: FlightRecorderBuilder) -> Result<Self, SessionError> {
        Ok(Self { recorder: recorder.start()?, cpu_at_start: CpuTimes::at_start() })
    }

    /// Its file stays unless `save` succeeds.
    pub fn end(mut self, save: impl FnOnce(Profile) -> Result<PathBuf, SaveError>) {
        let Some(mut records) = self.recorder.source.ring.snapshot() else { return };
        if let Some((start, stop)) = self.cpu_at_start.as_ref().zip(CpuTimes::at_stop()) {
            records.add_notes(stop.since(start, &records));
        }
        let is_for_window = self.recorder.source.family.iter().any(|(key, value)| key == RECORDING && value == WINDOW);
        let warnings = Vec::from_iter(is_for_window.then(|| NO_WINDOW.into()));
        let saved = save(self.recorder.source.snapshot(records, warnings, Purpose::WholeRun).profile);
        if let Some(file) = &mut self.recorder.file {
            if saved.is_ok() { file.remove() } else { file.keep() }
        }
    }
}
