//! What instrumented code reads to learn whether anyone is recording.
//!
//! Time is divided into *epochs*: a new one begins whenever a recording starts or stops. A chunk is written
//! in one epoch only, so all of its records belong to the same recordings.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use tracewright_process::internal::idle;
use tracewright_record::internal::Filter;

use crate::sync::{AtomicU64, shared};

// An epoch's low byte is the highest level being recorded. These flags come next, and then a count.
const LEVEL: u64 = 0xff;
const IS_SPLIT: u64 = 1 << 8;
const TAKES_DEVICES: u64 = 1 << 9;
/// This flag is no part of the epoch. While it is set no chunk is current, so the next record takes the slow path.
const IS_DIVERTED: u64 = 1 << 10;
const ONE_EPOCH: u64 = 1 << 11;

struct Gate {
    epoch: AtomicU64,
    mask: AtomicU64,
}

shared! {
    /// Padded, so that no write to a neighbour costs every thread a cache miss.
    static GATE: CachePadded<Gate> = CachePadded::new(Gate { epoch: AtomicU64::new(0), mask: AtomicU64::new(0) });
}

/// The running epoch.
#[inline(always)]
pub(crate) fn epoch() -> u64 {
    GATE.epoch.load(Acquire) & !IS_DIVERTED
}

/// Whether a chunk of this epoch may be written without more ado.
#[inline(always)]
pub(super) fn is_current(epoch: u64) -> bool {
    GATE.epoch.load(Acquire) == epoch
}

/// Has the next record on any thread [note the host's work](idle::note_work), at no cost to the others.
pub fn listen_for_work() {
    idle::listen();
    GATE.epoch.fetch_or(IS_DIVERTED, Release);
}

/// The slow path calls this before each attempt to write.
pub(super) fn note_work() {
    if GATE.epoch.load(Acquire) & IS_DIVERTED != 0 {
        GATE.epoch.fetch_and(!IS_DIVERTED, Relaxed);
        idle::note_work_of_any_thread();
    }
}

/// One load and one branch for a span without a mask.
#[inline(always)]
pub(crate) fn admits(span: Filter) -> bool {
    let level = GATE.epoch.load(Relaxed) as u8;
    level >= span.level && (span.mask == 0 || Filter { level, mask: GATE.mask.load(Relaxed) }.admits(span))
}

/// Whether any recording wants device work.
#[inline(always)]
pub(crate) fn takes_devices() -> bool {
    GATE.epoch.load(Relaxed) & TAKES_DEVICES != 0
}

/// Whether any recording wants anything.
#[inline]
pub(crate) fn is_open() -> bool {
    GATE.epoch.load(Relaxed) & (LEVEL | TAKES_DEVICES) != 0
}

/// Whether the recordings of this epoch want different spans, which then go in separate [streams](super::stream).
#[inline(always)]
pub(super) fn is_split(epoch: u64) -> bool {
    epoch & IS_SPLIT != 0
}

/// Begins an epoch for recordings with these filters. Only the hub's holder calls this.
pub(super) fn begin_epoch(filters: impl Iterator<Item = Filter> + Clone, takes_devices: bool) {
    let mut filters = filters.filter(|filter| filter.level > 0);
    let wanted = filters.clone().reduce(Filter::union).unwrap_or(Filter { level: 0, mask: 0 });
    let split = if filters.all(|filter| filter == wanted) { 0 } else { IS_SPLIT };
    let devices = if takes_devices { TAKES_DEVICES } else { 0 };
    GATE.mask.store(wanted.mask, Relaxed);
    let (last, flags) = (epoch(), split + devices + u64::from(wanted.level));
    // This leaves `IS_DIVERTED` as it is.
    GATE.epoch.fetch_xor(last ^ ((last / ONE_EPOCH + 1) * ONE_EPOCH + flags), Release);
}
