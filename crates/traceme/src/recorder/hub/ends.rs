//! The ends of spans that the hub has to hear of.

use std::sync::Arc;

use tracewright_record::internal::Address;

use super::lock;
use crate::recorder::chunk::{Chunk, Position};
use crate::recorder::identity::Identity;
use crate::recorder::ring::{self, Cause};

/// Ends a span that is not in one of this thread's chunks, or that may be slow. `ender` is the thread that ends an activity.
pub(in crate::recorder) fn end(position: Position, stamp: u64, ender: Option<&Arc<Identity>>) {
    let address = position.address();
    let Some(mut hub) = lock() else { return };
    hub.ledgers.iter_mut().for_each(|ledger| ledger.end(address, stamp, ender));
    let suspect = hub.rings.iter_mut().fold(None, |suspect, ring| ring.end(address, stamp, ender).or(suspect));
    hub.timers.iter_mut().for_each(|timer| timer.end(address, stamp));
    drop(hub);
    suspect.inspect(|chunk| raise_alarms(chunk, address, stamp));
}

/// Holds a span that has ended against the rings' limits, as if it had ended at `stamp`.
pub(crate) fn check_limits(position: Position, stamp: u64) {
    let address = position.address();
    let chunk = lock().and_then(|mut hub| hub.rings.iter_mut().find_map(|ring| ring.chunk_at(address)));
    chunk.inspect(|chunk| raise_alarms(chunk, address, stamp));
}

/// The span's name is read here, away from the lock.
fn raise_alarms(chunk: &Chunk, address: Address, end: u64) {
    for limit in ring::exceeded_limits(chunk, address, end) {
        if let Some(ring) = lock().as_mut().and_then(|hub| hub.ring(limit.ring)) {
            ring.raise(Cause::Slow(limit.index), Some(address));
        }
    }
}
