//! What the kernel has counted for threads and the process. Only Linux says; elsewhere every answer is `None` or 0.

use std::time::Duration;

use tracewright_record::internal::keys::USAGE;

/// The calling thread's running totals, in the order of their keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage(pub(crate) [u64; USAGE.len()]);

/// The running totals of a thread or the process, other than its CPU time.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// The CPU time in the kernel. It is sampled at the scheduler's ticks.
    pub kernel_time: Duration,
    /// Page faults that needed no disk.
    pub minor_faults: u64,
    /// Page faults that waited for a disk.
    pub major_faults: u64,
    voluntary_switches: u64,
    involuntary_switches: u64,
}

/// Which CPU time to read.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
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
pub use self::system::{cpu_time, own_id, process_counts};

/// How many times the calling thread has gone to sleep. A signal handler may ask.
pub fn own_waits() -> Option<u64> {
    system::own_counts().map(|counts| counts.voluntary_switches)
}

pub(crate) fn own_usage() -> Option<Usage> {
    // The CPU time among the counts can be a scheduler tick old, and reading this clock brings it up to date.
    let cpu = cpu_time(Clock::Own)?.as_nanos() as u64;
    let Counts { kernel_time, minor_faults, major_faults, voluntary_switches, involuntary_switches } =
        system::own_counts()?;
    let kernel = kernel_time.as_nanos() as u64;
    Some(Usage([cpu, kernel, minor_faults, major_faults, voluntary_switches, involuntary_switches]))
}

#[cfg(all(target_os = "linux", not(tracewright_portable)))]
#[allow(unsafe_code)]
mod system {
    use std::mem::MaybeUninit;

    use super::{Clock, Counts, Duration};

    pub(super) fn own_counts() -> Option<Counts> {
        counts(libc::RUSAGE_THREAD)
    }

    /// The totals of all threads. Reading them takes longer with more threads.
    pub fn process_counts() -> Option<Counts> {
        counts(libc::RUSAGE_SELF)
    }

    fn counts(whose: libc::c_int) -> Option<Counts> {
        let mut usage = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for one `rusage`, which is filled in on success.
        let usage = unsafe { (libc::getrusage(whose, usage.as_mut_ptr()) == 0).then(|| usage.assume_init()) }?;
        Some(Counts {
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
    pub fn clock_id(clock: Clock) -> Option<libc::clockid_t> {
        // How the kernel numbers a thread's clocks. `pthread_getcpuclockid` does the same, but needs a handle.
        let of_thread = |id, kind| Some(!libc::clockid_t::try_from(id).ok()? << 3 | kind);
        match clock {
            Clock::Own => Some(libc::CLOCK_THREAD_CPUTIME_ID),
            Clock::Process => Some(libc::CLOCK_PROCESS_CPUTIME_ID),
            Clock::Thread(id) => of_thread(id, 0b110),
            Clock::ThreadInUserCode(id) => of_thread(id, 0b101),
        }
    }

    /// The running total of a clock.
    pub fn cpu_time(clock: Clock) -> Option<Duration> {
        let clock = clock_id(clock)?;
        let mut time = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for one `timespec`, which is filled in on success.
        let time = unsafe { (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init()) }?;
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
mod system {
    use super::{Clock, Counts, Duration};

    pub(super) fn own_counts() -> Option<Counts> {
        None
    }

    /// This system does not say.
    pub fn process_counts() -> Option<Counts> {
        None
    }

    /// This system does not say.
    pub fn own_id() -> u64 {
        0
    }

    /// This system does not say.
    pub fn cpu_time(_clock: Clock) -> Option<Duration> {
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
