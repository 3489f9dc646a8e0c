use std::{fmt, io};

use tracewright_session::SessionError;
use tracewright_tracing::InstallError;

/// Why [`init`](crate::init) could not do what the environment asks.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum InitError {
    /// A variable's value is wrong, or does not go with the others.
    #[error("{name} is {value:?}; {remedy}")]
    #[non_exhaustive]
    Variable {
        /// The variable.
        name: &'static str,
        /// Its value.
        value: String,
        /// What would do.
        remedy: &'static str,
    },
    /// `TRACEWRIGHT_LISTEN` is set, and this build has no capture service.
    #[error(
        "TRACEWRIGHT_LISTEN is set, but this build cannot wait for captures; turn on the feature `remote`, or unset it"
    )]
    ListenUnavailable,
    /// The address in `TRACEWRIGHT_LISTEN` cannot be bound.
    #[error("TRACEWRIGHT_LISTEN asks for {address}: {cause}; give a free port of this machine, or 0 for any")]
    #[non_exhaustive]
    Listen {
        /// As `host:port`.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A `tracing` subscriber without the bridge is in place.
    #[error("TRACEWRIGHT_DIR or TRACEWRIGHT_LISTEN is set, but {0}, then call `init`")]
    Subscriber(InstallError),
    /// The capture could not start.
    #[error("TRACEWRIGHT_DIR or TRACEWRIGHT_LISTEN is set, but {0}")]
    Session(SessionError),
    /// Signals cannot be watched.
    #[error("cannot prepare to save on signals: {0}")]
    Signals(io::Error),
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for InitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
