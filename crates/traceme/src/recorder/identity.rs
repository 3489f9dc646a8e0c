//! Who a recording thread is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tracewright_record::Thread;
use tracewright_record::internal::thread;

use super::text::prefix;
use crate::usage;

/// Every chunk's header repeats the name.
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug)]
pub(crate) struct Identity {
    number: u64,
    name: Box<str>,
    os_id: AtomicU64,
    /// Zero until the thread exits.
    cpu_nanos_at_exit: AtomicU64,
}

impl Identity {
    pub(super) fn of_this_thread() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let number = NEXT.fetch_add(1, Relaxed);
        let name = system::own_name().unwrap_or_else(|| format!("thread {number}"));
        let name = prefix(&name, MAX_NAME_BYTES).into();
        Self { number, name, os_id: AtomicU64::new(usage::own_id()), cpu_nanos_at_exit: AtomicU64::new(0) }
    }

    /// Called on the thread itself in each epoch, since a `fork` changes its id.
    pub(super) fn refresh_os_id(&self) {
        self.os_id.store(usage::own_id(), Relaxed);
    }

    /// Called on the thread itself, whose CPU clock is about to go away.
    #[cfg_attr(tracewright_loom, allow(dead_code))]
    pub(super) fn note_exit(&self) {
        self.cpu_nanos_at_exit
            .store(usage::cpu_time(usage::Clock::Own).map_or(0, |time| time.as_nanos() as u64), Relaxed);
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn os_id(&self) -> u64 {
        self.os_id.load(Relaxed)
    }

    pub(crate) fn cpu_time_at_exit(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.cpu_nanos_at_exit.load(Relaxed))).filter(|time| !time.is_zero())
    }

    pub(crate) fn describe(&self) -> Thread {
        thread(self.number, self.os_id(), &self.name)
    }

    /// What it costs a budget to remember a thread that ended an activity, with the line that it will get.
    pub(super) fn bytes(&self) -> usize {
        512 + self.name.len()
    }
}

/// The name that Rust has for this thread. `current` panics in a C library's destructor that runs after Rust's own.
fn name_in_rust() -> Option<String> {
    std::panic::catch_unwind(std::thread::current).ok()?.name().map(String::from)
}

pub(crate) use self::system::learn_about_runtime;

/// A thread's first span may come from inside an allocator. Rust before 1.93 aborts if it is asked for the
/// current thread while it is allocating that thread's handle, or before a new thread has been given its handle.
/// So Rust is asked only on threads that it has started and finished setting up. Those can be told by the stack
/// that it gives them for reporting a stack overflow.
#[cfg(all(target_os = "linux", not(tracewright_loom)))]
#[allow(unsafe_code)]
mod system {
    use std::ffi::CStr;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::{fs, mem, process, ptr};

    /// False in a library that another language's program has loaded, where no thread has such a stack.
    static THREADS_HAVE_SIGNAL_STACKS: AtomicBool = AtomicBool::new(false);

    /// Call this when a recording starts.
    pub(crate) fn learn_about_runtime() {
        THREADS_HAVE_SIGNAL_STACKS.fetch_or(has_signal_stack(), Relaxed);
    }

    pub(super) fn own_name() -> Option<String> {
        // SAFETY: `gettid` takes no arguments and cannot fail.
        if unsafe { libc::syscall(libc::SYS_gettid) } as u32 == process::id() {
            Some("main".into())
        } else if has_signal_stack() || !THREADS_HAVE_SIGNAL_STACKS.load(Relaxed) {
            super::name_in_rust()
        } else {
            name_in_kernel()
        }
    }

    fn has_signal_stack() -> bool {
        // SAFETY: the structure is plain data, and a null new stack only asks.
        unsafe {
            let mut stack: libc::stack_t = mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_DISABLE == 0
        }
    }

    /// A thread that nobody has named has the name of the process.
    fn name_in_kernel() -> Option<String> {
        let mut buffer = [0_u8; 16];
        // SAFETY: the call writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
        let name = CStr::from_bytes_until_nul(&buffer).ok()?;
        (fs::read("/proc/self/comm").ok()?.trim_ascii_end() != name.to_bytes()).then(|| name.to_string_lossy().into())
    }
}

#[cfg(not(all(target_os = "linux", not(tracewright_loom))))]
mod system {
    pub(crate) fn learn_about_runtime() {}

    pub(super) fn own_name() -> Option<String> {
        super::name_in_rust()
    }
}
