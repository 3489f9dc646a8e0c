//! Whose chunk goes next. The thread that holds the most gives way, so a quiet one keeps its history.
//! Threads that have exited count as one, or a stream of short ones would crowd out the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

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
    pub(super) fn take_least_wanted(&mut self, stale_before: u64) -> Option<u64> {
        let exited = self.exited_by_age.first();
        let stale = [exited, self.living_by_age.first()].into_iter().flatten().find(|&&(at, _)| at < stale_before);
        let largest = self.living_by_bytes.last().filter(|&&(bytes, _)| bytes > self.exited_bytes);
        let thread =
            stale.map(|stale| stale.1).or(largest.map(|largest| largest.1)).or(exited.map(|exited| exited.1))?;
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
