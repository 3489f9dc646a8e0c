//! Why a capture could not start or stop.

use std::{fmt, io};

use tracewright_controller::LockError;

/// Why a [`Session`](crate::Session) or a [`FlightRecorder`](crate::FlightRecorder) could not start or stop. A profiler that
/// fails is not one of these: it is in [`Profile::errors`](crate::Profile::errors), and the others keep their data.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// Another session is running, and goes on undisturbed.
    #[error("{}", LockError::AlreadyHeld)]
    AlreadyRunning,
    /// `TRACEWRIGHT_DISABLE` is set.
    #[error("{}", LockError::Disabled)]
    Disabled,
    /// A window of no steps was asked for.
    #[error("a window of 0 steps would capture nothing; ask for 1 or more")]
    EmptyWindow,
    /// It was started before a `fork`, and its data is the parent's.
    #[error("this capture belongs to the parent process; start a new one in the child")]
    Forked,
    /// The system would not start the thread that saves a window of steps.
    #[error("cannot start a thread to save profiles: {0}; raise the limit on threads or memory")]
    Thread(io::Error),
    /// What was named as the folder to save in, or for a ring file, is not one, such as a URL.
    #[error("cannot save profiles there: {0}")]
    Folder(io::Error),
}

impl From<LockError> for SessionError {
    fn from(error: LockError) -> Self {
        if error == LockError::Disabled { Self::Disabled } else { Self::AlreadyRunning }
    }
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for SessionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
