//! One line that lets whoever runs a program decide whether to profile it.
//!
//! ```
//! fn main() -> Result<(), tracewright_setup::InitError> {
//!     let _guard = tracewright_setup::init()?;
//!     // ... load the model and serve ...
//!     Ok(())
//! }
//! ```
//!
//! `TRACEWRIGHT_DIR=logs ./program` then captures the whole run and saves it
//! under `logs`. Without the variable, nothing is installed.

mod error;
mod guard;

use std::path::{Path, PathBuf};
use std::{env, fs, io, path};

use tracewright_controller::LockError;
use tracewright_counter_tracks::CounterTracks;
use tracewright_session::{Session, SessionError};
use tracewright_tracing::Bridge;

pub use crate::error::InitError;
pub use crate::guard::InitGuard;

/// Sets up what the environment asks for. Call it first thing in `main`.
///
/// A program that logs through `tracing` installs its own subscriber first, with
/// the bridge's layer in it. A process has only one, so in the other order that
/// subscriber's `init` would panic whenever `TRACEWRIGHT_DIR` is set.
///
/// | variable | effect |
/// |---|---|
/// | `TRACEWRIGHT_DIR` | Installs the `tracing` bridge, captures spans, counters and statistics until the guard is dropped, and saves in this folder. |
/// | `TRACEWRIGHT_DISABLE` | Overrides it, with a notice on standard error. |
///
/// An empty variable counts as unset.
///
/// # Errors
///
/// If a variable cannot be honoured: the folder is not writable, a session is
/// running, or a subscriber without the bridge is in place.
pub fn init() -> Result<InitGuard, InitError> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    if variable("TRACEWRIGHT_LISTEN").is_some() {
        return Err(InitError::ListenUnavailable);
    }
    let Some(asked) = variable("TRACEWRIGHT_DIR").map(PathBuf::from) else { return Ok(InitGuard::idle()) };
    let session = match Session::builder().profiler(CounterTracks::new()).start() {
        Err(disabled @ SessionError::Lock(LockError::Disabled)) => {
            guard::tell(disabled);
            return Ok(InitGuard::idle());
        }
        result => result.map_err(InitError::Session)?,
    };
    let log_dir = writable(&asked).map_err(|cause| InitError::Folder { path: asked, cause })?;
    if !Bridge::is_installed() {
        Bridge::new().install().map_err(InitError::Subscriber)?;
    }
    Ok(InitGuard::saving(session, log_dir))
}

/// Finds out now, rather than after the run, that the profile has nowhere to go.
/// The result is absolute, since the program may change its working directory.
fn writable(folder: &Path) -> io::Result<PathBuf> {
    let folder = path::absolute(folder)?;
    fs::create_dir_all(&folder)?;
    tempfile::tempfile_in(&folder)?;
    Ok(folder)
}
