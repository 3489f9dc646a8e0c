//! The name of the calling thread, which may be asked for from inside an allocator.

/// The name that Rust has for this thread. `current` panics in a C library's destructor that runs after Rust's own.
fn name_in_rust() -> Option<String> {
    std::panic::catch_unwind(std::thread::current).ok()?.name().map(String::from)
}

pub use self::system::{learn_about_runtime, own_name};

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
    pub fn learn_about_runtime() {
        THREADS_HAVE_SIGNAL_STACKS.fetch_or(has_signal_stack(), Relaxed);
    }

    /// `None` if nobody has named the thread.
    pub fn own_name() -> Option<String> {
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
    /// There is nothing to learn on this system.
    pub fn learn_about_runtime() {}

    /// `None` if nobody has named the thread.
    pub fn own_name() -> Option<String> {
        super::name_in_rust()
    }
}
