//! How recordings, CUPTI's callbacks and the process's exit reach the tracer's thread.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Duration;
use std::{io, mem};

use tracewright_process::internal::{Background, Lock, Rank};

use crate::store::Store;

/// Nobody waits longer for the tracer's thread, which a driver that has hung can hold for ever.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// The child of a `fork` has neither the thread nor its work.
static INBOX: Lock<Inbox> = Lock::reset_in_child(Rank::Source, Inbox::EMPTY, |inbox| {
    mem::forget(mem::replace(inbox, Inbox::EMPTY));
});

struct Inbox {
    thread: Option<Thread>,
    /// Dropping a sender tells whoever asked that its request has been met.
    requests: Vec<(Request, Sender<()>)>,
    /// The answer to the last request that was not met in time.
    overdue: Option<Receiver<()>>,
}

impl Inbox {
    const EMPTY: Self = Self { thread: None, requests: Vec::new(), overdue: None };

    fn is_stuck(&self) -> bool {
        self.overdue.as_ref().is_some_and(|answer| answer.try_recv() == Err(TryRecvError::Empty))
    }
}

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
    let mut inbox = INBOX.lock().ok_or(io::ErrorKind::Deadlock)?;
    if inbox.thread.is_none() {
        inbox.thread = Background::spawn("gpu-tracer", move |_| run())?.detached().thread().cloned();
    }
    Ok(())
}

/// Returns whether the request was met in time. If not, it is still met later, and nobody waits meanwhile.
pub(crate) fn ask(request: Request) -> bool {
    let (sender, receiver) = mpsc::channel();
    let Some(mut inbox) = INBOX.lock() else { return false };
    inbox.requests.push((request, sender));
    drop(inbox);
    let limit = if wake() { LONGEST_WAIT } else { Duration::ZERO };
    let is_met = receiver.recv_timeout(limit) == Err(RecvTimeoutError::Disconnected);
    if !is_met && let Some(mut inbox) = INBOX.lock() {
        inbox.overdue = Some(receiver);
    }
    is_met
}

/// Returns whether the thread is worth waiting for: this process has it, and it is not stuck. It does not allocate.
pub(crate) fn wake() -> bool {
    let Some(inbox) = INBOX.lock() else { return false };
    let Some(thread) = &inbox.thread else { return false };
    thread.unpark();
    !inbox.is_stuck()
}

/// Oldest first.
pub(crate) fn take() -> Vec<(Request, Sender<()>)> {
    INBOX.lock().map(|mut inbox| mem::take(&mut inbox.requests)).unwrap_or_default()
}

pub(crate) fn are_waiting() -> bool {
    INBOX.lock().is_some_and(|inbox| !inbox.requests.is_empty())
}
