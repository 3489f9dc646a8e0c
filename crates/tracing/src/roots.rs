//! Tells an observer of steps about the `tracing` spans of one name, so that a comparison can take turns at them.
//!
//! Each entry is a step, except in a future. That is one step from its first poll to its closing, since what it awaits
//! goes on between the polls.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tracewright_process::internal::{Lock, LockRank};
use tracewright_traceme::internal::StepObserver;
use tracing_core::span::Id;

use crate::entry::Handle;
use crate::key::SpanKey;

static ROOT: OnceLock<(String, Arc<dyn StepObserver>)> = OnceLock::new();
static OPEN_FUTURES: Lock<BTreeSet<SpanKey>> = Lock::new(LockRank::Source, BTreeSet::new());
/// Observing shares this flag with writing logs, so that a span which needs neither tests only one.
static HAS_DETOURS: AtomicBool = AtomicBool::new(false);

/// Has `observer` hear of the spans of this name. Only a process's first call counts.
pub fn observe_spans(name: String, observer: Arc<dyn StepObserver>) {
    let _ = ROOT.set((name, observer));
    allow_detours();
}

pub(crate) fn allow_detours() {
    HAS_DETOURS.store(true, Relaxed);
}

/// Whether entering or leaving a span may take more than recording it.
#[inline(always)]
pub(crate) fn has_detours() -> bool {
    HAS_DETOURS.load(Relaxed)
}

#[inline(always)]
pub(crate) fn are_observed() -> bool {
    ROOT.get().is_some()
}

#[inline(always)]
pub(crate) fn enter(key: SpanKey, id: &Id) {
    if are_observed() { enter_observed(key, id) } else { key.enter(Handle::of(id)) }
}

#[cold]
fn enter_observed(key: SpanKey, id: &Id) {
    if let Some(observer) = observer_of(key)
        && !is_open_future(key)
    {
        observer.begins();
        // Only a span with state is known to close.
        if key.habit().is_async() && !key.is_bare() && OPEN_FUTURES.lock().is_some_and(|mut open| open.insert(key)) {
            observer.suspended();
        }
    }
    key.enter(Handle::of(id));
}

#[inline(always)]
pub(crate) fn exit(key: SpanKey) {
    if are_observed() { exit_observed(key) } else { key.exit() }
}

#[cold]
fn exit_observed(key: SpanKey) {
    key.exit();
    if let Some(observer) = observer_of(key)
        && !is_open_future(key)
    {
        observer.ended();
    }
}

/// Whether the span is known to have no handle left.
#[inline]
pub(crate) fn release(key: SpanKey) -> bool {
    let is_closed = key.release();
    if is_closed && are_observed() {
        end_future(key);
    }
    is_closed
}

#[cold]
fn end_future(key: SpanKey) {
    if let Some(observer) = observer_of(key)
        && OPEN_FUTURES.lock().is_some_and(|mut open| open.remove(&key))
    {
        observer.resumed();
        observer.ended();
    }
}

fn is_open_future(key: SpanKey) -> bool {
    OPEN_FUTURES.lock().is_some_and(|open| open.contains(&key))
}

#[inline]
fn observer_of(key: SpanKey) -> Option<&'static dyn StepObserver> {
    let (name, observer) = ROOT.get()?;
    (key.metadata()?.name() == name).then_some(&**observer)
}
