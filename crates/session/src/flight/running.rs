//! The flight recorders that are running in this process, for a capture service that was given none of them.

use std::mem;
use std::sync::{Arc, Weak};

use tracewright_process::internal::{Lock, LockRank};

use super::source::Source;
use crate::Profile;

/// Oldest first. The child of a `fork` has none of its parent's.
static RUNNING: Lock<Vec<Weak<Source>>> =
    Lock::reset_in_child(LockRank::Source, Vec::new(), |running| mem::forget(mem::take(running)));

pub(super) fn add(source: &Arc<Source>) {
    if let Some(mut running) = RUNNING.lock() {
        running.retain(|source| source.strong_count() > 0);
        running.push(Arc::downgrade(source));
    }
}

/// Whether this process has a flight recorder.
pub fn is_ring_running() -> bool {
    RUNNING.lock().is_some_and(|running| running.iter().any(|source| source.strong_count() > 0))
}

/// A snapshot of the flight recorder that started last, if there is one.
pub fn snapshot_of_running_ring() -> Option<Profile> {
    let source = RUNNING.lock()?.iter().rev().find_map(Weak::upgrade)?;
    source.snapshot_now()
}
