//! Saving on Ctrl-C and SIGTERM.
//!
//! A signal's handler only wakes the [watcher], which saves and then lets the signal do what it would have done.
//! Signal libraries cannot say whether the program has a handler of its own, which is what decides that.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, process, ptr};

use tracewright_process::internal::tell;

use super::watcher;

/// `timeout` and process groups deliver one request twice. A later signal gives up the profile.
const REPEAT_TIME: Duration = Duration::from_secs(1);

/// The first signal, and when it came. The child of a `fork` may inherit one, so the process is noted too.
static PENDING: AtomicI32 = AtomicI32::new(0);
static PENDING_SINCE_MS: AtomicU64 = AtomicU64::new(0);
static PENDING_IN: AtomicU32 = AtomicU32::new(0);

/// A signal that the program handles or ignores is left alone: it then ends by itself, or not at all.
pub(crate) fn save_on_signals() {
    if watcher::of_this_process().is_none() {
        return tell("nothing will be saved on a signal, since no thread can be started; raise the limit on threads");
    }
    for signal in [libc::SIGINT, libc::SIGTERM].into_iter().filter(|&signal| handler_of(signal) == libc::SIG_DFL) {
        set_handler(signal, ours());
    }
}

pub(super) fn obey_pending_signal() {
    if PENDING_IN.load(SeqCst) == process::id() {
        die_of(PENDING.load(SeqCst));
    }
}

/// It and what it calls use only atomics and calls that are safe in a handler, and that succeed.
#[inline(never)]
extern "C" fn on_signal(signal: c_int) {
    // A handler that the program installed later, as tokio's is, calls the one before it.
    if handler_of(signal) != ours() {
        return;
    }
    let Some(watcher) = watcher::of_this_process() else { die_of(signal) };
    let now_ms = monotonic_ms();
    if PENDING_IN.load(SeqCst) != process::id() {
        PENDING_SINCE_MS.store(now_ms, SeqCst);
        PENDING.store(signal, SeqCst);
        PENDING_IN.store(process::id(), SeqCst);
        watcher.wake();
    } else if now_ms.saturating_sub(PENDING_SINCE_MS.load(SeqCst)) > REPEAT_TIME.as_millis() as u64 {
        die_of(signal);
    }
}

/// From one place, since a function may have several addresses.
fn ours() -> libc::sighandler_t {
    static HANDLER: extern "C" fn(c_int) = on_signal;
    *std::hint::black_box(&HANDLER) as libc::sighandler_t
}

fn handler_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: the structure is plain data, and a null action only asks.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn set_handler(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: zero is an empty mask, and the handler is the default or `on_signal`.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

fn die_of(signal: c_int) -> ! {
    set_handler(signal, libc::SIG_DFL);
    // SAFETY: a set is plain data, and each pointer is to one.
    unsafe {
        let mut only = mem::zeroed();
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::raise(signal);
        // The first process of a container survives that, since the system ignores the signals that it does not
        // handle. It ends with the status that a shell gives a process which died of the signal.
        libc::_exit(128 + signal);
    }
}

fn monotonic_ms() -> u64 {
    // SAFETY: the structure is plain data, and the pointer is to one.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}
