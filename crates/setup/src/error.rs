use std::fmt;

use tracewright_session::SessionError;
use tracewright_tracing::BridgeError;

/// Why [`init`](crate::init) failed. That takes a mistake in the program, or a run under `tracewright compare`, whose
/// figures would be wrong if something were left out.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum InitError {
    /// `init` was called again while the first call's guard was alive.
    #[error("`init` has been called already, and its recording is running; call it once, first in `main`")]
    CalledTwice,
    /// Under `compare`, a variable's value is wrong.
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
    /// Under `compare`, a `tracing` subscriber without the bridge is in place.
    #[error("this program cannot be compared: {0}")]
    Bridge(BridgeError),
    /// Under `compare`, the capture could not start.
    #[error("this program cannot be compared: {0}")]
    Session(SessionError),
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for InitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
