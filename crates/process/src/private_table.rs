//! Gives a background thread a table of file descriptors that the program does not share.
//!
//! A program may close every descriptor that it did not open, as daemons do, and then open files that get the same
//! numbers. A thread that shares its table could then read, write or close one of those files. In a table of its own,
//! a thread cannot, and its files neither count towards the program's limit nor reach the child of a `fork`.
//!
//! Such a thread must run none of the program's callbacks, and a file that it opens must not leave it.

use std::cell::Cell;
use std::thread;

use crate::signals::{self, HostSignals};

thread_local!(static IS_IN_USE: Cell<bool> = const { Cell::new(false) });

/// Whether the calling thread has a table of its own.
pub fn is_in_use() -> bool {
    IS_IN_USE.get()
}

/// Gives the calling thread, which must be a background thread that has just started, a table of its own. Before Linux
/// 5.9 and on other systems, it goes on sharing the program's.
pub fn take() {
    IS_IN_USE.set(system::unshare());
}

/// On a background thread, runs `work` with a table of its own, if a thread can be had for that. A thread of the
/// program's runs it directly, since the program does not close descriptors under its own calls.
pub fn run<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    if !signals::is_own_thread() || is_in_use() {
        return work();
    }
    let (mut work, host_signals) = (Some(work), HostSignals::current());
    let result = thread::scope(|scope| {
        let run = || {
            host_signals.remember();
            take();
            work.take().map(|work| work())
        };
        let helper = signals::all_blocked(|| thread::Builder::new().name("files".into()).spawn_scoped(scope, run));
        helper.ok()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    result.or_else(|| work.map(|work| work())).expect("the work has run on one thread or the other")
}

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
mod system {
    /// The new table has none of the program's descriptors, so it keeps none of the program's pipes open.
    pub(super) fn unshare() -> bool {
        // SAFETY: with this flag the call first gives the thread its own table, so nothing of the program's is closed.
        if unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } != 0 {
            return false;
        }
        // These take the numbers of the standard streams, so that a panic's message cannot land in a profile.
        for _ in 0..3 {
            // SAFETY: the path ends with a zero. The descriptor goes with the thread's table.
            unsafe { libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) };
        }
        true
    }
}

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod system {
    pub(super) fn unshare() -> bool {
        false
    }
}
