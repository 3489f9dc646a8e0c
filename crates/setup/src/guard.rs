use std::{mem, process, thread};

use tracewright_process::internal::{Lock, LockRank};
use tracewright_session::TriggerHandle;
use tracewright_session::internal::Ending;
use tracewright_traceme::internal::start_if_due;

use crate::{InitError, endings, family};

/// The triggers of the recordings that a forked child has started by itself.
static OF_FORKED_CHILD: Lock<Option<TriggerHandle>> =
    Lock::reset_in_child(LockRank::Setup, None, |trigger| *trigger = None);

/// Ends and saves what [`init`](crate::init) started, when it is dropped. Standard error says where the file
/// is, or why there is none.
#[derive(Debug)]
#[must_use = "the capture ends when this is dropped; bind it with `let _guard = ...`"]
pub struct InitGuard {
    /// `None` if nothing was started.
    process: Option<u32>,
    trigger: TriggerHandle,
    /// `false` if nothing was started, or whoever runs the program has said no.
    may_take_signals: bool,
}

impl InitGuard {
    pub(crate) fn idle() -> Self {
        Self { process: None, trigger: TriggerHandle::default(), may_take_signals: false }
    }

    pub(crate) fn active(trigger: TriggerHandle, may_take_signals: bool) -> Self {
        Self { process: Some(process::id()), trigger, may_take_signals }
    }

    /// Has the flight recorder save a snapshot of this moment in the background, with `reason` among its warnings.
    ///
    /// `false` if it will not: the last snapshot was too recent, or no flight recorder saves any. One does with
    /// `TRACEWRIGHT_DIR` and either `TRACEWRIGHT_RING` or `TRACEWRIGHT_SLOW`.
    pub fn trigger(&self, reason: &str) -> bool {
        self.trigger_handle().trigger(reason)
    }

    /// A handle with which other threads, such as a watchdog's, can [`trigger`](Self::trigger).
    pub fn trigger_handle(&self) -> TriggerHandle {
        if self.process.is_none_or(|process| process == process::id()) {
            return self.trigger.clone();
        }
        start_if_due();
        OF_FORKED_CHILD.lock().and_then(|trigger| trigger.clone()).unwrap_or_default()
    }

    /// Saves on Ctrl-C and SIGTERM even as a container's first process, as `TRACEWRIGHT_SIGNALS=1` does. Such a process
    /// would have ignored the signal, and now exits with 128 plus its number. Any other process saves without this
    /// call, and dies of the signal. A signal that the program handles or ignores is left to it.
    ///
    /// It does nothing if nothing is being captured, with `TRACEWRIGHT_SIGNALS=0`, and outside Unix.
    ///
    /// # Errors
    ///
    /// None at present. If the system gives no thread to save on, standard error has a notice.
    pub fn save_on_signals(self) -> Result<Self, InitError> {
        if self.may_take_signals {
            endings::save_on_signals();
        }
        Ok(self)
    }
}

impl Drop for InitGuard {
    fn drop(&mut self) {
        let Some(process) = self.process else { return };
        // A child that has called `init` has a guard of its own.
        let is_heir = || OF_FORKED_CHILD.lock().is_some_and(|trigger| trigger.is_some());
        if process == process::id() || is_heir() {
            endings::end(if thread::panicking() { Ending::Abrupt } else { Ending::Return });
        } else if !endings::is_running() {
            family::disinherit();
        }
    }
}

/// Has the guard that this process has inherited stand for the recordings that it has started by itself. Returns whether
/// it did so before.
pub(crate) fn stand_for_heir(trigger: Option<TriggerHandle>) -> bool {
    OF_FORKED_CHILD.lock().is_some_and(|mut known| mem::replace(&mut *known, trigger).is_some())
}
