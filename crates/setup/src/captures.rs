//! Starting what was asked for, and saving it at the end.

use std::path::{Path, PathBuf};
use std::{fs, io, path};

use tracewright_counter_tracks::CounterTracks;
use tracewright_session::__private::{save_and_tell, save_last_snapshot, tell};
use tracewright_session::{FlightRecorder, Session, SessionBuilder, StepWindow, Triggers};

use crate::InitError;
use crate::variables::Asked;

#[derive(Default)]
pub(crate) struct Captures {
    log_dir: PathBuf,
    whole_run: Option<Session>,
    window: Option<StepWindow>,
    flight_recorder: Option<FlightRecorder>,
    listener: Option<Box<dyn Send>>,
}

impl Captures {
    pub(crate) fn start(asked: &Asked) -> Result<Self, InitError> {
        let mut captures = Self { listener: asked.address.as_deref().map(listen).transpose()?, ..Self::default() };
        let Some(log_dir) = asked.log_dir.as_deref().and_then(writable) else { return Ok(captures) };
        if asked.is_whole_run() {
            captures.whole_run = Some(with_tracks(Session::builder()).start().map_err(InitError::Session)?);
        }
        if let Some((skip, count)) = asked.steps {
            let window = with_tracks(Session::builder()).capture_steps(skip, count, &log_dir);
            captures.window = Some(window.map_err(InitError::Session)?);
        }
        if !asked.slow_spans.is_empty() {
            let watch = |triggers: Triggers, (name, limit): &(String, _)| triggers.slow_span(name, *limit);
            let triggers = asked.slow_spans.iter().fold(Triggers::saving_in(&log_dir), watch);
            captures.flight_recorder =
                Some(FlightRecorder::builder().triggers(triggers).start().map_err(InitError::Session)?);
        }
        Ok(Self { log_dir, ..captures })
    }

    /// Each outcome is told on standard error.
    pub(crate) fn save(self) {
        if let Some(profile) = self.whole_run.and_then(|session| session.stop().ok()) {
            let _ = save_and_tell(profile, &self.log_dir);
        }
        self.flight_recorder.into_iter().for_each(save_last_snapshot);
        drop(self.window);
        drop(self.listener);
    }
}

fn with_tracks(session: SessionBuilder) -> SessionBuilder {
    session.profiler(CounterTracks::new())
}

/// Finds out now, rather than after the run, that a profile has nowhere to go.
/// The result is absolute, since the program may change its working directory.
fn writable(folder: &Path) -> Option<PathBuf> {
    let check = || -> io::Result<_> {
        let folder = path::absolute(folder)?;
        fs::create_dir_all(&folder)?;
        tempfile::tempfile_in(&folder).map(|_| folder)
    };
    let complain = |cause: &io::Error| {
        let folder = folder.display();
        tell(format_args!(
            "TRACEWRIGHT_DIR is {folder}, where no profile can be saved: {cause}; name a writable folder. \
             The program runs on without saving one."
        ));
    };
    check().inspect_err(complain).ok()
}

#[cfg(feature = "remote")]
fn listen(address: &str) -> Result<Box<dyn Send>, InitError> {
    let service = tracewright_remote::CaptureService::new().session(with_tracks);
    let listener = service.listen_on(address).map_err(|cause| InitError::Listen { address: address.into(), cause })?;
    let address = listener.address();
    let caution = if address.ip().is_loopback() { "" } else { ", from anyone who can reach it" };
    tell(format_args!("waiting for captures on {address}{caution}"));
    Ok(Box::new(listener))
}

#[cfg(not(feature = "remote"))]
fn listen(_: &str) -> Result<Box<dyn Send>, InitError> {
    Err(InitError::ListenUnavailable)
}
