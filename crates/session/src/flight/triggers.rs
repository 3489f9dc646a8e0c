//! The options for the snapshots that a flight recorder saves by itself, and the handle that asks for one.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracewright_ring::internal::RingHandle;

use crate::SaveError;
use crate::save::folder::anchored;

type Callback = dyn FnMut(Result<&Path, &SaveError>) + Send;

/// When a [`FlightRecorder`](crate::FlightRecorder) saves a snapshot by itself, and where.
///
/// Each is a run of its own, named `<time>_snapshot`. Standard error says where it is, or says
/// once why saving fails.
#[must_use = "give this to `FlightRecorderBuilder::triggers`"]
pub struct Triggers {
    pub(super) log_dir: PathBuf,
    pub(super) limits: Vec<(String, Duration)>,
    pub(super) hang_factor: u32,
    pub(super) min_interval: Duration,
    pub(super) max_disk_bytes: u64,
    pub(super) on_save: Option<Box<Callback>>,
}

impl Triggers {
    /// Saves under `log_dir` when [`trigger`](crate::FlightRecorder::trigger) is called.
    pub fn saving_in(log_dir: impl AsRef<Path>) -> Self {
        // A folder that is refused is kept as it is, for the recorder's `start` to report.
        let log_dir = anchored(log_dir.as_ref()).unwrap_or_else(|_| log_dir.as_ref().into());
        Self {
            log_dir,
            limits: Vec::new(),
            hang_factor: 10,
            min_interval: Duration::from_secs(30),
            max_disk_bytes: 1 << 30,
            on_save: None,
        }
    }

    /// Also saves when a span, step or activity of this name ends after more than `limit`.
    /// `tracewright slowest` leads with that one. If it [hangs](Self::hang_factor), it also saves before its end.
    ///
    /// A name such as `request{route=/infer}` or `request{target=tower_http}` takes only the spans that began with those
    /// arguments, or that have that `tracing` target.
    pub fn slow_span(mut self, name: impl Into<String>, limit: Duration) -> Self {
        self.limits.push((name.into(), limit));
        self
    }

    /// A watched span that is still open at this many times its limit, and after at least 100 ms, is hung. That saves
    /// one snapshot, besides any at the span's end. The default is 10; 0 looks for no hangs.
    pub fn hang_factor(mut self, factor: u32) -> Self {
        self.hang_factor = factor;
        self
    }

    /// The least time between two snapshots. The triggers within it share one at its end, but a span that is over twice
    /// as far along its limit as the last gets its own at once. Snapshots of hangs keep this interval only among
    /// themselves. The default is 30 seconds.
    pub fn min_interval(mut self, interval: Duration) -> Self {
        self.min_interval = interval;
        self
    }

    /// Keeps the folder's `<time>_snapshot` and `<time>_recovered` runs within this size, whichever process saved them,
    /// by deleting those that are worth least, as a full disk also does. Crashes and the worst incidents stay longest, and
    /// standard error says what went. A snapshot that finds too little room loses its shortest spans, or is not saved.
    /// The default is 1 GiB.
    pub fn max_disk_bytes(mut self, bytes: u64) -> Self {
        self.max_disk_bytes = bytes;
        self
    }

    /// Tells `callback` of every file and every failure, instead of standard error. It runs on the thread that saves.
    pub fn on_save(mut self, callback: impl FnMut(Result<&Path, &SaveError>) + Send + 'static) -> Self {
        self.on_save = Some(Box::new(callback));
        self
    }
}

impl fmt::Debug for Triggers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Triggers").field("log_dir", &self.log_dir).field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// Lets any thread, such as a watchdog's, ask a flight recorder for a snapshot. It does not keep the recorder running.
///
/// The default handle belongs to no recorder.
#[derive(Clone, Debug, Default)]
pub struct TriggerHandle(pub(super) RingHandle);

impl TriggerHandle {
    /// Has a snapshot of this moment saved in the background, with `reason` among its warnings.
    ///
    /// `false` if the recorder has stopped or has no [`Triggers`], or if its last snapshot was too recent. The call then
    /// shares a later one.
    pub fn trigger(&self, reason: &str) -> bool {
        self.0.raise(reason.into())
    }
}
