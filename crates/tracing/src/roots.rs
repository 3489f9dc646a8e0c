//! Tells an observer of steps about the `tracing` spans of one name, so that a comparison can take turns at them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tracewright_traceme::internal::StepObserver;

use crate::key::SpanKey;

static ROOT: OnceLock<(String, Arc<dyn StepObserver>)> = OnceLock::new();
/// Observing shares this flag with writing logs, so that a span which needs neither tests only one.
static HAS_DETOURS: AtomicBool = AtomicBool::new(false);

/// Has `observer` hear of each entry into a span of this name, and of each exit. Only a process's first call counts.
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

pub(crate) fn enter(key: SpanKey) {
    observer_of(key).map(StepObserver::begins);
    key.enter();
}

pub(crate) fn exit(key: SpanKey) {
    key.exit();
    observer_of(key).inspect(|observer| observer.ended());
}

#[inline]
fn observer_of(key: SpanKey) -> Option<&'static dyn StepObserver> {
    let (name, observer) = ROOT.get()?;
    (key.metadata()?.name() == name).then_some(&**observer)
}
