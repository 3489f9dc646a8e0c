//! Lets background threads sleep for as long as the host is idle, and wakes them when it is not.
//!
//! A background thread *listens*, and the next of the host's threads to do anything that is recorded *notes* its work.
//! That ends the listening, so a busy host pays one load of a flag that seldom changes.

use std::mem;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::lock::Lock;
use crate::rank::Rank;
use crate::signals::is_own_thread;

/// Aligned, so that no write to a neighbour costs every thread a cache miss.
#[repr(align(128))]
struct Flag(AtomicBool);

static IS_LISTENING: Flag = Flag(AtomicBool::new(false));
static NOTES: AtomicU64 = AtomicU64::new(0);
static SLEEPERS: Lock<Vec<Thread>> =
    Lock::reset_in_child(Rank::Pool, Vec::new(), |sleepers| mem::forget(mem::take(sleepers)));

/// Says that the host is at work. It neither waits nor allocates, so an allocator or a signal handler may call it.
#[inline(always)]
pub fn note_work() {
    if IS_LISTENING.0.load(Relaxed) {
        note_heard_work();
    }
}

#[cold]
#[inline(never)]
fn note_heard_work() {
    // The host's allocator may record on Tracewright's own threads, which would then keep themselves awake.
    if !is_own_thread() && IS_LISTENING.0.swap(false, SeqCst) {
        wake_sleepers();
    }
}

/// Counts as a note of work. It is for a background thread that has found the host at work in another way.
pub fn wake_sleepers() {
    NOTES.fetch_add(1, SeqCst);
    match SLEEPERS.try_lock() {
        Some(sleepers) => sleepers.iter().for_each(Thread::unpark),
        // The next piece of work tries again.
        None => IS_LISTENING.0.store(true, SeqCst),
    }
}

/// Has the host's next piece of work counted among the [`notes`].
pub fn listen() {
    // A lock that has never been taken cannot be tried.
    drop(SLEEPERS.lock());
    IS_LISTENING.0.store(true, SeqCst);
}

/// How many times work has been noted.
pub fn notes() -> u64 {
    NOTES.load(SeqCst)
}

/// Parks the calling thread for up to `limit`, unless or until there are more [`notes`] than `known_notes`.
pub fn sleep_until_work(known_notes: u64, limit: Duration) {
    let own = thread::current();
    if let Some(mut sleepers) = SLEEPERS.lock() {
        sleepers.push(own.clone());
    }
    if notes() == known_notes {
        thread::park_timeout(limit);
    }
    if let Some(mut sleepers) = SLEEPERS.lock() {
        sleepers.retain(|sleeper| sleeper.id() != own.id());
    }
}
