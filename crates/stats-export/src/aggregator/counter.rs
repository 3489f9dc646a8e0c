use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam_utils::CachePadded;

use super::shards::Shards;

/// The value is the offset plus every thread's rises less its falls. A set moves the offset.
#[derive(Default)]
pub(super) struct CounterValue {
    changes: Shards<Changes>,
    offset: CachePadded<AtomicU64>,
    was_set: AtomicBool,
}

#[derive(Default)]
struct Changes {
    rises: AtomicU64,
    falls: AtomicU64,
}

impl CounterValue {
    #[inline]
    pub(super) fn increment(&self, amount: i64) -> Option<()> {
        let (changes, access) = self.changes.mine()?;
        access.add(if amount < 0 { &changes.falls } else { &changes.rises }, amount.unsigned_abs());
        Some(())
    }

    #[inline]
    pub(super) fn set(&self, value: i64) {
        if !self.was_set.load(Relaxed) {
            self.was_set.store(true, Relaxed);
        }
        self.offset.store(value.cast_unsigned().wrapping_sub(self.net_change()), Release);
    }

    #[inline]
    fn net_change(&self) -> u64 {
        // Falls first, so that what one thread adds and another takes away is never seen below zero.
        let falls = self.sum(|changes| &changes.falls);
        self.sum(|changes| &changes.rises).wrapping_sub(falls)
    }

    #[inline]
    fn sum(&self, cell: impl Fn(&Changes) -> &AtomicU64) -> u64 {
        self.changes.iter().map(|changes| cell(changes).load(Acquire)).fold(0, u64::wrapping_add)
    }
}

/// A live view of one counter in an [`Aggregator`](crate::Aggregator).
#[derive(Clone, Copy)]
pub struct CounterStatistic<'a> {
    pub(super) key: &'a str,
    pub(super) tally: &'a CounterValue,
}

impl<'a> CounterStatistic<'a> {
    /// Its key.
    pub fn key(&self) -> &'a str {
        self.key
    }

    /// The value last set, or 0, with the increments since. It wraps.
    pub fn value(&self) -> i64 {
        let offset = self.tally.offset.load(Acquire);
        offset.wrapping_add(self.tally.net_change()).cast_signed()
    }

    /// The sum of its positive increments, which never falls. `None` if it has only been set.
    pub fn rises(&self) -> Option<u64> {
        self.tally.changes.iter().next().map(|_| self.tally.sum(|changes| &changes.rises))
    }

    /// Whether it has been set or lowered, and so is a level rather than a total.
    pub fn is_level(&self) -> bool {
        self.tally.was_set.load(Relaxed) || self.tally.sum(|changes| &changes.falls) != 0
    }
}

impl fmt::Debug for CounterStatistic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CounterStatistic").field("key", &self.key).field("value", &self.value()).finish()
    }
}
