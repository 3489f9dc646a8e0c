//! Whose chunk goes next. Half of a ring is shared equally, so a quiet thread keeps its history. Of the threads
//! that hold more than their share, the one with the oldest chunk gives way, so busy threads reach back alike.
//! Threads that have exited count as one, or a stream of short ones would crowd out the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Only so many of the largest threads are compared, since this runs under the lock.
const CANDIDATES: usize = 16;

#[derive(Default)]
pub(super) struct Lanes {
    by_thread: BTreeMap<u64, Lane>,
    // Each of these orders threads that have a finished chunk.
    living_by_bytes: BTreeSet<(usize, u64)>,
    living_by_age: BTreeSet<(u64, u64)>,
    exited_by_age: BTreeSet<(u64, u64)>,
    exited_bytes: usize,
}

/// One thread's chunks.
#[derive(Default)]
struct Lane {
    /// Oldest first.
    finished: VecDeque<Finished>,
    finished_bytes: usize,
    /// The origin of the one that it is writing.
    current: Option<u64>,
    horizon: u64,
}

struct Finished {
    origin: u64,
    bytes: usize,
    at: u64,
}

impl Lanes {
    pub(super) fn begin(&mut self, thread: u64, origin: u64) {
        self.change(thread, |lane| lane.current = Some(origin));
    }

    /// A thread begins its next chunk first, unless it is exiting.
    pub(super) fn finish(&mut self, thread: u64, origin: u64, bytes: usize, at: u64) {
        self.change(thread, |lane| {
            lane.current.take_if(|current| *current == origin);
            lane.finished.push_back(Finished { origin, bytes, at });
            lane.finished_bytes += bytes;
        });
    }

    /// The origin of the chunk to overwrite. One that no snapshot would show goes before any other.
    pub(super) fn take_least_wanted(&mut self, budget: usize, stale_before: u64) -> Option<u64> {
        let share = budget / 2 / (self.living_by_bytes.len() + 1);
        // Each candidate is its oldest chunk's time and its thread.
        let age_of = |thread| Some((self.by_thread.get(&thread)?.finished.front()?.at, thread));
        let exited = self.exited_by_age.first().copied();
        let largest = self.living_by_bytes.iter().rev().take(CANDIDATES);
        let holders = largest.filter_map(|&(bytes, thread)| Some((bytes, age_of(thread)?)));
        let holders = holders.chain(exited.map(|oldest| (self.exited_bytes, oldest)));

        let stale = exited.into_iter().chain(self.living_by_age.first().copied()).find(|&(at, _)| at < stale_before);
        let over_share = || holders.clone().filter(|&(bytes, _)| bytes > share).map(|(_, oldest)| oldest).min();
        let (_, thread) = stale.or_else(over_share).or_else(|| holders.clone().max().map(|(_, oldest)| oldest))?;
        self.change(thread, |lane| {
            let oldest = lane.finished.pop_front()?;
            lane.finished_bytes -= oldest.bytes;
            Some(oldest.origin)
        })
    }

    pub(super) fn note_overwritten(&mut self, thread: u64, begin: u64) {
        if let Some(lane) = self.by_thread.get_mut(&thread) {
            lane.horizon = lane.horizon.max(begin);
        }
    }

    pub(super) fn horizons(&self) -> BTreeMap<u64, u64> {
        self.by_thread
            .iter()
            .filter(|(_, lane)| lane.horizon != 0)
            .map(|(&thread, lane)| (thread, lane.horizon))
            .collect()
    }

    /// The chunk that a thread was writing at a moment, or its first since.
    pub(super) fn chunk_at(&self, thread: u64, stamp: u64) -> Option<u64> {
        let Lane { finished, current, .. } = self.by_thread.get(&thread)?;
        finished.get(finished.partition_point(|chunk| chunk.at < stamp)).map(|chunk| chunk.origin).or(*current)
    }

    /// Keeps the orders up to date.
    fn change<R>(&mut self, thread: u64, change: impl FnOnce(&mut Lane) -> R) -> R {
        let lane = self.by_thread.entry(thread).or_default();
        if let Some(oldest) = lane.finished.front() {
            if self.exited_by_age.remove(&(oldest.at, thread)) {
                self.exited_bytes -= lane.finished_bytes;
            }
            self.living_by_age.remove(&(oldest.at, thread));
            self.living_by_bytes.remove(&(lane.finished_bytes, thread));
        }
        let result = change(lane);
        match (lane.finished.front(), lane.current) {
            (Some(oldest), Some(_)) => {
                self.living_by_age.insert((oldest.at, thread));
                self.living_by_bytes.insert((lane.finished_bytes, thread));
            }
            (Some(oldest), None) => {
                self.exited_by_age.insert((oldest.at, thread));
                self.exited_bytes += lane.finished_bytes;
            }
            (None, Some(_)) => {}
            (None, None) => drop(self.by_thread.remove(&thread)),
        }
        result
    }
}
