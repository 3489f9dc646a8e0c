use crate::{MAX_BODY_BYTES, PacketKind};

/// Why bytes are not a packet. Unless it [is fatal](Self::is_fatal), that packet has been skipped and the stream goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A client's stream does not begin with metadata and its magic number.
    #[error(
        "it does not begin with the stream metadata of Arm's profiling protocol, so it is not from a profiled program, or lacks its start"
    )]
    NoMetadata,
    /// The stream's major version is not 1.
    #[error("it has version {0} of Arm's profiling protocol, and only version 1 is known")]
    UnsupportedVersion(u32),
    /// A header claims a body of more than [`MAX_BODY_BYTES`].
    #[error("a packet claims {0} bytes, and the limit is {MAX_BODY_BYTES}, so the stream is damaged")]
    Oversized(u32),
    /// The stream ended with this many bytes of a packet.
    #[error("it ends {0} bytes into a packet")]
    Truncated(usize),
    /// This side of a connection sends no packet with this header.
    #[error("a packet has the header {0:#010x}, which is unknown in this direction")]
    UnknownPacket(u32),
    /// A body does not have the layout of its kind.
    #[error("a {kind} packet is malformed: {problem}")]
    #[non_exhaustive]
    Malformed {
        /// What its header says it is.
        kind: PacketKind,
        /// What is wrong.
        problem: &'static str,
    },
}

impl DecodeError {
    /// Whether nothing more can be read from the stream.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Self::UnknownPacket(_) | Self::Malformed { .. })
    }
}

/// Why something cannot be sent. Nothing of it has been written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// The protocol's text is ASCII, without NUL.
    #[error("Arm's protocol cannot carry {0:?}: it takes only ASCII, without NUL; pass it through `escape`")]
    NotAscii(String),
    /// A list has more than 65,535 entries, or a body more than [`MAX_BODY_BYTES`].
    #[error(
        "too much for one packet: a list has at most 65535 entries, and a body {MAX_BODY_BYTES} bytes; send it in parts"
    )]
    TooLarge,
    /// A counter is in a category that its directory does not list.
    #[error("the directory does not list the category {0:?}; add it to `categories`")]
    UnlistedCategory(String),
    /// A socket's name has this many bytes.
    #[error("a socket's name has from 1 to 107 bytes, not {0}")]
    SocketName(usize),
}

/// Within a body, whose kind the caller knows.
pub(crate) type Problem = &'static str;
