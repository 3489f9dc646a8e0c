use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use once_cell::race::OnceBool;
use tracewright_process::internal::variables;

/// The holder's process id, or 0, so that the child of a `fork` has a lock of its own.
static HOLDER: AtomicU32 = AtomicU32::new(0);

/// The right to run the process's one session.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct ProfilerLock {
    /// `None` once released.
    process: Option<u32>,
}

/// Why a [`ProfilerLock`] was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// Someone else has it.
    #[error("another profiling session is running in this process; stop or drop that one first")]
    AlreadyHeld,
    /// `TRACEWRIGHT_DISABLE` is set to something other than `0`, `false`, `no` or `off`.
    #[error("profiling is turned off by TRACEWRIGHT_DISABLE; unset it to profile")]
    Disabled,
}

impl ProfilerLock {
    /// Takes the lock. It never waits.
    ///
    /// # Errors
    ///
    /// If it is held, or profiling is disabled.
    pub fn acquire() -> Result<Self, LockError> {
        let process = process::id();
        if Self::is_disabled() {
            Err(LockError::Disabled)
        } else if HOLDER.swap(process, Ordering::Acquire) == process {
            Err(LockError::AlreadyHeld)
        } else {
            Ok(Self { process: Some(process) })
        }
    }

    /// Whether `TRACEWRIGHT_DISABLE` has turned profiling off for this process.
    pub fn is_disabled() -> bool {
        static IS_DISABLED: OnceBool = OnceBool::new();
        // An unknown value disables, so that a misspelt "true" errs on the safe side.
        IS_DISABLED.get_or_init(|| {
            variables::text("TRACEWRIGHT_DISABLE").is_some_and(|text| variables::switch(&text) != Some(false))
        })
    }

    /// Gives the lock up now. Doing so again has no effect.
    pub fn release(&mut self) {
        if let Some(process) = self.process.take() {
            // It fails for a lock that a child inherited, if the child has taken its own.
            let _ = HOLDER.compare_exchange(process, 0, Ordering::Release, Ordering::Relaxed);
        }
    }
}

impl Drop for ProfilerLock {
    fn drop(&mut self) {
        self.release();
    }
}
