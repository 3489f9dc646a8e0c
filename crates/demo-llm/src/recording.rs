//! A flight recorder in code, which the benchmark turns off and on.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use tracewright::{FlightRecorder, SessionError, Triggers};

use crate::faults::locked;

pub struct Recording {
    logdir: PathBuf,
    recorder: Mutex<Option<FlightRecorder>>,
}

impl Recording {
    pub fn start(logdir: PathBuf, slow: Option<Duration>) -> Result<Self, SessionError> {
        let recording = Self { logdir, recorder: Mutex::new(None) };
        recording.restart(slow)?;
        Ok(recording)
    }

    /// Starts again with this limit for a request, or stays off without one.
    pub fn restart(&self, slow: Option<Duration>) -> Result<(), SessionError> {
        let mut recorder = locked(&self.recorder);
        *recorder = None;
        if let Some(slow) = slow {
            let triggers = Triggers::saving_in(&self.logdir).slow_span("request", slow).min_interval(slow);
            *recorder = Some(FlightRecorder::builder().triggers(triggers).start()?);
        }
        Ok(())
    }
}
