//! Whether a background thread can run beside the thread that starts it.

/// How many cores the calling thread may run on. It is far quicker than the standard library's answer, which also
/// reads the cgroup's quota. `None` if the system does not say.
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
pub fn cores_allowed() -> Option<usize> {
    // SAFETY: the set is plain data, and the call writes no more than its size.
    unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) == 0).then(|| libc::CPU_COUNT(&cores) as usize)
    }
}

/// This system does not say.
#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
pub fn cores_allowed() -> Option<usize> {
    None
}
