//! Keeps Tracewright out of the way of its host's signals.
//!
//! A program may block a signal in order to wait for it. The system would then deliver that signal to
//! any thread that has not blocked it, and the program would die on a thread of ours. So our threads
//! block everything. But a process inherits its mask from the thread that spawns it, so whenever one of
//! our threads runs the host's own code, it goes back to the host's mask for that long.

use std::cell::Cell;

use self::system::Mask;

thread_local! {
    /// On a thread of ours, the mask of the host's thread that it descends from.
    static HOST_MASK: Cell<Option<Mask>> = const { Cell::new(None) };
}

/// The signal mask that the host's code expects.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations)]
pub struct HostSignals(Mask);

impl HostSignals {
    /// This thread's own mask, or on a thread of ours the mask that it remembers.
    pub fn current() -> Self {
        Self(HOST_MASK.get().unwrap_or_else(system::current))
    }

    /// Marks the calling thread as ours. A [`Background`](crate::background::Background) does so by
    /// itself; this is for threads that a library starts from one.
    pub fn remember(self) {
        HOST_MASK.set(Some(self.0));
    }
}

/// Whether Tracewright started the calling thread.
pub fn is_own_thread() -> bool {
    HOST_MASK.get().is_some()
}

/// Puts a mask back when it is dropped.
struct Restore(Mask);

impl Drop for Restore {
    fn drop(&mut self) {
        system::replace(&self.0);
    }
}

/// Runs a plug-in or a callback with the mask that it would have on the host's own thread.
///
/// A signal that is pending stays blocked: every thread has it blocked now, so the program means to collect it.
pub fn with_host_signals<R>(host_code: impl FnOnce() -> R) -> R {
    let _restore = HOST_MASK.get().map(|mask| Restore(system::replace(&system::with_pending(mask))));
    host_code()
}

/// Runs `work` so that no signal interrupts it, and a thread which it starts takes none.
pub fn all_blocked<R>(work: impl FnOnce() -> R) -> R {
    let _restore = Restore(system::block_all_but_faults());
    work()
}

/// Runs `write` so that going over `ulimit -f` or into a closed pipe is an error, where it would otherwise kill the
/// process. Nor does a terminal stop a background job for it.
pub fn without_write_signals<R>(write: impl FnOnce() -> R) -> R {
    let _restore = Restore(system::block_write_signals());
    let pending_before = system::pending();
    let result = write();
    system::discard_write_signals(&pending_before);
    result
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod system {
    use std::ffi::c_int;
    use std::mem;

    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP, SIGTTOU, SIGXFSZ};

    pub(super) type Mask = libc::sigset_t;

    const HIGHEST_SIGNAL: c_int = if cfg!(target_os = "linux") { 64 } else { 31 };

    pub(super) fn current() -> Mask {
        change(libc::SIG_BLOCK, &set_of(&[]))
    }

    /// This and the two that block return the mask from before.
    pub(super) fn replace(mask: &Mask) -> Mask {
        change(libc::SIG_SETMASK, mask)
    }

    /// Signals that a thread brings on itself are left for the program's crash handler.
    pub(super) fn block_all_but_faults() -> Mask {
        let mut blocked = set_of(&[]);
        // SAFETY: each pointer is to a live set.
        unsafe {
            libc::sigfillset(&mut blocked);
            for fault in [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS] {
                libc::sigdelset(&mut blocked, fault);
            }
        }
        change(libc::SIG_BLOCK, &blocked)
    }

    pub(super) fn block_write_signals() -> Mask {
        change(libc::SIG_BLOCK, &set_of(&[SIGXFSZ, SIGPIPE, SIGTTOU]))
    }

    /// The system sends these signals to the thread that wrote, so no other thread can take one first. One that was
    /// pending before the write is the program's.
    pub(super) fn discard_write_signals(pending_before: &Mask) {
        for signal in [SIGXFSZ, SIGPIPE] {
            if is_in(&pending(), signal) && !is_in(pending_before, signal) {
                // SAFETY: each pointer is to a live value, and `sigwait` returns at once for a pending signal.
                unsafe { libc::sigwait(&set_of(&[signal]), &mut 0) };
            }
        }
    }

    pub(super) fn with_pending(mask: Mask) -> Mask {
        let pending = pending();
        let signals = (1..=HIGHEST_SIGNAL).filter(|&signal| is_in(&mask, signal) || is_in(&pending, signal));
        set_of(&signals.collect::<Vec<_>>())
    }

    pub(super) fn pending() -> Mask {
        let mut pending = set_of(&[]);
        // SAFETY: the pointer is to a live set.
        unsafe { libc::sigpending(&mut pending) };
        pending
    }

    fn is_in(set: &Mask, signal: c_int) -> bool {
        // SAFETY: the pointer is to a live set, and the signal is one that it has room for.
        unsafe { libc::sigismember(set, signal) == 1 }
    }

    fn set_of(signals: &[c_int]) -> Mask {
        // SAFETY: a set is plain data, and each pointer is to one.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
            set
        }
    }

    fn change(how: c_int, mask: &Mask) -> Mask {
        let mut before = set_of(&[]);
        // SAFETY: each pointer is to a live set.
        unsafe { libc::pthread_sigmask(how, mask, &mut before) };
        before
    }
}

/// Other systems have no signal masks.
#[cfg(not(unix))]
mod system {
    #[derive(Clone, Copy)]
    pub(super) struct Mask;

    pub(super) use {current as block_all_but_faults, current as block_write_signals, current as pending};

    pub(crate) fn current() -> Mask {
        Mask
    }

    pub(super) fn replace(_: &Mask) -> Mask {
        Mask
    }

    pub(super) fn discard_write_signals(_: &Mask) {}

    pub(super) fn with_pending(mask: Mask) -> Mask {
        mask
    }
}
