//! A timer on each thread's CPU clock.
//!
//! Such a timer only runs while its thread does, and the kernel signals the thread on its way back to user code. So a
//! sleeping thread is never woken, and no system call fails with EINTR. Nothing announces a new thread, so the list of
//! threads is read again and again.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{mem, process, ptr};

use tracewright_traceme::internal::{Clock, clock_id, thread_ids};

use super::signal::SIGNAL;
use crate::internal::SIGNAL_TAG;

/// Each timer takes one of the user's queued signals, which the program may need too.
const MAX_TIMERS: usize = 4096;
/// Listing takes about this long for each thread, and may take a thousandth of the time.
const LISTING_COST_OF_A_THREAD: Duration = Duration::from_nanos(500);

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
    timer: Timer,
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
        let Some(period) = hz.map(|hz| Duration::from_secs(1) / hz) else { return self.threads.clear() };
        if mem::replace(&mut self.period, period) != period {
            self.threads.values().for_each(|thread| thread.timer.start(period));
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
        self.threads.retain(|id, _| live.contains(id));
        let known = self.threads.len();
        for id in live {
            if self.threads.len() < MAX_TIMERS
                && !self.threads.contains_key(&id)
                && let Some(timer) = Timer::of_thread(id)
            {
                timer.start(self.period);
                self.threads.insert(id, Thread { timer, waits: None });
            }
        }
        self.threads.len() > known
    }

    /// Whether the thread has slept since its sample before, given its count of sleeps now.
    pub(super) fn has_waited(&mut self, thread: u32, waits: u64) -> bool {
        self.threads.get_mut(&thread).is_none_or(|thread| thread.waits.replace(waits) != Some(waits))
    }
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
        let (clock, mut id) = (clock_id(Clock::Thread(thread.into()))?, 0);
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
        let time =
            |nanos: u64| libc::timespec { tv_sec: (nanos / 1_000_000_000) as _, tv_nsec: (nanos % 1_000_000_000) as _ };
        let nanos = period.as_nanos() as u64;
        let times = libc::itimerspec { it_interval: time(nanos), it_value: time(fastrand::u64(1..=nanos)) };
        // SAFETY: the pointer is to live times, and the null one asks for nothing back.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.id, 0, &raw const times, 0_usize) };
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
