//! The one kind of thread that Tracewright starts for work that outlasts a call.
//!
//! Such a thread has the host's signals blocked. The child of a `fork` inherits the handle but not the
//! thread, so there the handle does nothing, and never waits.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};
use std::{io, mem, process, ptr};

use crate::signals::{self, HostSignals};
use crate::usage::{own_id, thread_ids, thread_name};

/// The system's ids of the first so many background threads that are running. A free place has 0.
static RUNNING: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
/// How many have been started, and are not among those yet. The upper half is the process's id, since a `fork` copies it.
static STARTING: AtomicU64 = AtomicU64::new(0);
const LONGEST_START: Duration = Duration::from_secs(2);

thread_local! {
    /// The state of the background thread that this is, or null. Unlike `thread::current`, it can be
    /// read while the process exits.
    static OWN_STATE: Cell<*const State> = const { Cell::new(ptr::null()) };
}

/// Whether the thread with this id of the system's is a background thread. A program's may have the same name as one.
pub fn is_background(id: u64) -> bool {
    RUNNING.iter().any(|running| running.load(SeqCst) == id)
}

/// Makes the calling thread count as a background thread, or no longer. It is for threads that a library starts for us.
pub fn set_background(is_background: bool) {
    let (from, to) = if is_background { (0, own_id()) } else { (own_id(), 0) };
    RUNNING.iter().find(|place| place.compare_exchange(from, to, SeqCst, SeqCst).is_ok());
}

/// Whether a thread of this name is not ours, and so is as a rule that of another library's copy of Tracewright.
pub fn has_namesake_of_own_thread(name: &str) -> bool {
    // A thread of ours has its name a moment before it counts as ours.
    let began = Instant::now();
    while starting_here(STARTING.load(SeqCst)) > 0 && began.elapsed() < LONGEST_START {
        thread::sleep(Duration::from_micros(100));
    }
    thread_ids().into_iter().flatten().any(|id| !is_background(id) && thread_name(id) == name)
}

fn starting_here(word: u64) -> u32 {
    if word >> 32 == process::id().into() { word as u32 } else { 0 }
}

#[derive(Debug, Default)]
struct State {
    is_stop_requested: AtomicBool,
    is_finished: Mutex<bool>,
    finished: Condvar,
}

/// A thread that is asked to stop, and is waited for, when this is dropped.
#[derive(Debug)]
pub struct Background<T> {
    /// `None` once it has been joined.
    thread: Option<JoinHandle<T>>,
    state: Arc<State>,
    process: u32,
    waits_on_drop: bool,
}

/// Tells a background thread's work when its owner wants it to end.
#[derive(Debug)]
pub struct StopRequest(Arc<State>);

impl StopRequest {
    /// Whether the owner has asked. Asking also unparks the thread.
    pub fn is_made(&self) -> bool {
        self.0.is_stop_requested.load(SeqCst)
    }

    /// Sleeps for `duration`, or until the owner asks. Returns whether the owner has asked.
    pub fn comes_within(&self, duration: Duration) -> bool {
        let began = Instant::now();
        while !self.is_made() {
            let Some(left) = duration.checked_sub(began.elapsed()) else { return false };
            thread::park_timeout(left);
        }
        true
    }
}

/// The work has ended when its request goes, even if the work panicked.
impl Drop for StopRequest {
    fn drop(&mut self) {
        *self.0.is_finished.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.finished.notify_all();
    }
}

impl<T: Send + 'static> Background<T> {
    /// Starts a thread of this name.
    ///
    /// # Errors
    ///
    /// If the system gives no thread.
    pub fn spawn(name: &str, work: impl FnOnce(&StopRequest) -> T + Send + 'static) -> io::Result<Self> {
        // The box keeps the code that starts a thread from being compiled again for each kind of work.
        Self::spawn_boxed(name, Box::new(work))
    }

    fn spawn_boxed(name: &str, work: Box<dyn FnOnce(&StopRequest) -> T + Send>) -> io::Result<Self> {
        let state = Arc::new(State::default());
        let request = StopRequest(Arc::clone(&state));
        let host_signals = HostSignals::current();
        let run = move || {
            OWN_STATE.set(Arc::as_ptr(&request.0));
            host_signals.remember();
            set_background(true);
            STARTING.fetch_sub(1, SeqCst);
            let result = work(&request);
            set_background(false);
            result
        };
        let one_more = |word| Some(u64::from(process::id()) << 32 | u64::from(starting_here(word) + 1));
        let _ = STARTING.fetch_update(SeqCst, SeqCst, one_more);
        let thread = signals::all_blocked(|| thread::Builder::new().name(name.into()).spawn(run));
        let thread = thread.inspect_err(|_| _ = STARTING.fetch_sub(1, SeqCst))?;
        Ok(Self { thread: Some(thread), state, process: process::id(), waits_on_drop: true })
    }
}

impl<T> Background<T> {
    /// Lets the thread run on when this is dropped, for work that the host may be holding up.
    #[must_use]
    pub fn detached(mut self) -> Self {
        self.detach();
        self
    }

    /// Like [`detached`](Self::detached), in place.
    pub fn detach(&mut self) {
        self.waits_on_drop = false;
    }

    /// The thread, unless it has been joined or belongs to the parent process.
    pub fn thread(&self) -> Option<&Thread> {
        if self.process == process::id() { self.thread.as_ref().map(JoinHandle::thread) } else { None }
    }

    /// Makes the [`StopRequest`], without waiting.
    pub fn request_stop(&self) {
        self.state.is_stop_requested.store(true, SeqCst);
        if let Some(thread) = self.thread() {
            thread.unpark();
        }
    }

    /// Makes the [`StopRequest`] and waits for the result. There is none if the work panicked, or if the
    /// thread cannot be waited for.
    pub fn stop(&mut self) -> Option<T> {
        self.request_stop();
        if self.can_be_awaited() { self.thread.take()?.join().ok() } else { None }
    }

    /// Waits until the work ends, but no longer than `limit`. Returns whether it has.
    pub fn wait(&self, limit: Duration) -> bool {
        if !self.can_be_awaited() {
            return false;
        }
        let is_finished = self.state.is_finished.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.state.finished.wait_timeout_while(is_finished, limit, |is_finished| !*is_finished);
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// A callback on the thread itself may drop this handle, or end the process.
    fn can_be_awaited(&self) -> bool {
        self.thread().is_some() && OWN_STATE.get() != Arc::as_ptr(&self.state)
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        if self.process != process::id() {
            // Detaching would touch a thread that this process does not have.
            mem::forget(self.thread.take());
        } else if self.waits_on_drop {
            self.stop();
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_thread_that_is_just_starting_is_not_taken_for_a_namesake() {
        // Each has a name of its own, since a thread that has been joined can still be listed.
        for name in (0..500).map(|number| format!("starting-{number}")) {
            let _ours = Background::spawn(&name, |stop| stop.comes_within(Duration::MAX)).unwrap();
            assert!(!has_namesake_of_own_thread(&name));
        }
        let meeting = Barrier::new(2);
        thread::scope(|scope| {
            let meet_twice = || _ = [meeting.wait(), meeting.wait()];
            thread::Builder::new().name("foreign".into()).spawn_scoped(scope, meet_twice).unwrap();
            meeting.wait();
            let is_found = has_namesake_of_own_thread("foreign");
            meeting.wait();
            assert!(is_found);
        });
    }
}
