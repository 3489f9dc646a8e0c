//! Chooses which chunk to overwrite when the ring is full.
//!
//! A thread's *history* is its chunks in the ring. Half of the ring is shared equally among the threads, so a
//! quiet thread keeps its history beside a busy one. Among the threads that hold more than their share, the
//! thread with the oldest chunk gives way, so busy threads all reach back equally far. Threads that have exited
//! count as a single thread, or a stream of short threads would crowd out the rest.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use tracewright_traceme::internal::ChunkId;

/// Only this many of the largest histories are compared, since the choice is made under the hub's lock.
const CANDIDATES: usize = 16;

type ThreadNumber = u64;
/// When a thread's oldest chunk was finished, and that thread.
type Age = (u64, ThreadNumber);

/// Where a history stands among the others. One without a finished chunk has no standing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// The thread is writing a chunk. These are the bytes of its finished chunks, and their age.
    Living(usize, Age),
    /// The thread is writing no chunk, and so counts as exited.
    Exited(usize, Age),
}

#[derive(Default)]
pub(super) struct Histories {
    by_thread: HashMap<ThreadNumber, History>,
    // These sets order the threads that have a finished chunk.
    living_by_bytes: BTreeSet<(usize, Reverse<Age>)>,
    living_by_age: BTreeSet<Age>,
    exited_by_age: BTreeSet<Age>,
    exited_bytes: usize,
}

#[derive(Default)]
struct History {
    /// Oldest first.
    finished: VecDeque<Finished>,
    finished_bytes: usize,
    /// The chunks that the thread is writing: one for each of its streams.
    in_use: Vec<ChunkId>,
    /// The copies of its spans that outlived their chunks. Only the horizon says that they have lost children.
    copies: BTreeSet<ChunkId>,
    /// The last end among the thread's spans that have been overwritten, or 0.
    horizon: u64,
}

impl History {
    fn standing(&self, thread: ThreadNumber) -> Option<Standing> {
        let (bytes, age) = (self.finished_bytes, (self.finished.front()?.finished_at, thread));
        Some(if self.in_use.is_empty() { Standing::Exited(bytes, age) } else { Standing::Living(bytes, age) })
    }
}

struct Finished {
    id: ChunkId,
    bytes: usize,
    finished_at: u64,
}

impl Histories {
    pub(super) fn begin(&mut self, thread: ThreadNumber, id: ChunkId) {
        self.change(thread, |history| history.in_use.push(id));
    }

    pub(super) fn finish(&mut self, thread: ThreadNumber, id: ChunkId, bytes: usize, finished_at: u64) {
        self.change(thread, |history| {
            history.in_use.retain(|&in_use| in_use != id);
            history.finished.push_back(Finished { id, bytes, finished_at });
            history.finished_bytes += bytes;
        });
    }

    pub(super) fn add_copy(&mut self, thread: ThreadNumber, id: ChunkId) {
        self.change(thread, |history| history.copies.insert(id));
    }

    pub(super) fn remove_copy(&mut self, thread: ThreadNumber, id: ChunkId) {
        self.change(thread, |history| history.copies.remove(&id));
    }

    /// The thread's oldest chunk, or else the copy of its outermost span.
    pub(super) fn oldest(&self, thread: ThreadNumber) -> Option<ChunkId> {
        self.chunk_at(thread, 0).or_else(|| self.by_thread.get(&thread)?.copies.first().copied())
    }

    /// Takes the chunk to overwrite out of its history. A chunk that was finished before `stale_before` goes
    /// first, since no snapshot would show it.
    pub(super) fn take_least_wanted(&mut self, budget: usize, stale_before: u64) -> Option<ChunkId> {
        let share = budget / 2 / (self.living_by_bytes.len() + 1);
        let oldest_exited = self.exited_by_age.first().copied();
        let largest_living = self.living_by_bytes.iter().rev().take(CANDIDATES);
        let candidates = largest_living.map(|&(bytes, Reverse(age))| (bytes, age));
        let candidates = candidates.chain(oldest_exited.map(|age| (self.exited_bytes, age)));

        let mut oldest = oldest_exited.into_iter().chain(self.living_by_age.first().copied());
        let stale = oldest.find(|&(finished_at, _)| finished_at < stale_before);
        let oldest_over_share = || candidates.clone().filter(|&(bytes, _)| bytes > share).map(|(_, age)| age).min();
        let largest = || candidates.clone().max().map(|(_, age)| age);
        let (_, thread) = stale.or_else(oldest_over_share).or_else(largest)?;
        self.change(thread, |history| {
            let chunk = history.finished.pop_front()?;
            history.finished_bytes -= chunk.bytes;
            // A thread that was busy once must not keep a long list for its few remaining chunks.
            if history.finished.capacity() > 4 * history.finished.len() {
                history.finished.shrink_to(2 * history.finished.len());
            }
            Some(chunk.id)
        })
    }

    /// Hears that a span of this thread, which ended at `end`, has been overwritten. Returns the thread's horizon.
    pub(super) fn raise_horizon(&mut self, thread: ThreadNumber, end: u64) -> u64 {
        let Some(history) = self.by_thread.get_mut(&thread) else { return 0 };
        history.horizon = history.horizon.max(end);
        history.horizon
    }

    pub(super) fn horizons(&self) -> HashMap<ThreadNumber, u64> {
        let horizons = self.by_thread.iter().map(|(&thread, history)| (thread, history.horizon));
        horizons.filter(|&(_, horizon)| horizon != 0).collect()
    }

    /// A chunk that the thread was writing at `stamp`, or else its first chunk since then.
    pub(super) fn chunk_at(&self, thread: ThreadNumber, stamp: u64) -> Option<ChunkId> {
        let History { finished, in_use, .. } = self.by_thread.get(&thread)?;
        let first_finished_since = finished.get(finished.partition_point(|chunk| chunk.finished_at < stamp));
        first_finished_since.map(|chunk| chunk.id).or(in_use.last().copied())
    }

    /// Changes a thread's history, and keeps the ordered sets up to date.
    fn change<R>(&mut self, thread: ThreadNumber, change: impl FnOnce(&mut History) -> R) -> R {
        let history = self.by_thread.entry(thread).or_default();
        let (before, result, after) = (history.standing(thread), change(history), history.standing(thread));
        if history.finished.is_empty() && history.in_use.is_empty() && history.copies.is_empty() {
            self.by_thread.remove(&thread);
        }
        if before != after {
            self.withdraw(before);
            self.place(after);
        }
        result
    }

    fn withdraw(&mut self, standing: Option<Standing>) {
        match standing {
            Some(Standing::Living(bytes, age)) => {
                self.living_by_bytes.remove(&(bytes, Reverse(age)));
                self.living_by_age.remove(&age);
            }
            Some(Standing::Exited(bytes, age)) => {
                self.exited_by_age.remove(&age);
                self.exited_bytes -= bytes;
            }
            None => {}
        }
    }

    fn place(&mut self, standing: Option<Standing>) {
        match standing {
            Some(Standing::Living(bytes, age)) => {
                self.living_by_bytes.insert((bytes, Reverse(age)));
                self.living_by_age.insert(age);
            }
            Some(Standing::Exited(bytes, age)) => {
                self.exited_by_age.insert(age);
                self.exited_bytes += bytes;
            }
            None => {}
        }
    }
}
