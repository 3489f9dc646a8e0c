use std::io;

/// Why a file gave no ring. Each message follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Its lock is held, or its pulse still beats.
    #[error("its process is still running, or another is recovering it")]
    InUse,
    /// It was there a moment ago.
    #[error("it has just been removed")]
    Gone,
    /// It does not start as a ring file does.
    #[error("this is not a ring file, or its start has been overwritten")]
    NotARing,
    /// A later release wrote it. It holds the file's version, and the last one that this release reads.
    #[error("this ring file has version {0}, and this release reads version {1}; use a later tracewright")]
    UnknownVersion(u64, u64),
    /// It has this many bytes, which is less than a header.
    #[error("this ring file is cut short: its {0} bytes do not hold its header, without which nothing can be read")]
    CutShort(u64),
    /// The header does not match its checksum.
    #[error("this ring file's header is damaged, and without the header nothing can be read")]
    DamagedHeader,
    /// The system refused.
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl ReadError {
    /// False if the file is only another process's to deal with.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::InUse | Self::Gone)
    }
}
