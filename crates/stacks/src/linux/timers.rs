//! A timer on each thread's CPU clock.
//!
//! Such a timer only runs while its thread does, and the kernel signals the thread on its way back to user code. So a
//! sleeping thread is never woken, and no system call fails with EINTR. The exception is `io_uring_enter`, which sends
//! such signals while it waits, so a thread that is seen there is [exempt](Exemption). Nothing announces a new thread,
//! so the list of threads is read again and again.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, mem, process, ptr};

use tracewright_process::internal::{CpuClock, clock_id, cpu_time, thread_ids};

use super::maps::GuardedRegions;
use super::signal::SIGNAL;
use super::signal_stacks;
use crate::internal::SIGNAL_TAG;

/// Each timer takes one of the user's queued signals, which the program may need too.
const MAX_TIMERS: usize = 4096;
/// Listing takes about this long for each thread, and may take a thousandth of the time.
const LISTING_COST_OF_A_THREAD: Duration = Duration::from_nanos(500);
/// Reading the mappings, for a look at new threads' stacks, may take one part in so many of the time.
const MAPPINGS_TAKE_ONE_PART_IN: u32 = 50;
const MAX_CALLS_CHECKED_IN_A_ROUND: usize = 64;

/// Why a thread is not sampled.
#[derive(Clone, Copy, Debug)]
pub(super) enum Exemption {
    InterruptedCall,
    NoRoom,
}

/// Whether each exemption has been made since [`take_warnings`] last asked.
static EXEMPTIONS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

pub(super) fn take_warnings() -> impl Iterator<Item = &'static str> {
    let warnings = [
        "A thread has no stack samples, since it waits in `io_uring_enter` or another call that their signal would \
         interrupt.",
        "A thread has no stack samples, since its stack may have no room for their signal. Give it a larger stack.",
    ];
    EXEMPTIONS.iter().zip(warnings).filter(|(is_made, _)| is_made.swap(false, Relaxed)).map(|(_, warning)| warning)
}

/// Stops the timer that has this id. A signal handler may call this.
pub(super) fn stop_for_good(id: c_int, why: Exemption) {
    set_times(id, 0, 0);
    EXEMPTIONS[why as usize].store(true, Relaxed);
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// By the system's id of the thread.
    threads: BTreeMap<u32, Thread>,
    /// The CPU time between two samples. It keeps its last value while the timers are off.
    period: Duration,
    is_on: bool,
    next_listing: Option<Instant>,
}

#[derive(Debug)]
struct Thread {
    /// `None` if the thread is exempt.
    timer: Option<Timer>,
    has_new_samples: bool,
    /// How many times it had gone to sleep by its last sample.
    waits: Option<u64>,
}

impl Timers {
    pub(super) fn period(&self) -> Duration {
        self.period
    }

    /// `None` deletes the timers.
    pub(super) fn set_rate(&mut self, hz: Option<u32>) {
        self.is_on = hz.is_some();
        signal_stacks::set_sampling(self.is_on);
        let Some(period) = hz.map(|hz| Duration::from_secs(1) / hz) else { return self.threads.clear() };
        if mem::replace(&mut self.period, period) != period {
            for timer in
                self.threads.values().filter_map(|thread| thread.timer.as_ref()).filter(|timer| timer.is_running())
            {
                timer.start(period);
            }
        }
    }

    /// With thousands of threads, most rounds leave the listing out.
    pub(super) fn find_threads_if_affordable(&mut self) -> bool {
        self.next_listing.is_none_or(|next| Instant::now() >= next) && self.find_threads()
    }

    /// Returns whether there were new ones.
    pub(super) fn find_threads(&mut self) -> bool {
        let Some(ids) = self.is_on.then(thread_ids).flatten() else { return false };
        let live: BTreeSet<_> = ids.map(|id| id as u32).collect();
        self.next_listing = Some(Instant::now() + 1000 * LISTING_COST_OF_A_THREAD * live.len() as u32);
        let before = self.threads.len();
        self.threads.retain(|id, _| live.contains(id));
        let known = self.threads.len();
        if known < before || before == 0 {
            signal_stacks::free_unused();
        }
        let new: Vec<_> =
            live.into_iter().filter(|id| !self.threads.contains_key(id)).take(MAX_TIMERS - known).collect();
        if new.is_empty() {
            return false;
        }
        let began = cpu_time(CpuClock::Own).unwrap_or_default();
        let regions = GuardedRegions::read();
        let cost = cpu_time(CpuClock::Own).unwrap_or_default().saturating_sub(began);
        self.next_listing = self.next_listing.max(Some(Instant::now() + cost * MAPPINGS_TAKE_ONE_PART_IN));
        for id in new {
            let timer = if let Some(why) = exemption(id, &regions) {
                EXEMPTIONS[why as usize].store(true, Relaxed);
                None
            } else if let Some(timer) = Timer::of_thread(id) {
                timer.start(self.period);
                Some(timer)
            } else {
                continue;
            };
            self.threads.insert(id, Thread { timer, has_new_samples: false, waits: None });
        }
        self.threads.len() > known
    }

