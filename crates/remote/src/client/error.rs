use std::error::Error;
use std::time::Duration;
use std::{fmt, iter};

use tonic::Status;
use tracewright_xplane::DecodeError;

/// Why one host gave no profile.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CaptureError {
    /// The address has another form than `host:port`.
    #[error("this is not an address; write host:port, such as 127.0.0.1:9012, [::1]:9012 or just a port")]
    BadAddress,
    /// Nothing answered in this protocol.
    #[error(
        "no capture service answers: {0}; start the program with TRACEWRIGHT_LISTEN, or call jax.profiler.start_server"
    )]
    Unreachable(String),
    /// The host answered with an error, such as that another capture is running.
    #[error("the host refused: {0}")]
    Refused(String),
    /// The connection broke during the capture.
    #[error("the connection was lost during the capture: {0}; see whether the program is still running")]
    Lost(String),
    /// The reply had not come this long after the capture's end.
    #[error("no profile had come {0:?} after the capture's end; capture for less time, or at a lower level")]
    TimedOut(Duration),
    /// The reply had no profile in it.
    #[error("the host recorded nothing; capture while it is working")]
    Empty,
    /// The reply's profile is damaged.
    #[error("the reply is {0}")]
    Damaged(DecodeError),
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for CaptureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl CaptureError {
    pub(super) fn unreachable(error: &(dyn Error + 'static)) -> Self {
        Self::Unreachable(root_cause(error))
    }

    /// A status that the host sent has no source, unlike one that stands for a broken connection.
    pub(super) fn of_call(status: &Status) -> Self {
        status.source().map_or_else(|| Self::Refused(status.message().into()), |cause| Self::Lost(root_cause(cause)))
    }
}

/// The layers above it say only "transport error".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
