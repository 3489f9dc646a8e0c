use std::{fmt, io};

use tracewright_arm_pipe::DecodeError;

/// The most that is imported of one stream: 1 GiB, or nearly four million executions.
pub const MAX_STREAM_BYTES: u64 = 1 << 30;

/// Why a stream gave no profile, or no more of one.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The input could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input's bytes cannot be cut into packets.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The input is longer than [`MAX_STREAM_BYTES`].
    #[error(
        "it has more than {MAX_STREAM_BYTES} bytes, the most that is imported of an Arm capture; capture for less time, or without the timeline"
    )]
    TooLong,
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
