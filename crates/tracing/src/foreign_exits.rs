//! Exits on a thread that did not enter, which `tracing` allows.
//!
//! Such an exit names only the span, and several threads may be inside one span.
//! So it waits, with its time, until the others have left: the slices that
//! remain when there is an exit waiting for each are the ones that were meant.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_traceme::__private::{Lock, Stamp};

use crate::entered::{Slice, Slot};
use crate::spans::SpanKey;

pub(crate) static THREADS: Lock<Threads> = Lock::new(Threads { stacks: BTreeMap::new(), waiting: Vec::new() });

/// A bit for each waiting exit's span, so that other spans' exits pass by without the lock.
static WAITING: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Threads {
    /// Every thread's slots, by address.
    stacks: BTreeMap<usize, Arc<[Slot]>>,
    /// Never more for one span than it has open slices.
    waiting: Vec<(SpanKey, Stamp)>,
}

#[inline]
fn bit(key: SpanKey) -> u64 {
    1 << (key.serial() % 64)
}

#[inline]
pub(crate) fn may_be_waiting(key: SpanKey) -> bool {
    WAITING.load(Relaxed) & bit(key) != 0
}

/// Adds an exit, if there is one, then ends and returns the slices that are now certain.
pub(crate) fn settle(key: SpanKey, exit: Option<Stamp>) -> Vec<Slice> {
    let Some(mut threads) = THREADS.lock() else { return Vec::new() };
    let Threads { stacks, waiting } = &mut *threads;
    waiting.extend(exit.map(|stamp| (key, stamp)));
    publish(waiting);
    let open: Vec<_> = stacks.values().flat_map(|slots| slots.iter().rev()).filter(|slot| slot.holds(key)).collect();
    if open.len() > waiting.iter().filter(|(span, _)| *span == key).count() {
        return Vec::new();
    }
    let exits: Vec<_> = waiting.extract_if(.., |(span, _)| *span == key).collect();
    publish(waiting);
    let end = |(slot, (_, stamp)): (&Slot, _)| slot.take(key).inspect(|slice| slice.begun.end_at(stamp));
    open.into_iter().zip(exits).filter_map(end).collect()
}

fn publish(waiting: &[(SpanKey, Stamp)]) {
    WAITING.store(waiting.iter().fold(0, |bits, &(key, _)| bits | bit(key)), Relaxed);
}

impl Threads {
    pub(crate) fn replace(&mut self, old: &[Slot], new: &Arc<[Slot]>) {
        self.stacks.remove(&old.as_ptr().addr());
        self.stacks.insert(new.as_ptr().addr(), Arc::clone(new));
    }

    /// A slice that is still open when its thread ends is one that a waiting exit meant.
    pub(crate) fn leave(&mut self, slots: &[Slot]) {
        self.stacks.remove(&slots.as_ptr().addr());
        self.waiting.retain(|&(key, stamp)| {
            slots.iter().rev().find_map(|slot| slot.take(key)).map(|slice| slice.begun.end_at(stamp)).is_none()
        });
        publish(&self.waiting);
    }
}
