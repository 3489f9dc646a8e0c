use crate::wire::Broken;

/// Bytes that are not a whole XSpace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a readable XSpace: {0}")]
pub struct DecodeError(Cause);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("it ends in the middle of a field, so it may have been cut short")]
    Truncated,
    #[error("it is not protobuf")]
    Malformed,
    #[error("it holds text that is not UTF-8")]
    NotUtf8,
    #[error("it has no planes")]
    NoPlanes,
    #[error("{0}")]
    Tables(Box<prost::DecodeError>),
}

impl DecodeError {
    pub(crate) fn new(cause: Cause) -> Self {
        Self(cause)
    }
}

impl From<Broken> for Cause {
    fn from(broken: Broken) -> Self {
        match broken {
            Broken::Truncated => Self::Truncated,
            Broken::Malformed => Self::Malformed,
        }
    }
}

impl From<prost::DecodeError> for Cause {
    fn from(error: prost::DecodeError) -> Self {
        Self::Tables(error.into())
    }
}
