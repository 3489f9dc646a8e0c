//! What the kernel has counted for threads and the process. Only Linux says; elsewhere every answer is `None` or 0.

use std::time::Duration;

/// The running totals of a thread or the process, other than its CPU time.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The CPU time in the kernel. It is sampled at the scheduler's ticks.
    pub kernel_time: Duration,
    /// Page faults that needed no disk.
    pub minor_faults: u64,
    /// Page faults that waited for a disk.
    pub major_faults: u64,
    /// The times that it went to sleep.
    pub voluntary_switches: u64,
    /// The times that it was taken off a CPU.
    pub involuntary_switches: u64,
}

/// Which CPU time to read.
#[derive(Clone, Copy, Debug)]
pub enum CpuClock {
    /// The calling thread's.
    Own,
    /// That of all threads, those that have exited too. Reading it takes longer with more threads.
    Process,
    /// That of the thread with this id. There is none unless it is a live thread of this process.
    Thread(u64),
    /// The part of that thread's time outside the kernel. It is sampled at the scheduler's ticks.
    ThreadInUserCode(u64),
}

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
pub use self::system::clock_id;
pub use self::system::{cpu_time, own_id, own_usage, process_usage};

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
mod system {
    use std::mem::MaybeUninit;

    use super::{CpuClock, Duration, Usage};

    /// The calling thread's totals. A signal handler may ask.
    pub fn own_usage() -> Option<Usage> {
        counts(libc::RUSAGE_THREAD)
    }

    /// The totals of all threads. Reading them takes longer with more threads.
    pub fn process_usage() -> Option<Usage> {
        counts(libc::RUSAGE_SELF)
    }

    fn counts(whose: libc::c_int) -> Option<Usage> {
        let mut usage = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for one `rusage`, which is filled in on success.
        let usage = unsafe { (libc::getrusage(whose, usage.as_mut_ptr()) == 0).then(|| usage.assume_init()) }?;
        Some(Usage {
            kernel_time: Duration::new(usage.ru_stime.tv_sec as u64, usage.ru_stime.tv_usec as u32 * 1000),
            minor_faults: usage.ru_minflt as u64,
            major_faults: usage.ru_majflt as u64,
            voluntary_switches: usage.ru_nvcsw as u64,
            involuntary_switches: usage.ru_nivcsw as u64,
        })
    }

    /// The system's id of the calling thread.
    pub fn own_id() -> u64 {
        // SAFETY: `gettid` takes no arguments and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u64 }
    }

    /// The kernel's number for a clock.
    pub fn clock_id(clock: CpuClock) -> Option<libc::clockid_t> {
        // How the kernel numbers a thread's clocks. `pthread_getcpuclockid` does the same, but needs a handle.
        let of_thread = |id, kind| Some(!libc::clockid_t::try_from(id).ok()? << 3 | kind);
        match clock {
            CpuClock::Own => Some(libc::CLOCK_THREAD_CPUTIME_ID),
            CpuClock::Process => Some(libc::CLOCK_PROCESS_CPUTIME_ID),
            CpuClock::Thread(id) => of_thread(id, 0b110),
            CpuClock::ThreadInUserCode(id) => of_thread(id, 0b101),
        }
    }

    /// The running total of a clock.
    pub fn cpu_time(clock: CpuClock) -> Option<Duration> {
        let clock = clock_id(clock)?;
        let mut time = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for one `timespec`, which is filled in on success.
        let time = unsafe { (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init()) }?;
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod system {
    use super::{CpuClock, Duration, Usage};

    /// This system does not say.
    pub fn own_usage() -> Option<Usage> {
        None
    }

    /// This system does not say.
    pub fn process_usage() -> Option<Usage> {
        None
    }

    /// This system does not say.
    pub fn own_id() -> u64 {
        0
    }

    /// This system does not say.
    pub fn cpu_time(_clock: CpuClock) -> Option<Duration> {
        None
    }
}

const THREADS: &str = "/proc/self/task";

/// The system's ids of the process's live threads.
pub fn thread_ids() -> Option<impl Iterator<Item = u64>> {
    Some(std::fs::read_dir(THREADS).ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

/// The system's name for a thread, or nothing.
pub fn thread_name(id: u64) -> String {
    let line = std::fs::read(format!("{THREADS}/{id}/comm")).unwrap_or_default();
    String::from_utf8_lossy(line.trim_ascii_end()).into()
}
