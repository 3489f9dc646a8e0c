use std::error::Error;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Call;

/// Why a call of a [`Profiler`](crate::Profiler) did not succeed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProfilerError {
    /// The profiler's own error. See [`failed`](Self::failed).
    #[error(transparent)]
    Failed(Box<dyn Error + Send + Sync>),
    /// The profiler panicked, with this message.
    #[error("the profiler panicked: {0}")]
    Panicked(String),
    /// A controller aborted the call, and nothing changed.
    #[error("{call} is out of order: {}", advice(*expected))]
    #[non_exhaustive]
    WrongOrder {
        /// The call that was aborted.
        call: Call,
        /// The call that is due, unless all have been made.
        expected: Option<Call>,
    },
    /// A controller aborted the call, because an earlier one failed.
    #[error("{call} was skipped, because {failed} failed; mend that, and use a new profiler")]
    #[non_exhaustive]
    EarlierFailure {
        /// The call that was aborted.
        call: Call,
        /// The call that failed.
        failed: Call,
    },
}

impl ProfilerError {
    /// Wraps any error, or a message.
    pub fn failed(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Failed(cause.into())
    }
}

impl From<io::Error> for ProfilerError {
    fn from(cause: io::Error) -> Self {
        Self::failed(cause)
    }
}

fn advice(expected: Option<Call>) -> String {
    expected.map_or("this profiler has finished, so use a new one".into(), |call| format!("call {call} next"))
}

/// Runs a plug-in's code, whose panic must not become the host's.
pub(crate) fn contain<T>(action: impl FnOnce() -> T) -> Result<T, ProfilerError> {
    // Unwind safety holds because a plug-in that has panicked is only ever dropped.
    catch_unwind(AssertUnwindSafe(action)).map_err(|payload| {
        let message =
            payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        ProfilerError::Panicked(message.unwrap_or("no message").into())
    })
}
