//! Keeps the destructors of thread-local values out of the process's exit.
//!
//! `exit` runs the calling thread's destructors before anything else, and so before a deadline can be set. If it was
//! called from a signal's handler, as a rule on the main thread, the allocator may be locked, and a destructor would hang.

use std::mem::ManuallyDrop;
use std::ops::Deref;

/// A thread-local value that is dropped with its thread, unless that is the main thread.
#[derive(Debug)]
pub struct UntilExit<T>(ManuallyDrop<T>);

impl<T> UntilExit<T> {
    /// Wraps a value.
    pub const fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for UntilExit<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

#[allow(unsafe_code)]
impl<T> Drop for UntilExit<T> {
    fn drop(&mut self) {
        // SAFETY: the call takes no arguments and cannot fail.
        #[cfg(target_os = "linux")]
        if unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id() {
            return;
        }
        // SAFETY: the value is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) };
    }
}
