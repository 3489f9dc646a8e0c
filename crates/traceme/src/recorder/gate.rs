//! What instrumented code reads to learn whether anyone is recording.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use crate::filter::Filter;
use crate::sync::{AtomicU64, shared};

struct Gate {
    /// The epoch, whose low byte is the highest level being recorded.
    epoch: AtomicU64,
    mask: AtomicU64,
}

shared! {
    /// Padded, so that no write to a neighbour costs every thread a cache miss.
    static GATE: CachePadded<Gate> = CachePadded::new(Gate { epoch: AtomicU64::new(0), mask: AtomicU64::new(0) });
}

/// Changes whenever a recording starts or stops. A chunk is written in one
/// epoch only, so each of its records belongs to the same recordings.
#[inline(always)]
pub(crate) fn epoch() -> u64 {
    GATE.epoch.load(Acquire)
}

/// One load and one branch for a span without a mask.
#[inline(always)]
pub(crate) fn admits(span: Filter) -> bool {
    let level = GATE.epoch.load(Relaxed) as u8;
    level >= span.level && (span.mask == 0 || Filter { level, mask: GATE.mask.load(Relaxed) }.admits(span))
}

/// Starts an epoch that records what `wanted` admits. Only the hub's holder calls this.
pub(super) fn open(wanted: Option<Filter>) {
    let Filter { level, mask } = wanted.unwrap_or(Filter { level: 0, mask: 0 });
    GATE.mask.store(mask, Relaxed);
    GATE.epoch.store((epoch() | 0xff) + 1 + u64::from(level), Release);
}
