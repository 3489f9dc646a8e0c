//! A [background thread](crate::background) together with the state that it shares with its owner.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::background::{Background, StopRequest};

/// Dropping it stops the thread, and waits for it.
#[derive(Debug)]
pub struct Worker<S> {
    thread: Background<()>,
    state: Arc<WorkerState<S>>,
}

/// The state, as the worker's own thread has it.
#[derive(Debug)]
pub struct WorkerState<S>(Mutex<S>);

impl<S> WorkerState<S> {
    /// Waits until the owner does not have the state.
    pub fn lock(&self) -> MutexGuard<'_, S> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Send + 'static> Worker<S> {
    /// Starts a thread of this name.
    ///
    /// # Errors
    ///
    /// If the system gives no thread.
    pub fn spawn(
        name: &str,
        state: S,
        work: impl FnOnce(&WorkerState<S>, &StopRequest) + Send + 'static,
    ) -> io::Result<Self> {
        let state = Arc::new(WorkerState(Mutex::new(state)));
        let shared = Arc::clone(&state);
        Ok(Self { thread: Background::spawn(name, move |stop| work(&shared, stop))?, state })
    }

    /// `None` in the child of a `fork`, where the parent's thread may have left the lock taken.
    pub fn state(&self) -> Option<MutexGuard<'_, S>> {
        self.thread.thread().map(|_| self.state.lock())
    }
}
