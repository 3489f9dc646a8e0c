use std::ops::Range;

/// An event that waits in its track for the end of the file, which gives the time axis.
pub(crate) struct Staged {
    pub(crate) nanos: Range<i64>,
    pub(crate) name_id: u64,
    /// Where its arguments are among the track's encoded bytes.
    pub(crate) arguments: Range<usize>,
}
