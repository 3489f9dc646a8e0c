use std::path::PathBuf;
use std::{fmt, io};

use tracewright_session::SessionError;
use tracewright_tracing::InstallError;

/// Why [`init`](crate::init) could not do what the environment asks.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum InitError {
    /// `TRACEWRIGHT_DIR` names a place where no file can be written.
    #[error("TRACEWRIGHT_DIR is {}, where no profile can be saved: {cause}; name a writable folder", path.display())]
    #[non_exhaustive]
    Folder {
        /// The variable's value.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// `TRACEWRIGHT_LISTEN` is set, and this build has no capture service.
    #[error("TRACEWRIGHT_LISTEN is set, but this build cannot wait for captures; unset it, and use TRACEWRIGHT_DIR")]
    ListenUnavailable,
    /// A `tracing` subscriber without the bridge is in place.
    #[error("TRACEWRIGHT_DIR is set, but {0}, then call `init`")]
    Subscriber(InstallError),
    /// The session could not start.
    #[error("TRACEWRIGHT_DIR is set, but {0}")]
    Session(SessionError),
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for InitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
