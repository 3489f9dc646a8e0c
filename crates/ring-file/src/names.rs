//! What ring files are called.

use std::path::Path;

pub(crate) const EXTENSION: &str = "ring";
/// A file has this before its name until it is locked and whole, so a file named as a ring is never half made.
pub(crate) const DRAFT_PREFIX: &str = ".tracewright-ring-";

/// Whether this is the name of a ring file, or of the draft of one.
pub fn is_named_like_a_ring(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.extension().is_some_and(|extension| extension == EXTENSION) || name.starts_with(DRAFT_PREFIX)
}
