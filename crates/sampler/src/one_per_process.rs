//! A value that all the recordings of a process share for as long as any needs it.

use std::sync::{Arc, Weak};
use std::{io, mem};

use tracewright_process::internal::{Lock, LockRank};

/// The `static` behind such a value. The child of a `fork` makes a value of its own.
#[derive(Debug)]
pub struct OnePerProcess<T>(Lock<Weak<T>>);

impl<T: Send + Sync> OnePerProcess<T> {
    /// There is no value yet.
    pub const fn none() -> Self {
        Self(Lock::reset_in_child(LockRank::Source, Weak::new(), |value| mem::forget(mem::take(value))))
    }

    /// Whether there is a value now.
    pub(crate) fn is_in_use(&'static self) -> bool {
        self.0.lock().is_some_and(|value| value.strong_count() > 0)
    }

    /// The value that is in use, or else the one that `make` returns.
    ///
    /// # Errors
    ///
    /// Those of `make`, or if this thread is inside Tracewright already.
    pub fn get_or_make(&'static self, make: impl FnOnce() -> io::Result<T>) -> io::Result<Arc<T>> {
        let mut shared = self.0.lock().ok_or(io::ErrorKind::Deadlock)?;
        if let Some(value) = shared.upgrade() {
            return Ok(value);
        }
        let value = Arc::new(make()?);
        *shared = Arc::downgrade(&value);
        Ok(value)
    }
}
