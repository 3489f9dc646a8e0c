//! Saving once, however the process ends.

#[cfg(unix)]
mod actions;
#[cfg(unix)]
mod exit;
#[cfg(unix)]
mod patience;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod sleeper;
#[cfg(unix)]
mod watcher;

#[cfg(unix)]
mod system {
    pub(super) use super::exit::save_at_exit;
    pub(super) use super::signals::obey_pending_signal;
    pub(crate) use super::signals::{save_on_signals, save_on_signals_by_default};
    pub(super) use super::watcher::start as start_watcher;
}

/// Elsewhere only the guard and a panic save.
#[cfg(not(unix))]
mod system {
    pub(crate) fn save_on_signals() {}

    pub(crate) fn save_on_signals_by_default() {}

    pub(super) fn start_watcher() {}

    pub(super) fn save_at_exit() {}

    pub(super) fn obey_pending_signal() {}
}

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{mem, panic, process};

use tracewright_process::internal::{Lock, LockRank, locked};
use tracewright_session::internal::Ending;

pub(crate) use self::system::{save_on_signals, save_on_signals_by_default};

/// Stops and saves whatever is being captured.
type Saver = Box<dyn FnOnce(Ending) + Send>;

/// The inner lock is held while saving, so that a second ending waits for the first. Each `init` makes a
/// new one, since the child of a `fork` may have inherited it locked.
static RUNNING: Lock<Option<Arc<Mutex<Option<Saver>>>>> = Lock::new(LockRank::Setup, None);
/// The process that the captures belong to, or 0. The child of a `fork` leaves them alone.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Whether any thread has begun to save the captures.
static IS_ENDING: AtomicBool = AtomicBool::new(false);
static IS_ABORTING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// A profiler may itself panic or exit while it is stopped.
    static IS_SAVING: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_running() -> bool {
    OWNER.load(SeqCst) == process::id()
}

#[cfg(unix)]
fn is_ending() -> bool {
    IS_ENDING.load(SeqCst)
}

/// Keeps `saver` until the process ends, or [`end`] is called.
pub(crate) fn adopt(saver: Saver) {
    static HAS_HOOKS: AtomicBool = AtomicBool::new(false);
    let previous = RUNNING.lock().and_then(|mut running| running.replace(Arc::new(Mutex::new(Some(saver)))));
    // A parent's captures have threads that this process lacks.
    if OWNER.load(SeqCst) != 0 {
        mem::forget(previous);
    }
    IS_ENDING.store(false, SeqCst);
    OWNER.store(process::id(), SeqCst);
    system::start_watcher();
    if !HAS_HOOKS.swap(true, SeqCst) {
        system::save_at_exit();
        // A panic that unwinds may be caught, or end only its thread. If it ends `main`, the guard saves.
        if cfg!(panic = "abort") {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                IS_ABORTING.store(true, SeqCst);
                previous(info);
                // A hook that was set later may still have work to do, so this one does not abort.
                save_once(Ending::Abrupt);
            }));
        }
    }
}

fn save_once(ending: Ending) {
    if is_running() && !IS_SAVING.replace(true) {
        IS_ENDING.store(true, SeqCst);
        let running = RUNNING.lock().and_then(|running| running.clone()).unwrap_or_default();
        let mut saver = locked(&running);
        saver.take().into_iter().for_each(|save| save(ending));
        OWNER.store(0, SeqCst);
        IS_SAVING.set(false);
    }
}

pub(crate) fn end(ending: Ending) {
    save_once(ending);
    keep_cause_of_death();
}

fn keep_cause_of_death() {
    // The program may reach its own end while the profile is being saved, and must not report success.
    if IS_ABORTING.load(SeqCst) {
        process::abort();
    }
    system::obey_pending_signal();
}
