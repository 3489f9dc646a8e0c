use std::array;
use std::fmt::Debug;
use std::ops::Deref;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::recorder::locks::Lock;
use crate::usage::{self, Usage};
use crate::{ToValue, TraceMe, Value, guard};

/// The span of one inference or iteration, from [`step!`](crate::step).
///
/// On Linux, it ends with its thread's CPU time, page faults and context
/// switches as arguments, which tell a slow step that computed from one that
/// was held up. That costs four system calls, and only while it is recorded.
#[derive(Debug)]
#[must_use = "the step ends when this is dropped; bind it with `let _step = ...`"]
pub struct Step {
    span: TraceMe,
    at_start: Option<Usage>,
    observer: Observed,
}

/// Hears of every step, recorded or not, on the step's own thread.
pub trait StepObserver: Debug + Send + Sync + RefUnwindSafe {
    /// Called before the step's span begins. Says whether to hear of its end.
    fn begins(&self) -> bool;
    /// Called after its span has ended.
    fn ended(&self);
}

static OBSERVER: Lock<Option<Arc<dyn StepObserver>>> = Lock::new(None);
static IS_OBSERVED: AtomicBool = AtomicBool::new(false);

/// There is one observer at a time.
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

/// Makes a step of a span that has just begun.
#[inline(always)]
pub fn step(observer: Observed, span: TraceMe) -> Step {
    Step { at_start: if span.is_recording() { usage::own_usage() } else { None }, span, observer }
}

impl Step {
    /// Ends the step now. Doing so again has no effect.
    #[inline(always)]
    pub fn stop(&mut self) {
        if let Some(at_start) = self.at_start.take() {
            self.append_usage(at_start);
        }
        self.span.stop();
        self.observer = Observed(None);
    }

    fn append_usage(&self, Usage(at_start): Usage) {
        if self.span.is_recording()
            && let Some(Usage(now)) = usage::own_usage()
        {
            let pairs: [_; 2 * Usage::KEYS.len()] = array::from_fn(|at| match (at / 2, at % 2) {
                (index, 0) => Usage::KEYS[index].to_value(),
                (index, _) => Value::Uint(now[index].saturating_sub(at_start[index])),
            });
            guard::amend(self.span.position, &pairs);
        }
    }
}

impl Deref for Step {
    type Target = TraceMe;

    fn deref(&self) -> &TraceMe {
        &self.span
    }
}

impl Drop for Step {
    #[inline(always)]
    fn drop(&mut self) {
        self.stop();
    }
}
