//! Starting what was asked for, and saving it at the end.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use tracewright_process::internal::{tell, tell_queued};
use tracewright_session::internal::{Ending, anchored, check_writable, end_flight, save_and_tell};
use tracewright_session::{FlightRecorder, Session, SessionError, StepWindow, TriggerHandle};

use crate::InitError;
use crate::builders::{flight_recorder, session};
#[cfg(unix)]
use crate::comparison::Comparison;
use crate::listeners::{self, Listener};
use crate::variables::{Asked, DIR, LISTEN, METRICS, RING, SLOW};

#[derive(Default)]
pub(crate) struct Captures {
    /// With the folder to save it in.
    whole_run: Option<(Session, PathBuf)>,
    window: Option<StepWindow>,
    flight_recorder: Option<FlightRecorder>,
    listeners: Vec<Listener>,
    /// Whether there is a folder to save in at the end.
    pub(crate) has_log_dir: bool,
    #[cfg(unix)]
    comparison: Option<Comparison>,
}

impl Captures {
    /// What cannot start gets a notice, and the rest goes on. Only a comparison fails.
    pub(crate) fn start(asked: &Asked) -> Result<Self, InitError> {
        let mut captures = Self::default();
        #[cfg(unix)]
        if let Some(folder) = &asked.comparison {
            captures.comparison = Comparison::join(folder, session(asked))?;
        }
        let log_dir = asked.log_dir.as_deref().and_then(writable);
        if asked.ring_folder.is_some() || (log_dir.is_some() && asked.watches_spans) {
            let variable = if asked.ring_folder.is_some() { RING } else { SLOW };
            captures.flight_recorder = or_tell(variable, flight_recorder(log_dir.as_deref(), asked).start());
        }
        // After the flight recorder, so that the first client finds it running.
        if let Some(address) = &asked.address {
            captures.listeners.extend(or_tell(LISTEN, listeners::for_captures(address, asked)));
        }
        if let Some(address) = &asked.metrics_address {
            captures.listeners.extend(or_tell(METRICS, listeners::for_metrics(address, asked)));
        }
        if let Some(log_dir) = log_dir {
            captures.has_log_dir = true;
            or_tell(DIR, captures.start_saving_in(log_dir, asked));
        }
        Ok(captures)
    }

    pub(crate) fn trigger_handle(&self) -> TriggerHandle {
        self.flight_recorder.as_ref().map(FlightRecorder::trigger_handle).unwrap_or_default()
    }

    fn start_saving_in(&mut self, log_dir: PathBuf, asked: &Asked) -> Result<(), SessionError> {
        if let Some((skip, count)) = asked.steps {
            self.window = Some(session(asked).capture_steps(skip, count, &log_dir)?);
        }
        if asked.is_whole_run() {
            self.whole_run = Some((session(asked).start()?, log_dir));
        }
        Ok(())
    }

    /// Each outcome is told on standard error.
    pub(crate) fn save(self, ending: Ending) {
        if let Some((session, log_dir)) = self.whole_run
            && let Ok(profile) = session.stop()
        {
            let _ = save_and_tell(profile, &log_dir);
        }
        if let Some(recorder) = self.flight_recorder {
            end_flight(recorder, ending);
        }
        tell_queued();
        drop(self.window);
        drop(self.listeners);
        #[cfg(unix)]
        self.comparison.into_iter().for_each(Comparison::save);
    }
}

fn or_tell<T>(variable: &str, started: Result<T, impl Display>) -> Option<T> {
    started.inspect_err(|error| tell(format_args!("the program runs on without {variable}: {error}"))).ok()
}

fn writable(folder: &Path) -> Option<PathBuf> {
    let complain = |cause: &io::Error| {
        let folder = folder.display();
        tell(format_args!(
            "TRACEWRIGHT_DIR is {folder}, where no profile can be saved: {cause}; name a writable folder. \
             The program runs on without saving one."
        ));
    };
    check_writable(folder).and_then(|()| anchored(folder)).inspect_err(complain).ok()
}
