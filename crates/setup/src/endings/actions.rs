//! The system's calls for the signals that end a program. A signal's handler may use each function here.
//!
//! Signal libraries cannot say whether the program has a handler of its own, which is what decides who gets a signal.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{mem, ptr};

pub(super) const ENDING_SIGNALS: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

/// From a static, since a function may have several addresses.
pub(super) type Handler = &'static extern "C" fn(c_int);

pub(super) fn is_handled_by(signal: c_int, handler: Handler) -> bool {
    exchange(signal, None).sa_sigaction == address_of(handler)
}

/// Leaves alone a signal that the program handles or ignores.
pub(super) fn handle_if_default(signal: c_int, handler: Handler) {
    if exchange(signal, None).sa_sigaction != libc::SIG_DFL {
        return;
    }
    let before = exchange(signal, Some(&action(address_of(handler))));
    // Another thread may have set its own action between the two calls.
    if before.sa_sigaction != libc::SIG_DFL {
        exchange(signal, Some(&before));
    }
}

/// Lets the calling thread take this signal.
pub(super) fn unblock(signal: c_int) {
    // SAFETY: the first pointer is to a live set, and the second may be null.
    unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of(&[signal]), ptr::null_mut()) };
}

pub(super) fn die_of(signal: c_int) -> ! {
    exchange(signal, Some(&action(libc::SIG_DFL)));
    unblock(signal);
    // SAFETY: the calls take no pointer.
    unsafe {
        libc::raise(signal);
        // The first process of a container survives that, since the system ignores the signals that it does not
        // handle. It ends with the status that a shell gives a process which died of the signal.
        libc::_exit(128 + signal);
    }
}

fn address_of(handler: Handler) -> libc::sighandler_t {
    *std::hint::black_box(handler) as libc::sighandler_t
}

/// The handler may wait for long, so the mask sends further signals to other threads meanwhile.
fn action(handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: the structure is plain data.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = handler;
    action.sa_flags = libc::SA_RESTART;
    action.sa_mask = set_of(&ENDING_SIGNALS);
    action
}

/// Sets the signal's action if one is given, and returns the action from before.
fn exchange(signal: c_int, action: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: the structure is plain data, and a null action only asks. Any other has the default, a `Handler`, or what
    // the system has just returned.
    unsafe {
        let mut before = mem::zeroed();
        libc::sigaction(signal, action.map_or(ptr::null(), ptr::from_ref), &mut before);
        before
    }
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: a set is plain data, and each pointer is to one.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// `Instant` does not fit in an atomic.
pub(super) fn monotonic_ms() -> u64 {
    // SAFETY: the structure is plain data, and the pointer is to one.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}
