//! Starting what was asked for, and saving it at the end.

use std::io;
use std::path::{Path, PathBuf};

use tracewright_counter_tracks::CounterTracks;
use tracewright_session::__private::{anchored, check_writable, save_and_tell, save_last_snapshot, tell};
use tracewright_session::{FlightRecorder, Session, SessionBuilder, StepWindow, Triggers};

use crate::InitError;
use crate::variables::Asked;

#[derive(Default)]
pub(crate) struct Captures {
    /// With the folder to save it in.
    whole_run: Option<(Session, PathBuf)>,
    window: Option<StepWindow>,
    flight_recorder: Option<FlightRecorder>,
    listener: Option<Box<dyn Send>>,
}

impl Captures {
    pub(crate) fn start(asked: &Asked) -> Result<Self, InitError> {
        let mut captures = Self { listener: asked.address.as_deref().map(listen).transpose()?, ..Self::default() };
        let Some(log_dir) = asked.log_dir.as_deref().and_then(writable) else { return Ok(captures) };
        if asked.is_whole_run() {
            let session = with_tracks(Session::builder()).start().map_err(InitError::Session)?;
            captures.whole_run = Some((session, log_dir.clone()));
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
        Ok(captures)
    }

    /// Each outcome is told on standard error.
    pub(crate) fn save(self) {
        if let Some((session, log_dir)) = self.whole_run
            && let Ok(profile) = session.stop()
        {
            let _ = save_and_tell(profile, &log_dir);
        }
        self.flight_recorder.into_iter().for_each(save_last_snapshot);
        drop(self.window);
        drop(self.listener);
    }
}

fn with_tracks(session: SessionBuilder) -> SessionBuilder {
    session.profiler(CounterTracks::new())
}

fn writable(folder: &Path) -> Option<PathBuf> {
    let complain = |cause: &io::Error| {
        let folder = folder.display();
        tell(format_args!(
            "TRACEWRIGHT_DIR is {folder}, where no profile can be saved: {cause}; name a writable folder. \
             The program runs on without saving one."
        ));
    };
    check_writable(folder).inspect_err(complain).ok().map(|()| anchored(folder))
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
