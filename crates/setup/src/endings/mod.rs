//! Saving once, however the process ends.

#[cfg(unix)]
mod unix;

#[cfg(unix)]
use self::unix as system;

/// Elsewhere only the guard and a panic save.
#[cfg(not(unix))]
mod system {
    pub(crate) fn without_signals<R>(start: impl FnOnce() -> R) -> R {
        start()
    }

    pub(crate) fn save_on_signals() -> std::io::Result<()> {
        Ok(())
    }

    pub(super) fn save_at_exit() {}

    pub(super) fn obey_pending_signal() {}
}

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, Once, PoisonError};
use std::{panic, process};

pub(crate) use self::system::{save_on_signals, without_signals};
use crate::captures::Captures;

/// Held while saving, so that a second ending waits for the first.
static RUNNING: Mutex<Option<Captures>> = Mutex::new(None);
/// The process that they belong to, or 0. The child of a `fork` leaves them alone.
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// A profiler may itself panic or exit while it is stopped.
    static IS_SAVING: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_running() -> bool {
    OWNER.load(SeqCst) == process::id()
}

/// Keeps them until [`end`].
pub(crate) fn adopt(captures: Captures) {
    static HOOKS: Once = Once::new();
    *RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = Some(captures);
    OWNER.store(process::id(), SeqCst);
    HOOKS.call_once(|| {
        system::save_at_exit();
        // A panic that unwinds may be caught, or end only its thread. If it ends `main`, the guard saves.
        if cfg!(panic = "abort") {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                previous(info);
                end(true);
            }));
        }
    });
}

pub(crate) fn end(is_panic: bool) {
    if is_running() && !IS_SAVING.replace(true) {
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        running.take().into_iter().for_each(|captures| captures.save(is_panic));
        OWNER.store(0, SeqCst);
        IS_SAVING.set(false);
    }
    system::obey_pending_signal();
}
