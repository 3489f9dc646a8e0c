//! Says when each step begins and ends, so that a window of steps can start and stop its session, or the program can be
//! held between steps.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracewright_process::internal::{Lock, LockRank};

/// Hears of every step, recorded or not, on the step's own thread.
pub trait StepObserver: Debug + Send + Sync + RefUnwindSafe {
    /// Called before the step's span begins. Says whether to hear of its end.
    fn begins(&self) -> bool;
    /// Called after its span has ended.
    fn ended(&self);
    /// Called when an async step gives up its thread, and stays open.
    fn suspended(&self) {}
    /// Called before such a step ends on this thread.
    fn resumed(&self) {}
}

static OBSERVER: Lock<Option<Arc<dyn StepObserver>>> = Lock::new(LockRank::Source, None);
static IS_OBSERVED: AtomicBool = AtomicBool::new(false);

/// Sets or removes the observer. There is one at a time.
pub fn observe_steps(observer: Option<Arc<dyn StepObserver>>) {
    let previous = OBSERVER.lock().and_then(|mut slot| {
        IS_OBSERVED.store(observer.is_some(), Relaxed);
        std::mem::replace(&mut *slot, observer)
    });
    drop(previous);
}

/// Tells the observer of a step's end when it is dropped, even if an argument of the step panicked.
#[derive(Debug)]
pub struct Observed(Option<Arc<dyn StepObserver>>);

impl Drop for Observed {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(observer) = &self.0 {
            observer.ended();
        }
    }
}

/// Call this before the step's span begins.
#[inline(always)]
pub fn begin_step() -> Observed {
    #[cold]
    fn tell() -> Option<Arc<dyn StepObserver>> {
        let observer = OBSERVER.lock()?.clone()?;
        observer.begins().then_some(observer)
    }
    Observed(if IS_OBSERVED.load(Relaxed) { tell() } else { None })
}
