//! What ring files are called.

use std::path::Path;

pub(crate) const EXTENSION: &str = "ring";
/// A file has this before its name until it is locked and whole, so a file named as a ring is never half made.
pub(crate) const DRAFT_PREFIX: &str = ".tracewright-ring-";

/// Whether this is the name of a ring file, or of the draft of one.
pub fn is_named_like_a_ring(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION) || is_draft(path)
}

pub(crate) fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT_PREFIX))
}
