use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tracewright_session::{Profile, SaveError, Session};

/// Saves the profile, if one is being captured, when it is dropped. It says on
/// standard error where the file is, or why there is none.
#[derive(Debug)]
#[must_use = "the capture ends when this is dropped; bind it with `let _guard = ...`"]
pub struct InitGuard {
    capture: Option<(Session, PathBuf)>,
}

impl InitGuard {
    pub(crate) fn idle() -> Self {
        Self { capture: None }
    }

    pub(crate) fn saving(session: Session, log_dir: PathBuf) -> Self {
        Self { capture: Some((session, log_dir)) }
    }
}

impl Drop for InitGuard {
    fn drop(&mut self) {
        let Some((session, log_dir)) = self.capture.take() else { return };
        // Only a forked child fails to stop, and the profile is its parent's to save.
        let Ok(mut profile) = session.stop() else { return };
        let saved = save_what_fits(&mut profile, &log_dir);
        profile.errors().iter().chain(profile.warnings()).for_each(tell);
        match saved {
            Ok(file) => {
                let log_dir = log_dir.to_string_lossy();
                tell(format_args!("saved {}", file.display()));
                tell(format_args!("open it with: xprof --logdir {}", shlex::try_quote(&log_dir).unwrap_or_default()));
            }
            Err(error) => tell(error),
        }
    }
}

fn save_what_fits(profile: &mut Profile, log_dir: &Path) -> Result<PathBuf, SaveError> {
    match profile.save(log_dir) {
        Err(SaveError::TooLarge { limit, .. }) => {
            profile.drop_shortest_spans(limit);
            profile.save(log_dir)
        }
        result => result,
    }
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "tracewright: {message}");
}
