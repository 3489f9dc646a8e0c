//! Samples the call stacks of every thread while it uses a CPU, so that a profile can name the functions inside a span.
//!
//! It needs no frame pointers and no privileges. A session or a flight recorder starts it when `TRACEWRIGHT_SAMPLE_HZ`
//! or its builder asks, so this crate has no public items.
//!
//! # What the program notices
//!
//! Each thread has a timer on its own CPU clock. The timer's signal has the kernel copy the stack and does nothing
//! else, and a background thread unwinds the copy.
//!
//! - The signal is SIGURG, so SIGPROF stays the program's. A SIGURG handler that was there first still gets every
//!   signal that is not from these timers. If the program sets one later, sampling stops with a warning, and that
//!   handler may be called a few times before it has.
//! - No system call fails with EINTR, since the kernel signals a thread on its way back to user code. That needs
//!   `CONFIG_POSIX_CPU_TIMERS_TASK_WORK`, which x86-64 has from Linux 5.10. On an older kernel a call that cannot be
//!   restarted may be interrupted, and on any kernel so may a `ppoll` that unblocks SIGURG.
//! - `io_uring_enter` is the exception, so a thread that is seen there has no samples from then on, with a notice. One
//!   interrupted call may be how it is seen. Under gVisor any call could be interrupted, so nothing is sampled. Nor is
//!   anything without `/proc`, or where a filter refuses `process_vm_readv`. A notice and `--inside` give the reason.
//! - The signal runs on a stack of its own, so a coroutine's or a nearly full stack is safe. A thread that Rust did not
//!   start gets that stack at its first span. If it has no span, only its first signal can give it one, and that takes
//!   up to 12 KiB of the stack that it interrupts. So a thread that has been within 16 KiB of its stack's end by the
//!   time it is found has no samples, with a notice.
//! - A forked child has no timers until it starts a recording of its own, and `exec` deletes them.
//! - A thread that blocks SIGURG has no samples, and nor do Tracewright's own. A new thread has none until it is found,
//!   which takes up to 100 ms, and about 8 ms while threads keep starting. If over a tenth of the CPU time goes
//!   unsampled, the profile counts it among the lost samples and warns.
//!
//! # Names
//!
//! Names are looked up while the program runs, so a profile reads on any machine. They come from each file's symbols,
//! or from a debug file of the same build: one under `/usr/lib/debug/.build-id`, or the one that the file's debug link
//! names beside it. Rust's and C++'s names are demangled.
//!
//! - A function that was inlined counts as its caller.
//! - A function without a symbol goes by its module and the offset of its start, as `server+0x4f1a0`. Text lists those
//!   only with `--top`. `addr2line -fCe` names it from an unstripped copy. A profile of a stripped program warns of
//!   this.
//! - A sample in a library that another may have replaced within 100 ms goes by `(unloaded library)`.
//! - A stack that cannot be followed to its thread's start begins with `(outer frames unknown)`.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"), not(tracewright_portable)))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"), not(tracewright_portable))))]
#[path = "portable.rs"]
mod system;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::system::StackSampler;

    /// The high half of the value that the sampler's signals carry. The low half is the id of their thread.
    pub const SIGNAL_TAG: u64 = 0x7457_7374 << 32;
}
