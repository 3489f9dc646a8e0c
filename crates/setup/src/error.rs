use std::{fmt, io};

use tracewright_session::SessionError;
use tracewright_tracing::BridgeError;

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
    #[error("TRACEWRIGHT_LISTEN is set, but the program {0}")]
    Listen(io::Error),
    /// The address in `TRACEWRIGHT_METRICS` cannot be bound.
    #[error("TRACEWRIGHT_METRICS is set, but the program {0}")]
    Metrics(io::Error),
    /// A `tracing` subscriber without the bridge is in place.
    #[error("{name} is set, but {cause}, then call `init`")]
    #[non_exhaustive]
    Bridge {
        /// The variable that asks for a capture.
        name: &'static str,
        /// Why the bridge was not installed.
        cause: BridgeError,
    },
    /// The capture could not start.
    #[error("{name} is set, but {cause}")]
    #[non_exhaustive]
    Session {
        /// The variable that asks for it.
        name: &'static str,
        /// Why it did not start.
        cause: SessionError,
    },
    /// Signals cannot be watched.
    #[error("cannot prepare to save on signals: {0}; raise the limit on open files or threads")]
    Signals(io::Error),
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for InitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
