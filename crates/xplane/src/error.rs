use std::{fmt, io};

/// Protobuf's readers take no larger message.
pub(crate) const MAX_READ_BYTES: u64 = 2 << 30;

/// Bytes that are not a whole XSpace.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a readable XSpace: {0}")]
pub struct DecodeError(pub(crate) Cause);

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("it is empty, so its writer may not have finished")]
    Empty,
    #[error("it ends in the middle of a field, so it may have been cut short; copy or save it again")]
    Truncated,
    #[error("it is JSON, perhaps a Chrome trace, which the tracewright command and the crate tracewright-import read")]
    Json,
    #[error("it is not protobuf, or is damaged; the profile is the .xplane.pb file")]
    Malformed,
    #[error("it holds text that is not UTF-8, so it is damaged or in another format")]
    NotUtf8,
    #[error("it has no planes, so it may be another kind of protobuf")]
    NoPlanes,
    /// What it is, and a way out.
    #[error("it is {0}")]
    OtherFormat(&'static str),
    #[error(
        "it is several profiles joined into one file, each on a time axis of its own; keep them as separate files \
         in one folder"
    )]
    Joined,
    #[error("its fields have the wrong types, so it is damaged or in another format")]
    WrongTypes,
    #[error("it is larger than the limit of {MAX_READ_BYTES} bytes; capture for less time")]
    TooLarge,
}

impl From<DecodeError> for io::Error {
    fn from(error: DecodeError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

impl From<prost::DecodeError> for Cause {
    fn from(_: prost::DecodeError) -> Self {
        Self::WrongTypes
    }
}
