//! The samples that are live, and the recordings that count them, behind one lock.
//!
//! The lock has the highest rank. So memory can be freed under any other lock, and what is allocated under this one is
//! never sampled. Nothing that takes another lock may be done or dropped under it.

use std::collections::BTreeMap;
use std::mem;

use foldhash::HashMap;
use tracewright_process::internal::{Lock, LockRank};
use tracewright_record::internal::{Allocation, Holder};
use tracewright_sampler::internal::Board;
use tracewright_traceme::internal::clock;

use crate::nesting::{Enclosing, with_open_spans};
use crate::paths::Paths;
use crate::sums::{HeapSums, Sample};
use crate::{era, marks};

/// So many samples stand for nearly 100 GiB or more once the interval has grown, and take about 10 MB.
const MAX_LIVE_SAMPLES: usize = 200_000;

/// `None` while nothing records. In the child of a `fork`, the parent's marks stay, and only cost a look at the table.
static TABLE: Lock<Option<Table>> = Lock::reset_in_child(LockRank::Heap, None, |table| {
    era::stop();
    mem::forget(table.take());
});

#[derive(Debug, Default)]
pub(crate) struct Table {
    /// By address.
    live: HashMap<usize, Sample>,
    paths: Paths,
    /// By the stamps of their starts.
    recordings: BTreeMap<u64, HeapSums>,
}

impl Table {
    /// Returns whether there was room to follow it.
    fn follow(&mut self, address: usize, sample: Sample) -> bool {
        // An address is still here if its release was refused the lock.
        self.release(address);
        let has_room = self.live.len() < MAX_LIVE_SAMPLES && self.live.try_reserve(1).is_ok();
        if has_room {
            self.live.insert(address, sample);
            marks::add(address);
        }
        has_room
    }

    fn release(&mut self, address: usize) -> Option<Sample> {
        let sample = self.live.remove(&address)?;
        marks::remove(address);
        self.change_live(&sample, -(sample.allocation.bytes as i64));
        Some(sample)
    }

    fn change_live(&mut self, sample: &Sample, by: i64) {
        self.recordings.values_mut().filter(|sums| sums.has(sample)).for_each(|sums| sums.change(sample.holder, 0, by));
    }

    pub(crate) fn sums(&mut self, start: u64) -> Option<&mut HeapSums> {
        self.recordings.get_mut(&start)
    }

    /// The live samples from `start` on, marked as held.
    pub(crate) fn held_since(&self, start: u64) -> Vec<(Allocation, Holder)> {
        let samples = self.live.values().filter(|sample| sample.allocation.time >= start);
        samples.map(|sample| (Allocation { is_held: true, ..sample.allocation }, sample.holder)).collect()
    }
}

/// `None` if nothing records, or this thread holds the lock already.
pub(crate) fn with<R>(action: impl FnOnce(&mut Table) -> R) -> Option<R> {
    TABLE.lock()?.as_mut().map(action)
}

/// Starts the sums of a recording, and returns the stamp of its start, which also names them.
pub(crate) fn subscribe(board: Option<Board>) -> Option<u64> {
    let mut table = TABLE.lock()?;
    let recordings = &mut table.get_or_insert_default().recordings;
    let start = clock::now().max(recordings.keys().next_back().map_or(0, |last| last + 1));
    recordings.insert(start, HeapSums::new(start, board));
    era::restart(start);
    Some(start)
}

pub(crate) fn unsubscribe(start: u64) {
    let Some(mut table) = TABLE.lock() else { return };
    let sums = table.as_mut().and_then(|table| table.recordings.remove(&start));
    if let Some(unused) = table.take_if(|table| table.recordings.is_empty()) {
        era::stop();
        unused.live.into_keys().for_each(marks::remove);
    }
    drop(table);
    drop(sums);
}

/// Charges a new sample to the spans that are open now.
pub(crate) fn add(address: usize, bytes: u64, thread: u32) {
    // Asking for the open spans takes locks whose holders may be waiting for the table.
    if LockRank::Heap.is_reached() {
        return;
    }
    let charge = |spans: &[Enclosing], is_inferred: bool| {
        with(|table| {
            let allocation = Allocation { time: clock::now(), thread, bytes, is_held: false };
            let sample = Sample { allocation, holder: Holder { path: table.paths.number(spans), is_inferred } };
            let is_followed = table.follow(address, sample);
            for sums in table.recordings.values_mut().filter(|sums| sums.has(&sample)) {
                sums.add(&sample, is_followed, &table.paths.tree);
            }
        })
    };
    with_open_spans(charge).unwrap_or_else(|| charge(&[], false));
}

#[cold]
#[inline(never)]
pub(crate) fn release(address: usize) -> Option<Sample> {
    marks::likely_has(address).then(|| with(|table| table.release(address)))??
}

/// Undoes a [`release`], for memory that could not be resized.
#[cold]
pub(crate) fn restore(address: usize, sample: Sample) {
    with(|table| {
        if table.recordings.values().any(|sums| sums.has(&sample)) && table.follow(address, sample) {
            table.change_live(&sample, sample.allocation.bytes as i64);
        }
    });
}
