//! Saving on Ctrl-C and SIGTERM.
//!
//! A signal's handler wakes two threads. The [watcher] saves, and then lets the signal do what it would have done. The
//! *deadline* ends the process if that save gets stuck.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{process, thread};

use tracewright_process::internal::{is_own_thread, tell, tell_without_allocating};
use tracewright_traceme::internal::on_first_record;

use super::actions::{self, ENDING_SIGNALS, die_of};
use super::patience::Patience;
use super::sleeper::Sleeper;
use super::watcher;

/// `timeout` and process groups deliver one request twice. A later signal gives up the profile.
const REPEAT_TIME: Duration = Duration::from_secs(1);
/// A program that records no span has this long to set up its own handlers.
const LONGEST_STANDBY: Duration = Duration::from_secs(1);
/// The interrupted thread may hold a lock that the save needs, so it goes on soon if the save does not.
const PATIENCE_OF_HANDLER: Patience =
    Patience { longest_stall: Duration::from_millis(500), longest_save: Duration::from_secs(5) };

static HANDLER: extern "C" fn(c_int) = on_signal;
static DEADLINE: Sleeper = Sleeper::new();

/// The child of a `fork` inherits the handler and these values, so each notes the process that it holds for.
static STANDS_BY_IN: AtomicU32 = AtomicU32::new(0);
static PENDING_IN: AtomicU32 = AtomicU32::new(0);
/// The first signal, and when it came.
static PENDING: AtomicI32 = AtomicI32::new(0);
static PENDING_SINCE_MS: AtomicU64 = AtomicU64::new(0);
/// Whether the program or its user has asked to end on a signal, even as a container's first process.
static IS_CHOSEN: AtomicBool = AtomicBool::new(false);

/// Takes the signals now.
pub(crate) fn save_on_signals() {
    if start_deadline() {
        IS_CHOSEN.store(true, SeqCst);
        take_signals();
    }
}

/// Takes the signals once there is something to save. Some programs set a handler only where they find the default
/// action, as Python and `ctrlc::try_set_handler` do, and they do so before their work begins.
pub(crate) fn save_on_signals_by_default() {
    static HOOK: fn() = || {
        if !is_own_thread() {
            end_standby();
        }
    };
    if !would_be_ignored() && start_deadline() {
        STANDS_BY_IN.store(process::id(), SeqCst);
        on_first_record(&HOOK);
    }
}

pub(super) fn obey_pending_signal() {
    if is_pending() {
        die_of(PENDING.load(SeqCst));
    }
}

/// The system does not let a signal at its default action end a container's first process.
fn would_be_ignored() -> bool {
    process::id() == 1 && !IS_CHOSEN.load(SeqCst)
}

fn is_pending() -> bool {
    PENDING_IN.load(SeqCst) == process::id()
}

fn end_standby() {
    if STANDS_BY_IN.load(SeqCst) == process::id() && super::is_running() {
        take_signals();
    }
}

/// The standby ends last, so that no thread's first span begins before the signals are taken.
fn take_signals() {
    for signal in ENDING_SIGNALS {
        actions::handle_if_default(signal, &HANDLER);
    }
    STANDS_BY_IN.store(0, SeqCst);
}

/// Returns whether both threads are there.
fn start_deadline() -> bool {
    let has_threads = watcher::of_this_process().is_some() && DEADLINE.start("deadline", keep_deadline);
    if !has_threads {
        tell("nothing will be saved on a signal, since no thread can be started; raise the limit on threads");
    }
    has_threads
}

fn keep_deadline() {
    let began = Instant::now();
    while !is_pending() {
        if let Some(left) = LONGEST_STANDBY.checked_sub(began.elapsed()) {
            thread::park_timeout(left);
        } else {
            end_standby();
            thread::park();
        }
    }
    // The program's only thread may be waiting in the handler, where it takes no second signal.
    for signal in ENDING_SIGNALS {
        if actions::is_handled_by(signal, &HANDLER) {
            actions::unblock(signal);
        }
    }
    if let Some(watcher) = watcher::of_this_process()
        && !Patience::AT_THE_END.is_saved_in_time(watcher)
    {
        tell_without_allocating(
            "tracewright: the signal ends the program without its profile, since saving has stalled\n",
        );
    }
    obey_pending_signal();
}

/// It and what it calls use only atomics and calls that are safe in a handler.
#[inline(never)]
extern "C" fn on_signal(signal: c_int) {
    // A handler that the program installed later, as tokio's is, calls the one before it.
    if !actions::is_handled_by(signal, &HANDLER) || would_be_ignored() {
        return;
    }
    let now_ms = actions::monotonic_ms();
    if is_pending() {
        if now_ms.saturating_sub(PENDING_SINCE_MS.load(SeqCst)) > REPEAT_TIME.as_millis() as u64 {
            die_of(signal);
        }
        return;
    }
    let (Some(watcher), Some(deadline), true) =
        (watcher::of_this_process(), DEADLINE.of_this_process(), super::is_running())
    else {
        die_of(signal)
    };
    let may_be_the_saver = super::is_ending();
    PENDING_SINCE_MS.store(now_ms, SeqCst);
    PENDING.store(signal, SeqCst);
    PENDING_IN.store(process::id(), SeqCst);
    watcher.wake();
    deadline.unpark();
    // This thread would have died here. If it went on, it might report an interrupted call, or start another process.
    if !may_be_the_saver && PATIENCE_OF_HANDLER.is_saved_in_time(watcher) {
        obey_pending_signal();
    }
}
