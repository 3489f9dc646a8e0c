use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::Lazy;

static HELD: AtomicBool = AtomicBool::new(false);

/// Read once. Any other value disables, so that a misspelt "true" errs on the safe side.
static DISABLED: Lazy<bool> = Lazy::new(|| {
    std::env::var_os("TRACEWRIGHT_DISABLE")
        .is_some_and(|value| !["", "0", "false"].iter().any(|off| value.eq_ignore_ascii_case(off)))
});

/// The right to run the process's one session.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct ProfilerLock {
    held: bool,
}

/// Why a [`ProfilerLock`] was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// Someone else has it.
    #[error("another profiling session is running in this process; stop or drop that one first")]
    AlreadyHeld,
    /// `TRACEWRIGHT_DISABLE` is set to something other than `0` or `false`.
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
        if *DISABLED {
            Err(LockError::Disabled)
        } else if HELD.swap(true, Ordering::Acquire) {
            Err(LockError::AlreadyHeld)
        } else {
            Ok(Self { held: true })
        }
    }

    /// Gives the lock up now. Doing so again has no effect.
    pub fn release(&mut self) {
        if std::mem::take(&mut self.held) {
            HELD.store(false, Ordering::Release);
        }
    }
}

impl Drop for ProfilerLock {
    fn drop(&mut self) {
        self.release();
    }
}
