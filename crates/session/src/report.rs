//! Lines on standard error, for captures that no caller is waiting for.

use std::path::{Path, PathBuf};

use tracewright_process::internal::{tell, tell_once};
use tracewright_record::internal::keys::family::LIBRARY;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{NOTHING_RECORDED, fact};

use crate::{Profile, SaveError};

/// As a shell needs it.
pub(crate) fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Saves as much as fits in a file, and tells the profile's warnings and the outcome.
///
/// # Errors
///
/// If it could not be saved.
pub fn save_and_tell(mut profile: Profile, log_dir: &Path) -> Result<PathBuf, SaveError> {
    profile.drop_shortest_events(Space::MAX_FILE_BYTES);
    let saved = profile.save(log_dir);
    // Its workers or another library may have all of the run's spans.
    let is_of_library = fact(profile.space(), LIBRARY).is_some();
    let warnings =
        profile.warnings().iter().filter(|warning| !(is_of_library && warning.starts_with(NOTHING_RECORDED)));
    profile.errors().iter().chain(warnings).for_each(tell_once);
    match &saved {
        Ok(file) => {
            tell(format_args!("saved {}", file.display()));
            tell(format_args!("see where the time went with: tracewright summary {}", quoted(log_dir)));
            tell(format_args!("open it with: xprof --logdir {}", quoted(log_dir)));
        }
        Err(error) => tell(error),
    }
    saved
}

/// Like [`save_and_tell`], but tells only of a failure. A program may have hundreds of workers.
///
/// # Errors
///
/// If it could not be saved.
pub fn save_quietly(mut profile: Profile, log_dir: &Path) -> Result<PathBuf, SaveError> {
    profile.drop_shortest_events(Space::MAX_FILE_BYTES);
    profile.save(log_dir).inspect_err(|error| tell(error))
}
