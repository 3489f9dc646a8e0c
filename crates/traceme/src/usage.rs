//! What the kernel has counted for threads. Only Linux says; elsewhere every answer is `None` or 0.

use std::time::Duration;

use tracewright_record::internal::keys::USAGE;

pub(crate) use self::system::*;

/// The calling thread's running totals, in the order of their keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage(pub(crate) [u64; USAGE.len()]);

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
mod system {
    use std::mem::MaybeUninit;

    use super::{Duration, Usage};

    pub(crate) fn own_usage() -> Option<Usage> {
        // The CPU time in `rusage` can be a scheduler tick old, and reading this clock brings it up to date.
        let cpu = own_cpu_time()?;
        let mut usage = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for one `rusage`, which is filled in on success.
        let usage =
            unsafe { (libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr()) == 0).then(|| usage.assume_init()) }?;
        let kernel = usage.ru_stime.tv_sec as u64 * 1_000_000_000 + usage.ru_stime.tv_usec as u64 * 1000;
        let [minor, major, voluntary, involuntary] =
            [usage.ru_minflt, usage.ru_majflt, usage.ru_nvcsw, usage.ru_nivcsw].map(|count| count as u64);
        Some(Usage([cpu.as_nanos() as u64, kernel, minor, major, voluntary, involuntary]))
    }

    pub(crate) fn own_id() -> u64 {
        // SAFETY: `gettid` takes no arguments and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u64 }
    }

    pub(crate) fn own_cpu_time() -> Option<Duration> {
        read(libc::CLOCK_THREAD_CPUTIME_ID)
    }

    /// Over all threads, those that have exited too.
    pub(crate) fn process_cpu_time() -> Option<Duration> {
        read(libc::CLOCK_PROCESS_CPUTIME_ID)
    }

    /// `None` unless `id` is a live thread of this process.
    pub(crate) fn thread_cpu_time(id: u64) -> Option<Duration> {
        // How the kernel numbers a thread's clock. `pthread_getcpuclockid` does the same, but needs a handle.
        const THREAD_SCHEDULER_CLOCK: libc::clockid_t = 0b110;
        read(!libc::clockid_t::try_from(id).ok()? << 3 | THREAD_SCHEDULER_CLOCK)
    }

    fn read(clock: libc::clockid_t) -> Option<Duration> {
        let mut time = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for one `timespec`, which is filled in on success.
        let time = unsafe { (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init()) }?;
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod system {
    use super::{Duration, Usage};

    pub(crate) fn own_usage() -> Option<Usage> {
        None
    }

    pub(crate) fn own_id() -> u64 {
        0
    }

    pub(crate) fn own_cpu_time() -> Option<Duration> {
        None
    }

    pub(crate) fn process_cpu_time() -> Option<Duration> {
        None
    }

    pub(crate) fn thread_cpu_time(_id: u64) -> Option<Duration> {
        None
    }
}
