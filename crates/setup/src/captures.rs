//! Starting what was asked for, and saving it at the end.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tracewright_controller::internal::has_factories;
use tracewright_process::internal::{Relatives, locked, tell, tell_queued};
use tracewright_record::internal::keys::family::{self, ALWAYS, BETWEEN_SPANS, WHOLE_RUN, WINDOW};
use tracewright_session::internal::{
    Ending, PROCESSES_FOLDER, StandIn, WholeRunInFile, capture_steps_beside, check_writable, end_flight, has_ring_file,
    keeping_whole_run, recorder_in_family, replace_links_of_dead_rings, save_and_tell, save_quietly, session_in_family,
    with_file_in_log_dir,
};
use tracewright_session::{FlightRecorder, Session, SessionError, StepWindow, TriggerHandle};

use crate::InitError;
use crate::builders::{flight_recorder, session, sized};
#[cfg(unix)]
use crate::comparison::Comparison;
use crate::family::Place;
use crate::listeners;
use crate::shared_port::{self, Service, Serving};
use crate::variables::{Asked, DIR, LISTEN, METRICS, RING, SLOW};

#[derive(Default)]
pub(crate) struct Captures {
    /// With the folder to save it in.
    whole_run: Option<(Session, PathBuf)>,
    /// The whole run of a process that may end without saving it, with the same folder. A window of steps ends it.
    whole_run_in_file: Option<(StandIn, PathBuf)>,
    /// Where the workers' files are.
    processes_folder: Option<PathBuf>,
    window: Option<StepWindow>,
    flight_recorder: Option<FlightRecorder>,
    listeners: Vec<Serving>,
    /// Whether a signal that ends the process would lose what is to be saved, or have it taken for a crash.
    pub(crate) needs_signals: bool,
    #[cfg(unix)]
    comparison: Option<Comparison>,
}

impl Captures {
    /// What cannot start gets a notice, and the rest goes on. Only a comparison fails.
    pub(crate) fn start(asked: &Asked, place: &Place) -> Result<Self, InitError> {
        let mut captures = Self::default();
        #[cfg(unix)]
        if let Some(folder) = &asked.comparison {
            captures.comparison = Comparison::join(folder, session(asked))?;
        }
        let log_dir = asked.log_dir.as_deref().and_then(writable);
        // Only Linux has ring files.
        let guest_dir =
            log_dir.as_deref().filter(|_| cfg!(target_os = "linux") && (place.is_library || place.is_worker()));
        if asked.ring_folder.is_some() || (log_dir.is_some() && asked.watches_spans) {
            captures.start_flight_recorder(log_dir.as_deref(), guest_dir, asked, place);
        }
        // After the flight recorder, so that the first client finds it running.
        if asked.address.is_some() || asked.metrics_address.is_some() {
            place.let_parent_of_daemon_end();
            captures.start_listeners(asked, place);
        }
        if let Some(log_dir) = &log_dir {
            let in_log_dir = captures.flight_recorder.as_ref().filter(|_| asked.ring_folder.is_none());
            captures.processes_folder = Some(log_dir.join(PROCESSES_FOLDER));
            captures.needs_signals = asked.steps.is_some() || !in_log_dir.is_some_and(has_ring_file);
            or_tell(DIR, captures.start_saving_in(log_dir, guest_dir.is_some(), asked, place));
        }
        Ok(captures)
    }

    pub(crate) fn trigger_handle(&self) -> TriggerHandle {
        self.flight_recorder.as_ref().map(FlightRecorder::trigger_handle).unwrap_or_default()
    }

    fn start_flight_recorder(
        &mut self,
        log_dir: Option<&Path>,
        guest_dir: Option<&Path>,
        asked: &Asked,
        place: &Place,
    ) {
        let recorder = flight_recorder(log_dir, asked);
        let (variable, recorder, may_end_unsaved) = match (&asked.ring_folder, guest_dir) {
            (Some(_), _) => (RING, recorder, place.has_employer().then_some(BETWEEN_SPANS)),
            (None, Some(log_dir)) => (SLOW, with_file_in_log_dir(recorder, log_dir), Some(ALWAYS)),
            (None, None) => (SLOW, recorder, None),
        };
        let recorder = recorder_in_family(recorder, place.description(family::RING, may_end_unsaved));
        self.flight_recorder = or_tell(variable, recorder.start());
    }

    fn start_listeners(&mut self, asked: &Asked, place: &Place) {
        type Make = fn(&Asked, &Place, Relatives) -> io::Result<Box<dyn Service>>;
        let wanted: [(_, _, Make); 2] = [
            (LISTEN, &asked.address, listeners::for_captures),
            (METRICS, &asked.metrics_address, listeners::for_metrics),
        ];
        for (variable, address, make) in wanted {
            let Some(address) = address else { continue };
            let serving = shared_port::serve((variable, address), place, |relatives| make(asked, place, relatives));
            match serving {
                Ok(serving) => self.listeners.push(serving),
                // The build lacks the feature, which each of many workers need not say.
                Err(error) if place.has_employer() && error.kind() == ErrorKind::Unsupported => {}
                error => drop(or_tell(variable, error)),
            }
        }
    }

    fn start_saving_in(
        &mut self,
        log_dir: &Path,
        is_guest: bool,
        asked: &Asked,
        place: &Place,
    ) -> Result<(), SessionError> {
        let session = |recording| session_in_family(session(asked), place.description(recording, None));
        // A process has one ring file at most.
        if is_guest && self.flight_recorder.is_none() {
            let recorder = with_file_in_log_dir(sized(keeping_whole_run(), asked), log_dir);
            let recording = if asked.steps.is_some() { WINDOW } else { WHOLE_RUN };
            let recorder = recorder_in_family(recorder, place.description(recording, Some(ALWAYS)));
            let in_file = WholeRunInFile::start(recorder)?;
            self.needs_signals = !has_ring_file(&in_file.recorder);
            self.whole_run_in_file = Some((Arc::new(Mutex::new(Some(in_file))), log_dir.into()));
        }
        if let Some((skip, count)) = asked.steps {
            let stand_in = self.whole_run_in_file.as_ref().map(|(in_file, _)| Arc::clone(in_file));
            self.window = Some(capture_steps_beside(session(WINDOW), skip, count, log_dir, stand_in)?);
        }
        // Only a session runs plug-ins.
        if asked.is_whole_run() && (!is_guest || has_factories()) {
            self.whole_run = Some((session(WHOLE_RUN).start()?, log_dir.into()));
        }
        Ok(())
    }

    /// Each outcome is told on standard error, except that a worker keeps quiet if all is well.
    pub(crate) fn save(self, ending: Ending, place: &Place) {
        let save = if place.has_employer() { save_quietly } else { save_and_tell };
        let saved = self.whole_run.and_then(|(session, log_dir)| Some(save(session.stop().ok()?, &log_dir)));
        drop(self.window);
        if let Some((in_file, log_dir)) = self.whole_run_in_file
            && let Some(in_file) = locked(&in_file).take()
        {
            in_file.end(|profile| saved.unwrap_or_else(|| save(profile, &log_dir)));
        }
        if let Some(recorder) = self.flight_recorder {
            end_flight(recorder, ending);
        }
        if let Some(folder) = self.processes_folder.filter(|_| !place.has_employer()) {
            replace_links_of_dead_rings(&folder);
        }
        tell_queued();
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
    check_writable(folder).inspect_err(complain).ok().map(|()| folder.into())
}
