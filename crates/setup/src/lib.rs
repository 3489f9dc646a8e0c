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

mod bridge;
mod builders;
mod captures;
#[cfg(unix)]
mod comparison;
mod endings;
mod error;
mod family;
mod guard;
mod listeners;
mod nvtx;
mod shared_port;
mod start;
mod values;
mod variables;

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tracewright_process::internal::tell;
pub use tracewright_session::TriggerHandle;

pub use crate::error::InitError;
use crate::family::Starter;
pub use crate::guard::InitGuard;

/// Sets up what the environment asks for. Call it first thing in `main`.
///
/// A program that has its own `tracing` subscriber wraps that in `TracingBridge::new().around(..)`, and sets it
/// before or after this call. In a program without one, the bridge becomes the subscriber at the first `tracing` span.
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
/// | with `TRACEWRIGHT_METRICS_RANGE=5ms..2s` | Gives those histograms fine bounds in this range, as they have around a limit in `TRACEWRIGHT_SLOW`. |
/// | `TRACEWRIGHT_LEVEL=3` | Records spans up to this level, instead of 2. A remote request has its own. |
/// | `TRACEWRIGHT_MEMORY_BUDGET_MIB=64` | Bounds recording memory, instead of 256 MiB, or 16 MiB for a flight recorder. |
/// | `TRACEWRIGHT_SAMPLE_HZ=199` | Samples stacks in every recording, which names the functions inside spans. It needs the feature `stacks`. |
/// | `TRACEWRIGHT_CUDA=1` | Traces the kernels and copies of NVIDIA GPUs in every recording. It needs the feature `cuda`. |
/// | `TRACEWRIGHT_LABELS=commit=3f2a,model=bert` | Labels every profile. |
/// | `TRACEWRIGHT_JOB=llama-tp4`, `TRACEWRIGHT_RANK=2` | Says which process of which job this is, so that the job's profiles are read as one run. The usual launchers' variables do the same. |
/// | `TRACEWRIGHT_COMMAND_LINE=1` | Puts the command line in every profile. It is left out otherwise, since it may hold secrets. |
/// | `TRACEWRIGHT_REDACT=prompt,email` | Never records text under these keys, besides those such as `api_key` and `password`. |
/// | `TRACEWRIGHT_SHARE=1` | Opens saved profiles and a capture service on loopback to other users. |
/// | `TRACEWRIGHT_SIGNALS=0` | Leaves Ctrl-C and SIGTERM alone, so they save nothing. `1` does what [`InitGuard::save_on_signals`] does. |
/// | `TRACEWRIGHT_DISABLE=1` | Overrides the others, with a notice on standard error. |
///
/// The child of a `fork` records as a process of its own from its first span, and the commands read the whole family as
/// one run. In a shared library, use [`init_library`].
///
/// Under Nsight Systems, the program's spans also become NVTX ranges there, with no variable.
///
/// Under `tracewright compare`, the program captures its whole run for that command, and waits for its turn before each
/// step.
///
/// A variable that is empty or `off` counts as unset. Whatever cannot be honoured, such as a wrong value, a port that is
/// taken or a folder that cannot be written, gets one notice on standard error, and the rest goes on. A capture is saved
/// when the guard is dropped, on a panic that ends the process, and on Unix at `process::exit`, Ctrl-C and SIGTERM.
/// The process then dies of the signal, as it would have. A signal that the program handles or ignores is left to it.
///
/// # Errors
///
/// If an earlier call's recording is still running. Under `tracewright compare`, also if anything cannot be honoured.
pub fn init() -> Result<InitGuard, InitError> {
    start::as_asked(Starter::Program)
}

/// Like [`init`], for a library that another language's program loads, such as a Python extension. Call it in the
/// module's initialiser. There is no guard to keep, and a second call does nothing.
///
/// ```
/// fn initialise_module() {
///     tracewright_setup::init_library();
/// }
/// ```
///
/// With `TRACEWRIGHT_DIR`, the library records into a file in that folder. So its profile is kept however the process
/// ends, and it takes none of the host's signals. Outside Linux it saves at the same endings as [`init`] does.
pub fn init_library() {
    static HAS_BEEN_CALLED: AtomicBool = AtomicBool::new(false);
    if !HAS_BEEN_CALLED.swap(true, SeqCst) {
        match start::as_asked(Starter::Library) {
            Ok(guard) => mem::forget(guard),
            Err(InitError::CalledTwice) => {}
            Err(error) => tell(error),
        }
    }
}
