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

mod builders;
mod captures;
#[cfg(unix)]
mod comparison;
mod endings;
mod error;
mod guard;
mod listeners;
mod variables;

use tracewright_controller::ProfilerLock;
use tracewright_session::SessionError;
pub use tracewright_session::TriggerHandle;
use tracewright_session::internal::tell;
use tracewright_tracing::TracingBridge;

use crate::captures::Captures;
pub use crate::error::InitError;
pub use crate::guard::InitGuard;
use crate::variables::Asked;

/// Sets up what the environment asks for. Call it first thing in `main`.
///
/// A program that logs through `tracing` installs its own subscriber first, with
/// the bridge's layer in it. A process has only one, so in the other order that
/// subscriber's `init` would panic whenever a capture is asked for.
///
/// | variable | effect |
/// |---|---|
/// | `TRACEWRIGHT_DIR=logs` | Captures the whole run's spans, counters and statistics, and saves them in this folder. |
/// | with `TRACEWRIGHT_SKIP_STEPS=10`, `TRACEWRIGHT_STEPS=5` | Captures only those steps. |
/// | with `TRACEWRIGHT_SLOW=request=250ms` | Runs a flight recorder instead of capturing the whole run, and saves when such a span takes longer, or hangs. |
/// | `TRACEWRIGHT_RING=/dev/shm/myapp` | Runs a flight recorder whose ring is in a file in this folder, and outlives a crash. With `TRACEWRIGHT_DIR`, snapshots and the rings of dead processes are saved there. |
/// | `TRACEWRIGHT_LISTEN=127.0.0.1:9012` | Waits for XProf's captures. It needs the feature `remote`. |
/// | `TRACEWRIGHT_METRICS=127.0.0.1:9464` | Serves a page for Prometheus. It needs the feature `prometheus`. |
/// | with `TRACEWRIGHT_METRICS_SPANS=request,decode` | Adds a histogram of how long the spans of each name take. The default is the names in `TRACEWRIGHT_SLOW`. |
/// | `TRACEWRIGHT_LEVEL=3` | Records spans up to this level, instead of 2. A remote request has its own. |
/// | `TRACEWRIGHT_MEMORY_BUDGET_MIB=64` | Bounds recording memory, instead of 256 MiB, or 16 MiB for a flight recorder. |
/// | `TRACEWRIGHT_SAMPLE_HZ=199` | Samples stacks in every recording, which names the functions inside spans. It needs the feature `stacks`. |
/// | `TRACEWRIGHT_LABELS=commit=3f2a,model=bert` | Labels every profile. |
/// | `TRACEWRIGHT_JOB=llama-tp4`, `TRACEWRIGHT_RANK=2` | Says which process of which job this is, so that the job's profiles are read as one run. The usual launchers' variables do the same. |
/// | `TRACEWRIGHT_COMMAND_LINE=1` | Puts the command line in every profile. It is left out otherwise, since it may hold secrets. |
/// | `TRACEWRIGHT_SIGNALS=1` | Does what [`InitGuard::save_on_signals`] does. |
/// | `TRACEWRIGHT_DISABLE=1` | Overrides the others, with a notice on standard error. |
///
/// Under `tracewright compare`, the program captures its whole run for that command, and waits for its turn before each
/// step.
///
/// An empty variable counts as unset, and one that is unknown or has no effect gets a notice. Any capture installs the `tracing` bridge. It is saved when the guard is
/// dropped, on a panic that ends the process, and on Unix at `process::exit`. A folder that cannot be written
/// is reported on standard error, and the program runs on.
///
/// # Errors
///
/// If a variable cannot be honoured: its value is wrong, the port is taken, a session is running, or a
/// subscriber without the bridge is in place.
pub fn init() -> Result<InitGuard, InitError> {
    variables::report_ineffective();
    let asked = Asked::read();
    if asked.as_ref().is_ok_and(|asked| !asked.is_anything()) {
        return Ok(InitGuard::idle());
    }
    if ProfilerLock::is_disabled() {
        tell(SessionError::Disabled);
        return Ok(InitGuard::idle());
    }
    let asked = asked?;
    let recording = asked.variable_that_records();
    if endings::is_running() {
        let name = recording.unwrap_or(variables::METRICS);
        return Err(InitError::Session { name, cause: SessionError::AlreadyRunning });
    }
    if let Some(name) = recording.filter(|_| !TracingBridge::is_installed()) {
        TracingBridge::new().install().map_err(|cause| InitError::Bridge { name, cause })?;
    }
    let captures = Captures::start(&asked)?;
    let guard = InitGuard::active(captures.trigger_handle());
    endings::adopt(Box::new(|ending| captures.save(ending)));
    if asked.saves_on_signals { guard.save_on_signals() } else { Ok(guard) }
}
