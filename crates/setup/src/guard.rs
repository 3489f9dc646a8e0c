use std::process;

use crate::{InitError, endings};

/// Ends and saves what [`init`](crate::init) started, when it is dropped. Standard error says where the file
/// is, or why there is none.
#[derive(Debug)]
#[must_use = "the capture ends when this is dropped; bind it with `let _guard = ...`"]
pub struct InitGuard {
    /// `None` if nothing was started.
    process: Option<u32>,
}

impl InitGuard {
    pub(crate) fn idle() -> Self {
        Self { process: None }
    }

    pub(crate) fn active() -> Self {
        Self { process: Some(process::id()) }
    }

    /// Also saves on Ctrl-C and SIGTERM, as `TRACEWRIGHT_SIGNALS=1` does. The process then dies of the signal,
    /// as it would have; as a container's first process, it exits with 128 plus the signal.
    /// A signal that the program handles or ignores is left to it.
    ///
    /// It does nothing if nothing is being captured, and outside Unix.
    ///
    /// # Errors
    ///
    /// If the system gives no pipe or no thread.
    pub fn save_on_signals(self) -> Result<Self, InitError> {
        if self.process.is_some() {
            endings::save_on_signals().map_err(InitError::Signals)?;
        }
        Ok(self)
    }
}

impl Drop for InitGuard {
    fn drop(&mut self) {
        if self.process == Some(process::id()) {
            endings::end();
        }
    }
}
