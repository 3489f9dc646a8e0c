//! What ring files are called.

use std::path::{Path, PathBuf};

/// The folder within a log folder that has the ring files of libraries and forked processes.
pub const PROCESSES_FOLDER: &str = "processes";
pub(crate) const EXTENSION: &str = "ring";
const EXTENSION_AFTER_EXIT: &str = "exited.ring";
/// A file has this before its name until it is locked and whole, so a file named as a ring is never half made.
pub(crate) const DRAFT_PREFIX: &str = ".tracewright-ring-";

/// Whether this is the name of a ring file, or of the draft of one.
pub fn is_named_like_a_ring(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION) || is_draft(path)
}

/// The name that a ring gets when its process ends in good order, and yet leaves the ring to be recovered.
pub fn name_after_exit(path: &Path) -> PathBuf {
    path.with_extension(EXTENSION_AFTER_EXIT)
}

/// Whether this is a [`name_after_exit`].
pub fn has_exited(path: &Path) -> bool {
    path.to_string_lossy().ends_with(EXTENSION_AFTER_EXIT)
}

pub(crate) fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT_PREFIX))
}
