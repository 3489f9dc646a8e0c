use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::{fmt, io};

use tracewright_arm_pipe::EncodeError;
use tracewright_process::internal::with_host_signals;

/// Any error of the host's or a backend's own, or a message.
pub type HostError = Box<dyn Error + Send + Sync>;

/// Why the service could not do what was asked. A tool that is not there is no error: the state says so.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ServiceError {
    /// The options contradict each other.
    #[error("timeline_enabled is set without enable_profiling; set both, or neither")]
    TimelineWithoutProfiling,
    /// The socket's name cannot be used.
    #[error(transparent)]
    SocketName(EncodeError),
    /// A capture file cannot be opened.
    #[error("cannot write the capture file {}: {cause}; name a file in a writable folder", path.display())]
    #[non_exhaustive]
    CaptureFile {
        /// The option's value.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The initialiser failed, so the service is still uninitialised.
    #[error("the initialiser could not register the host's counters: {0}")]
    Initialiser(HostError),
    /// A backend with this id has already been added.
    #[error("the backend {0:?} is already added; remove it first")]
    DuplicateBackend(String),
    /// A backend failed to register its counters, and has not been added.
    #[error("the backend {backend:?} could not register its counters: {cause}")]
    #[non_exhaustive]
    Backend {
        /// Its id.
        backend: String,
        /// What it said.
        cause: HostError,
    },
    /// The system would not start a thread.
    #[error("cannot start the profiling service's thread: {0}; raise the limit on threads or memory")]
    Thread(io::Error),
    /// The service was made before a `fork`, and its connection is the parent's.
    #[error("this profiling service belongs to the parent process; build a new one in the child")]
    Forked,
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for ServiceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Runs the host's code on one of our threads, which must outlive its panic.
pub(crate) fn contain<T>(call: impl FnOnce() -> Result<T, HostError>) -> Result<T, HostError> {
    catch_unwind(AssertUnwindSafe(|| with_host_signals(call))).unwrap_or_else(|_| Err("it panicked".into()))
}