    /// Whether the thread has slept since its sample before, given its count of sleeps now.
    pub(super) fn has_waited(&mut self, thread: u32, waits: u64) -> bool {
        let Some(thread) = self.threads.get_mut(&thread) else { return true };
        thread.has_new_samples = true;
        thread.waits.replace(waits) != Some(waits)
    }

    /// Exempts the threads that have run lately, and are now in `io_uring_enter`.
    pub(super) fn check_calls(&mut self) {
        let busy = self.threads.iter_mut().filter(|(_, thread)| thread.has_new_samples);
        for (&id, thread) in busy.take(MAX_CALLS_CHECKED_IN_A_ROUND) {
            thread.has_new_samples = false;
            if is_in_io_uring(id) {
                thread.timer = None;
                EXEMPTIONS[Exemption::InterruptedCall as usize].store(true, Relaxed);
            }
        }
    }
}

fn exemption(thread: u32, regions: &GuardedRegions) -> Option<Exemption> {
    if is_in_io_uring(thread) {
        Some(Exemption::InterruptedCall)
    } else {
        (!signal_stacks::has_room(thread, regions)).then_some(Exemption::NoRoom)
    }
}

/// The kernel's file starts with the number of the call that a blocked thread is in.
fn is_in_io_uring(thread: u32) -> bool {
    let call = fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).unwrap_or_default();
    call.split(' ').next().and_then(|number| number.parse().ok()) == Some(libc::SYS_io_uring_enter)
}

/// Zeros stop the timer.
fn set_times(id: c_int, first_nanos: u64, period_nanos: u64) {
    let time =
        |nanos: u64| libc::timespec { tv_sec: (nanos / 1_000_000_000) as _, tv_nsec: (nanos % 1_000_000_000) as _ };
    let times = libc::itimerspec { it_interval: time(period_nanos), it_value: time(first_nanos) };
    // SAFETY: the pointer is to live times, and the null one asks for nothing back.
    unsafe { libc::syscall(libc::SYS_timer_settime, id, 0, &raw const times, 0_usize) };
}

#[derive(Debug)]
struct Timer {
    id: c_int,
    /// The child of a `fork` has no timers, and may give this id to one of its own.
    process: u32,
}

impl Timer {
    /// `None` if the thread has exited, or the user may have no more timers.
    fn of_thread(thread: u32) -> Option<Self> {
        let (clock, mut id) = (clock_id(CpuClock::Thread(thread.into()))?, 0);
        // SAFETY: the event is plain data, and both pointers are to live values.
        let result = unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = thread as c_int;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut((SIGNAL_TAG | u64::from(thread)) as usize);
            libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut id)
        };
        (result == 0).then(|| Self { id, process: process::id() })
    }

    /// The first sample comes after a random part of the period, so that brief threads get their fair share.
    fn start(&self, period: Duration) {
        let nanos = period.as_nanos() as u64;
        set_times(self.id, fastrand::u64(1..=nanos), nanos);
    }

    /// False once its handler has [stopped it](stop_for_good).
    fn is_running(&self) -> bool {
        // SAFETY: the times are plain data, and the pointer is to them.
        let times = unsafe {
            let mut times: libc::itimerspec = mem::zeroed();
            libc::syscall(libc::SYS_timer_gettime, self.id, &raw mut times);
            times
        };
        (times.it_interval.tv_sec, times.it_interval.tv_nsec) != (0, 0)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if self.process == process::id() {
            // SAFETY: the call takes no pointer, and the timer is ours.
            unsafe { libc::syscall(libc::SYS_timer_delete, self.id) };
        }
    }
}
