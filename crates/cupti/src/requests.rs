//! How recordings, CUPTI's callbacks and the process's exit reach the tracer's thread.
//!
//! A signal's handler may call `exit` while the allocator is locked. So the way from there to the thread takes no lock
//! whose holder allocates. It is no channel either, since waiting on one leaves a value that `exit` would free.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, mem};

use tracewright_process::internal::{Background, Lock, LockRank};

use crate::store::Store;

/// Nobody waits longer for the tracer's thread, which a driver that has hung can hold for ever.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(3);

// The child of a `fork` has neither the thread nor its work.
static THREAD: Lock<Option<Thread>> = Lock::reset_in_child(LockRank::Source, None, |thread| mem::forget(thread.take()));
static QUEUE: Lock<VecDeque<(u64, Request)>> = Lock::reset_in_child(LockRank::Setup, VecDeque::new(), |queue| {
    mem::forget(mem::take(queue));
    LAST_OVERDUE.store(0, SeqCst);
});

// Requests are numbered from 1, and are met in that order.
static LAST_ASKED: AtomicU64 = AtomicU64::new(0);
static LAST_MET: AtomicU64 = AtomicU64::new(0);
static LAST_OVERDUE: AtomicU64 = AtomicU64::new(0);

pub(crate) enum Request {
    /// Put the work from now on in this store too.
    Join(Arc<Mutex<Store>>),
    /// Store all the work that has been launched so far.
    Collect,
    Leave(Arc<Mutex<Store>>),
}

/// Starts the thread unless it is running. It lasts as long as the process, so that one recording's subscription has
/// always ended before the next one's begins.
pub(crate) fn start_thread(run: fn()) -> io::Result<()> {
    let _one_at_a_time = QUEUE.lock().ok_or(io::ErrorKind::Deadlock)?;
    if THREAD.lock().is_some_and(|thread| thread.is_none()) {
        let started = Background::spawn("gpu-tracer", move |_| run())?.detached().thread().cloned();
        *THREAD.lock().ok_or(io::ErrorKind::Deadlock)? = started;
    }
    Ok(())
}

/// Returns whether the request was met in time. If not, it is still met later, and nobody waits meanwhile.
pub(crate) fn ask(request: Request) -> bool {
    let Some(mut queue) = QUEUE.lock() else { return false };
    let number = LAST_ASKED.fetch_add(1, SeqCst) + 1;
    queue.push_back((number, request));
    drop(queue);
    let is_met = wake_and_wait(|| LAST_MET.load(SeqCst) >= number);
    if !is_met {
        LAST_OVERDUE.fetch_max(number, SeqCst);
    }
    is_met
}

/// Returns whether this process has the thread.
pub(crate) fn wake() -> bool {
    let Some(Some(thread)) = THREAD.lock().as_deref().cloned() else { return false };
    thread.unpark();
    true
}

/// Returns whether `is_done` has come true in time. It does not allocate, and does not wait for a thread that is stuck.
pub(crate) fn wake_and_wait(is_done: impl Fn() -> bool) -> bool {
    let (began, is_stuck) = (Instant::now(), LAST_OVERDUE.load(SeqCst) > LAST_MET.load(SeqCst));
    if wake() && !is_stuck {
        while !is_done() && began.elapsed() < LONGEST_WAIT {
            thread::sleep(Duration::from_micros(200));
        }
    }
    is_done()
}

/// Has `serve` meet each request, oldest first, until none is waiting.
pub(crate) fn serve_all(mut serve: impl FnMut(Request)) {
    while let Some((number, request)) = QUEUE.lock().and_then(|mut queue| queue.pop_front()) {
        serve(request);
        LAST_MET.store(number, SeqCst);
    }
}
