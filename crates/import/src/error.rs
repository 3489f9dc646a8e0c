//! Why a trace is refused, and the limits that it may pass.

use std::{fmt, io};

/// The longest trace that is read.
pub const MAX_BYTES: u64 = 16 << 30;
pub(crate) const MAX_EVENTS: u64 = 100_000_000;
/// An event, or any other value of the outermost object, is in memory whole.
pub(crate) const MAX_VALUE_BYTES: usize = 64 << 20;
pub(crate) const MAX_NESTING: usize = 128;

/// Why a trace gave no profile.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The input could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input is not JSON.
    #[error("its JSON is damaged at byte {offset}, where {expected} should be")]
    #[non_exhaustive]
    Damaged {
        /// From the start of the input.
        offset: u64,
        /// What was missing there.
        expected: &'static str,
    },
    /// The input is JSON of another kind.
    #[error("it is JSON, but no Chrome trace: {explanation}")]
    #[non_exhaustive]
    NotATrace {
        /// What it seems to be, and a way out.
        explanation: &'static str,
    },
    /// The input has no span, instant or sample.
    #[error("it is a Chrome trace with no event that can be used{}", warnings.iter().flat_map(|each| [". ", each.trim_end_matches('.')]).collect::<String>())]
    #[non_exhaustive]
    NoEvents {
        /// What its profile would have warned of.
        warnings: Vec<String>,
    },
    /// The input is longer than 16 GiB, or has more than 100 million events.
    #[error("it is past the limits for a trace, {MAX_BYTES} bytes and {MAX_EVENTS} events; record fewer steps")]
    TooLong,
    /// One event, or another value beside the events, is longer than 64 MiB.
    #[error("the value at byte {offset} is longer than the limit of {MAX_VALUE_BYTES} bytes; remove it")]
    #[non_exhaustive]
    ValueTooLong {
        /// From the start of the input.
        offset: u64,
    },
    /// A value is nested more than 128 deep.
    #[error("its JSON is nested deeper than the limit of {MAX_NESTING}, at byte {offset}")]
    #[non_exhaustive]
    TooDeep {
        /// From the start of the input.
        offset: u64,
    },
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
