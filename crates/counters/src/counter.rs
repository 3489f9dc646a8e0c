use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use tracewright_process::internal::idle::note_work;

use crate::CounterInfo;

/// On a cache line of its own, so that one core's counter does not slow the next one's.
type Cell = Arc<CachePadded<AtomicI64>>;

/// A counter's description, and a value for each core.
pub(crate) struct Cores {
    pub(crate) info: CounterInfo,
    cells: Box<[Cell]>,
}

impl Cores {
    pub(crate) fn new(info: CounterInfo) -> Arc<Self> {
        Arc::new(Self { cells: info.uids().map(|_| Cell::default()).collect(), info })
    }

    pub(crate) fn handle(self: &Arc<Self>, core: u16) -> Option<Counter> {
        let cell = self.cells.get(usize::from(core))?.clone();
        Some(Counter { cell, uid: self.info.uid + core, cores: self.clone() })
    }
}

/// A handle on one value of a registry: a counter, or one core of it. Each call is one atomic operation.
///
/// Values have 64 bits and wrap. A handle outlives its counter's removal, after which nobody reads it.
#[derive(Clone)]
pub struct Counter {
    cell: Cell,
    uid: u16,
    cores: Arc<Cores>,
}

impl Counter {
    /// Adds one, and returns the value before.
    #[inline]
    pub fn increment(&self) -> i64 {
        self.add(1)
    }

    /// Adds, and returns the value before.
    #[inline]
    pub fn add(&self, amount: i64) -> i64 {
        note_work();
        self.cell.fetch_add(amount, Relaxed)
    }

    /// Subtracts, and returns the value before.
    #[inline]
    pub fn subtract(&self, amount: i64) -> i64 {
        note_work();
        self.cell.fetch_sub(amount, Relaxed)
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: i64) {
        note_work();
        self.cell.store(value, Relaxed);
    }

    /// The absolute read, which changes nothing.
    #[inline]
    pub fn value(&self) -> i64 {
        self.cell.load(Relaxed)
    }

    /// This value's uid.
    pub fn uid(&self) -> u16 {
        self.uid
    }

    /// The handle on the same counter for a core, counted from 0.
    pub fn core(&self, core: u16) -> Option<Self> {
        self.cores.handle(core)
    }

    /// The counter's description.
    pub fn info(&self) -> &CounterInfo {
        &self.cores.info
    }
}

/// Handles are equal if they update the same value.
impl PartialEq for Counter {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cell, &other.cell)
    }
}

impl Eq for Counter {}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.info().track_name(self.uid);
        f.debug_struct("Counter").field("uid", &self.uid).field("name", &name).field("value", &self.value()).finish()
    }
}
