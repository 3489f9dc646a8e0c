//! A finished capture in memory, and the ways to save it and to look at it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[cfg(feature = "analysis")]
use tracewright_analysis::Summary;
use tracewright_controller::ProfileOptions;
use tracewright_xplane::internal::{NOTHING_RECORDED, tally};
use tracewright_xplane::{Space, SpaceBuilder};

use crate::save::progress::Saving;
use crate::{SaveError, program, save_run};

/// What a [`Session`](crate::Session) captured, or a snapshot of a [`FlightRecorder`](crate::FlightRecorder).
#[derive(Clone, Debug)]
#[must_use = "a profile is only in memory until it is saved"]
pub struct Profile {
    space: Space,
}

impl Profile {
    pub(crate) fn of(space: Space) -> Self {
        Self { space }
    }

    pub(crate) fn finish(mut data: SpaceBuilder, stopped: Instant, options: &ProfileOptions) -> Self {
        if data.is_empty() {
            data.add_warning(why_empty(stopped.duration_since(data.origin()), options));
        }
        for refusal in program::wrong_description() {
            data.add_warning(refusal.to_string());
        }
        tally(&mut data).program.extend(program::description());
        data.set_host_name(host_name());
        Self { space: data.finish(stopped) }
    }

    /// Saves a new run, `<log_dir>/plugins/profile/<run>/<host>.xplane.pb`, and
    /// returns that path. `xprof --logdir <log_dir>` opens it.
    ///
    /// The run is named by the time in UTC, and never replaces another. The file
    /// appears whole or not at all, and only its owner can read it, unless `TRACEWRIGHT_SHARE=1` is set. A `log_dir` that starts with `~` is in the home folder, and a URL is refused.
    ///
    /// # Errors
    ///
    /// If the profile is too large for one file, or cannot be written. It can
    /// be saved again afterwards.
    pub fn save(&self, log_dir: impl AsRef<Path>) -> Result<PathBuf, SaveError> {
        save_run([&self.space], log_dir).map(|mut paths| paths.remove(0))
    }

    /// Removes the shortest events until the file would be at most `max_bytes`,
    /// such as the limit in [`SaveError::TooLarge`]. Returns how many went; they
    /// are counted as lost.
    pub fn drop_shortest_events(&mut self, max_bytes: u64) -> u64 {
        self.space.drop_shortest_events(max_bytes)
    }

    /// Removes the shortest events, and returns whether the file then fits in so many bytes.
    pub(crate) fn cut_to(&mut self, bytes: u64) -> bool {
        let _saving = Saving::begin();
        self.drop_shortest_events(bytes);
        self.space.encoded_len() <= bytes
    }

    /// Where the time went: each path's calls, the steps' times and each thread's CPU time. It needs the feature
    /// `analysis`, which is on by default.
    #[cfg(feature = "analysis")]
    pub fn summary(&self) -> Summary {
        Summary::of(&self.space)
    }

    /// Events that happened and are not here. Kept plus lost equals emitted.
    pub fn lost_events(&self) -> u64 {
        self.space.lost_events()
    }

    /// In a snapshot, the events from before its history. They are not among the lost.
    pub fn overwritten_events(&self) -> u64 {
        self.space.overwritten_events()
    }

    /// Spans that were still open at stop.
    pub fn clipped_spans(&self) -> u64 {
        self.space.clipped_spans()
    }

    /// The clock behind the host's spans: `tsc`, `cntvct` or `os`. `None` at level 0.
    pub fn clock(&self) -> Option<&str> {
        self.space.clock()
    }

    /// One message for each profiler that failed.
    pub fn errors(&self) -> &[String] {
        self.space.errors()
    }

    /// What to know before trusting the profile: losses, clipped spans, why it may be empty.
    pub fn warnings(&self) -> &[String] {
        self.space.warnings()
    }

    /// The events themselves.
    pub fn space(&self) -> &Space {
        &self.space
    }
}

/// The events themselves, to be changed.
pub fn into_space(profile: Profile) -> Space {
    profile.space
}

#[cfg(unix)]
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

#[cfg(not(unix))]
pub(crate) fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into()
}

fn why_empty(lasted: Duration, &ProfileOptions { level, mask, .. }: &ProfileOptions) -> String {
    let mask = if mask == 0 { String::new() } else { format!(" and mask {mask:#x}") };
    format!(
        "{NOTHING_RECORDED} in {lasted:.1?}. A span is kept only if it begins while the capture runs and passes its \
         level ({level}){mask}, and `let _ =` ends a capture at once. Spans of the `tracing` crate also need the bridge, \
         installed before they are created."
    )
}
