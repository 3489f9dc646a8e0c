//! The recording that adds spans up, and the choice of which thread does that.
//!
//! Whoever holds the adder's mutex takes a batch from the [backlog](crate::backlog) and [folds](crate::fold) it. That is
//! as a rule the owner's *worker*. If the worker falls behind, the threads that record take turns to help, so the
//! backlog is bounded and no span goes uncounted.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::Thread;
use std::{fmt, mem};

use tracewright_process::internal::locked;
use tracewright_traceme::internal::{ConsumerId, Losses, Plan, Reader, prepare_to_record, settle_losses, with_hub};

use crate::backlog::Backlog;
use crate::fold::Fold;
use crate::paths::Paths;

thread_local! {
    /// An allocator that records may finish a chunk on a thread that holds an adder's mutex.
    static HOLDS_A_MUTEX: Cell<bool> = const { Cell::new(false) };
}

/// What else is done with each batch. It runs under the adder's mutex, on any thread.
pub trait Observer: Send + 'static {
    /// Whether the next batch must have every thread, however many there are.
    fn wants_every_thread(&self, _fold: &Fold) -> bool {
        false
    }

    /// Hears that a batch has been folded.
    fn folded(&mut self, fold: &mut Fold);
}

/// What a thread does when it finishes a chunk, by the bytes of finished chunks that are then in the backlog.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// From here it wakes the worker.
    pub wake_bytes: usize,
    /// From here it folds, unless another thread is doing that.
    pub help_bytes: usize,
    /// From here it waits for that other thread, and then folds.
    pub wait_bytes: usize,
}

/// Adds up the spans that its plan asks for, until it is dropped. In the child of a `fork`, it does nothing.
pub struct Adder<O: Observer>(Arc<Shared<O>>);

struct Shared<O> {
    id: OnceLock<ConsumerId>,
    pace: Pace,
    worker: OnceLock<Thread>,
    /// `None` once the adder has stopped. An idle thread's chunk may keep the rest for good.
    state: Mutex<Option<(Fold, O)>>,
}

impl<O: Observer> Adder<O> {
    /// The plan's budget is the most that one chunk may cost. `lost` is where the process adds up the events that
    /// found no room.
    pub fn start(plan: Plan, paths: Paths, pace: Pace, observer: O, lost: &'static AtomicU64) -> Self {
        prepare_to_record();
        let state = Mutex::new(Some((Fold::new(paths, plan.memory_budget), observer)));
        let shared = Arc::new(Shared { id: OnceLock::new(), pace, worker: OnceLock::new(), state });
        let backlog = Backlog::new(Losses::new(plan, lost), shared.clone(), plan.memory_budget);
        with_hub(|hub| shared.id.set(hub.start(plan, |_| backlog)).ok());
        Self(shared)
    }

    /// Names the thread that is unparked when it should call [`fold`](Self::fold).
    pub fn set_worker(&self, worker: Thread) {
        let _ = self.0.worker.set(worker);
    }

    /// Whether a record has been written since the last batch.
    pub fn has_news(&self) -> bool {
        self.0.with_backlog(|backlog| backlog.has_news()) == Some(true)
    }

    /// Folds a batch.
    pub fn fold(&self) {
        self.0.fold(false, |_, _| ());
    }

    /// Folds all that every thread has written, and then calls `look`.
    pub fn read<R>(&self, look: impl FnOnce(&mut Fold, &mut O) -> R) -> Option<R> {
        self.0.fold(true, look)
    }

    /// Calls `look` without folding.
    pub fn with<R>(&self, look: impl FnOnce(&mut Fold, &mut O) -> R) -> Option<R> {
        self.0.with_backlog(|_| ())?;
        holding(|| Some(locked(&self.0.state)), look)
    }
}

impl<O: Observer> Shared<O> {
    fn with_backlog<R>(&self, action: impl FnOnce(&mut Backlog) -> R) -> Option<R> {
        with_hub(|hub| hub.get(*self.id.get()?).map(action))
    }

    fn fold<R>(&self, wants_every_thread: bool, look: impl FnOnce(&mut Fold, &mut O) -> R) -> Option<R> {
        // The child of a `fork` has no backlog, and may have inherited the mutex locked.
        self.with_backlog(|_| ())?;
        let fold_and_look = |fold: &mut Fold, observer: &mut O| {
            self.fold_into(fold, observer, wants_every_thread);
            look(fold, observer)
        };
        holding(|| Some(locked(&self.state)), fold_and_look)
    }

    fn fold_into(&self, fold: &mut Fold, observer: &mut O, wants_every_thread: bool) {
        let wants_every_thread = wants_every_thread || observer.wants_every_thread(fold);
        let take = |backlog: &mut Backlog| (backlog.finished_bytes, backlog.take(wants_every_thread));
        let Some((bytes, batch)) = self.with_backlog(take) else { return };
        fold.add(&batch);
        for (chunk, _) in batch.chunks {
            // The threads had to take more memory than they go on needing.
            if bytes >= self.pace.wait_bytes {
                chunk.release();
            }
        }
        observer.folded(fold);
    }
}

/// Calls `action` under the mutex that `lock` takes, unless this thread holds an adder's already.
fn holding<'a, O: 'a, R>(
    lock: impl FnOnce() -> Option<MutexGuard<'a, Option<(Fold, O)>>>,
    action: impl FnOnce(&mut Fold, &mut O) -> R,
) -> Option<R> {
    if HOLDS_A_MUTEX.replace(true) {
        return None;
    }
    let result = lock().and_then(|mut state| state.as_mut().map(|(fold, observer)| action(fold, observer)));
    HOLDS_A_MUTEX.set(false);
    result
}

impl<O: Observer> Reader for Shared<O> {
    fn needs_scan(&self) -> bool {
        false
    }

    fn chunk_retired(&self) {
        let Some(bytes) = self.with_backlog(|backlog| backlog.finished_bytes) else { return };
        if bytes >= self.pace.help_bytes {
            let lock =
                || if bytes >= self.pace.wait_bytes { Some(locked(&self.state)) } else { self.state.try_lock().ok() };
            holding(lock, |fold, observer| self.fold_into(fold, observer, false));
        }
        if let Some(worker) = self.worker.get()
            && bytes >= self.pace.wake_bytes
        {
            worker.unpark();
        }
    }
}

impl<O: Observer> Drop for Adder<O> {
    fn drop(&mut self) {
        settle_losses();
        if with_hub(|hub| hub.stop::<Backlog>(*self.0.id.get()?)).is_some() {
            let state = locked(&self.0.state).take();
            drop(state);
        } else {
            // In the child of a `fork`, the state may be half changed.
            mem::forget(Arc::clone(&self.0));
        }
    }
}

impl<O> fmt::Debug for Shared<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adder").field("pace", &self.pace).finish_non_exhaustive()
    }
}

impl<O: Observer> fmt::Debug for Adder<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
