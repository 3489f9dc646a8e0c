//! What a background thread needs to know and to say, in order to use only CPU time that the host has to spare.

pub use self::system::{cores_allowed, never_preempt};

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
mod system {
    use std::mem;

    /// How many cores the calling thread may run on. `None` if the system does not say.
    pub fn cores_allowed() -> Option<usize> {
        // SAFETY: the set is plain data, and the call writes no more than its size.
        unsafe {
            let mut cores: libc::cpu_set_t = mem::zeroed();
            (libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) == 0).then(|| libc::CPU_COUNT(&cores) as usize)
        }
    }

    /// Has the calling thread wait its turn when it wakes, instead of taking a busy core. It keeps its usual share,
    /// since a thread that could be starved might hold a lock that the host needs.
    pub fn never_preempt() {
        // SAFETY: the parameters are plain data, and the call only reads them.
        unsafe { libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &mem::zeroed()) };
    }
}

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod system {
    /// This system does not say.
    pub fn cores_allowed() -> Option<usize> {
        None
    }

    /// Does nothing.
    pub fn never_preempt() {}
}
