//! Lets background threads sleep for as long as the host is idle, and wakes them when it is not.
//!
//! A background thread *listens*, and the next of the host's threads to do anything that is recorded *notes* its work.
//! That ends the listening, so a busy host pays one load of a flag that seldom changes.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use crate::lock::Lock;
use crate::rank::LockRank;
use crate::signals::is_own_thread;

/// Two threads sleep here, and two more may while those are ending.
const MAX_SLEEPERS: usize = 4;
/// A sleeper that finds no place is not woken, so it sleeps no longer than this.
const UNWATCHED_SLEEP: Duration = Duration::from_millis(20);
const FREE: *mut Thread = ptr::null_mut();
const BEING_WOKEN: *mut Thread = ptr::dangling_mut();

/// Aligned, so that no write to a neighbour costs every thread a cache miss.
#[repr(align(128))]
struct Flag(AtomicBool);

static IS_LISTENING: Flag = Flag(AtomicBool::new(false));
static NOTES: AtomicU64 = AtomicU64::new(0);
/// The nanoseconds from [`ORIGIN`] to the last time that a sleeper was woken, or 0.
static LAST_WAKING: AtomicU64 = AtomicU64::new(0);
static ORIGIN: OnceBox<Instant> = OnceBox::new();
/// Besides the two constants above, a place may point to a sleeper's handle. Whoever replaces that pointer with
/// [`BEING_WOKEN`] may use the handle until it puts the pointer back. A signal handler may do so, which rules out a lock.
static SLEEPERS: [AtomicPtr<Thread>; MAX_SLEEPERS] = [const { AtomicPtr::new(FREE) }; MAX_SLEEPERS];
/// The child of a `fork` has none of its parent's sleepers.
static FORGETS_SLEEPERS_IN_CHILD: Lock<()> =
    Lock::reset_in_child(LockRank::Pool, (), |()| SLEEPERS.iter().for_each(|place| place.store(FREE, SeqCst)));

/// Says that the host is at work, unless this is one of Tracewright's own threads. The host's allocator may count or
/// record on those, and they would keep themselves awake.
#[inline(always)]
pub fn note_work() {
    #[cold]
    #[inline(never)]
    fn unless_own_thread() {
        if !is_own_thread() {
            note_work_of_any_thread();
        }
    }
    if IS_LISTENING.0.load(Relaxed) {
        unless_own_thread();
    }
}

/// Says that the host is at work. A signal handler may call this on any thread: it neither waits nor allocates, and it
/// reads no thread-local, whose first use allocates in a library that was loaded with `dlopen`.
pub fn note_work_of_any_thread() {
    if IS_LISTENING.0.load(Relaxed) && IS_LISTENING.0.swap(false, SeqCst) {
        wake_sleepers();
    }
}

/// Counts as a note of work. It is for a background thread that has found the host at work in another way.
pub fn wake_sleepers() {
    if let Some(origin) = ORIGIN.get()
        && SLEEPERS.iter().any(|place| place.load(SeqCst) != FREE)
    {
        LAST_WAKING.store(origin.elapsed().as_nanos() as u64, SeqCst);
    }
    NOTES.fetch_add(1, SeqCst);
    for place in &SLEEPERS {
        let sleeper = place.load(SeqCst);
        if sleeper != FREE
            && sleeper != BEING_WOKEN
            && place.compare_exchange(sleeper, BEING_WOKEN, SeqCst, SeqCst).is_ok()
        {
            // SAFETY: the sleeper keeps its handle until it has taken this pointer out of the place again.
            unsafe { &*sleeper }.unpark();
            // This fails only in the child of a `fork` by a signal handler, where the place has been freed.
            let _ = place.compare_exchange(BEING_WOKEN, sleeper, SeqCst, SeqCst);
        }
    }
}

/// How long ago the host's work last woke a sleeper, if it ever has.
pub fn time_since_waking() -> Option<Duration> {
    let nanos = LAST_WAKING.load(SeqCst);
    if nanos == 0 { None } else { ORIGIN.get()?.elapsed().checked_sub(Duration::from_nanos(nanos)) }
}

/// Has the host's next piece of work counted among the [`notes`].
pub fn listen() {
    IS_LISTENING.0.store(true, SeqCst);
}

/// How many times work has been noted.
pub fn notes() -> u64 {
    NOTES.load(SeqCst)
}

/// Parks the calling thread for up to `limit`, unless or until there are more [`notes`] than `known_notes`.
pub fn sleep_until_work(known_notes: u64, limit: Duration) {
    /// The thread that wakes this one often loses its CPU to it, and must run again to put the pointer back.
    const PAUSE_FOR_THE_WAKER: Duration = Duration::from_micros(50);
    // A `fork` knows of a lock once it has been taken.
    drop(FORGETS_SLEEPERS_IN_CHILD.lock());
    ORIGIN.get_or_init(|| Instant::now().into());
    let own = thread::current();
    let pointer = ptr::from_ref(&own).cast_mut();
    let place = SLEEPERS.iter().find(|place| place.compare_exchange(FREE, pointer, SeqCst, SeqCst).is_ok());
    if notes() == known_notes {
        thread::park_timeout(if place.is_some() { limit } else { limit.min(UNWATCHED_SLEEP) });
    }
    while place.is_some_and(|place| place.compare_exchange(pointer, FREE, SeqCst, SeqCst).is_err()) {
        thread::sleep(PAUSE_FOR_THE_WAKER);
    }
}
