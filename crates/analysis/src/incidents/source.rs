//! A file that incidents come from.

/// One profile's file.
#[derive(Clone, Debug)]
pub struct Source {
    /// The file's path, as the overview's readers may see it.
    pub file: String,
    /// The machine that saved the file.
    pub host: String,
    /// The file's size, which stands for the cost of reading its events.
    pub bytes: u64,
}

/// A source's place among its census's sources.
pub(super) type SourceId = usize;
