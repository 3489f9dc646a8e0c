//! A session that starts and stops by counting steps.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{mem, process};

use tracewright_controller::ProfilerLock;
use tracewright_process::internal::{Background, locked, tell};
use tracewright_traceme::internal::{StepObserver, observe_steps};

use crate::flight::WholeRunInFile;
use crate::report::save_and_tell;
use crate::save::folder::anchored;
use crate::{SaveError, Session, SessionBuilder, SessionError};

/// Such a window stays open until it is dropped, so its steps need no counting.
const ENDLESS: u64 = u64::MAX;

thread_local! {
    /// A profiler that is being stopped may end the process, which then closes the window again.
    static IS_HALTING: Cell<bool> = const { Cell::new(false) };
}

/// A capture of some steps, from [`SessionBuilder::capture_steps`].
///
/// Dropping it, like [`stop`](Self::stop), saves the steps that there have been and waits for the file.
#[derive(Debug)]
#[must_use = "the window closes when this is dropped; bind it with `let _window = ...`"]
pub struct StepWindow {
    counter: Arc<Counter>,
    saver: Background<Option<Result<PathBuf, SaveError>>>,
}

impl SessionBuilder {
    /// Lets `skip` steps go by, captures the next `count`, and saves them under `log_dir` from a
    /// background thread. Standard error says where the file is, or why there is none. A `count` of `u64::MAX`
    /// captures until the window is stopped.
    ///
    /// Every [`step!`](tracewright_traceme::step) counts, on any thread, in the order that they begin. The
    /// first one's thread starts the profilers, and the thread of the last to end stops them.
    ///
    /// ```
    /// # use tracewright_session::Session;
    /// # let logs = tempfile::tempdir()?;
    /// let window = Session::builder().capture_steps(10, 5, logs.path())?;
    /// for n in 0..100 {
    ///     let _step = tracewright_traceme::step!("infer", n);
    /// }
    /// let file = window.stop()?.expect("there were enough steps");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `count` is 0 or `log_dir` is a URL, and as for [`start`](Self::start): the window is the process's session from now until it has closed.
    pub fn capture_steps(self, skip: u64, count: u64, log_dir: impl AsRef<Path>) -> Result<StepWindow, SessionError> {
        capture_steps_beside(self, skip, count, log_dir.as_ref(), None)
    }
}

/// A recording of the whole run, which stands in for a window until that has been saved.
pub type StandIn = Arc<Mutex<Option<WholeRunInFile>>>;

/// As [`SessionBuilder::capture_steps`].
///
/// # Errors
///
/// The same.
pub fn capture_steps_beside(
    builder: SessionBuilder,
    skip: u64,
    count: u64,
    log_dir: &Path,
    stand_in: Option<StandIn>,
) -> Result<StepWindow, SessionError> {
    if count == 0 {
        return Err(SessionError::EmptyWindow);
    }
    let log_dir = anchored(log_dir).map_err(SessionError::Folder)?;
    let lock = ProfilerLock::acquire()?;
    let (to_saver, stopped) = mpsc::channel::<Option<Session>>();
    let has_stand_in = stand_in.is_some();
    let saver = Background::spawn("step-window", move |_| {
        let saved = save_and_tell(stopped.recv().ok()??.stop().ok()?, &log_dir);
        drop(stand_in.filter(|_| saved.is_ok()).and_then(|stand_in| locked(&stand_in).take()));
        Some(saved)
    });
    let saver = saver.map_err(SessionError::Thread)?;

    let phase = Mutex::new(Phase::Skipping { seen: 0, builder, lock });
    let counter = Arc::new(Counter { skip, count, phase, to_saver, has_stand_in, process: process::id() });
    observe_steps(Some(counter.clone()));
    Ok(StepWindow { counter, saver })
}

impl StepWindow {
    /// Closes the window if it is still open, and waits for its file. `None` if it never opened,
    /// and in the child of a `fork`.
    ///
    /// # Errors
    ///
    /// If the file could not be saved.
    pub fn stop(mut self) -> Result<Option<PathBuf>, SaveError> {
        self.counter.close();
        self.saver.stop().flatten().transpose()
    }
}

impl Drop for StepWindow {
    fn drop(&mut self) {
        self.counter.close();
    }
}

#[derive(Debug)]
struct Counter {
    skip: u64,
    count: u64,
    /// Never held while a profiler runs, so steps on other threads do not wait for one.
    phase: Mutex<Phase>,
    to_saver: Sender<Option<Session>>,
    has_stand_in: bool,
    process: u32,
}

#[derive(Debug)]
enum Phase {
    Skipping {
        seen: u64,
        builder: SessionBuilder,
        lock: ProfilerLock,
    },
    /// Steps that begin meanwhile are skipped too.
    Starting,
    Open {
        begun: u64,
        ended: u64,
        session: Session,
    },
    Closed,
}

impl Counter {
    /// `None` in the child of a `fork`, where the window is the parent's.
    fn phase(&self) -> Option<MutexGuard<'_, Phase>> {
        (self.process == process::id()).then(|| locked(&self.phase))
    }

    fn open(&self, session: Session) -> bool {
        let Some(mut phase) = self.phase().filter(|phase| matches!(**phase, Phase::Starting)) else { return false };
        *phase = Phase::Open { begun: 1, ended: 0, session };
        if self.count == ENDLESS {
            observe_steps(None);
        }
        true
    }

    fn close(&self) {
        let Some(phase) = self.phase().map(|mut phase| mem::replace(&mut *phase, Phase::Closed)) else { return };
        if matches!(phase, Phase::Closed) && !IS_HALTING.get() {
            return;
        }
        observe_steps(None);
        let session = match phase {
            Phase::Open { ended, mut session, .. } => {
                IS_HALTING.set(true);
                session.halt();
                IS_HALTING.set(false);
                if ended < self.count && self.count != ENDLESS {
                    session.warn(format!("The capture ended after {ended} of the {} steps asked for.", self.count));
                }
                Some(session)
            }
            Phase::Skipping { .. } if self.has_stand_in => None,
            Phase::Skipping { seen, .. } => {
                tell(format_args!(
                    "nothing was saved: {seen} steps ran, and {} were to be skipped; only `step!` counts as one",
                    self.skip
                ));
                None
            }
            Phase::Starting | Phase::Closed => None,
        };
        let _ = self.to_saver.send(session);
    }
}

impl StepObserver for Counter {
    fn begins(&self) -> bool {
        let Some(mut phase) = self.phase() else { return false };
        match &mut *phase {
            Phase::Skipping { seen, .. } if *seen < self.skip => {
                *seen += 1;
                false
            }
            Phase::Skipping { .. } => {
                let skipping = mem::replace(&mut *phase, Phase::Starting);
                drop(phase);
                let Phase::Skipping { builder, lock, .. } = skipping else { return false };
                self.open(builder.start_under(lock))
            }
            Phase::Open { begun, .. } if *begun < self.count => {
                *begun += 1;
                true
            }
            _ => false,
        }
    }

    fn ended(&self) {
        let is_last = self.phase().is_some_and(|mut phase| {
            let Phase::Open { ended, .. } = &mut *phase else { return false };
            *ended += 1;
            *ended == self.count
        });
        if is_last {
            self.close();
        }
    }
}
