//! Chooses which chunk to overwrite when the ring is full.
//!
//! A thread's *history* is its chunks in the ring. Half of the ring is shared equally among the threads, so a
//! quiet thread keeps its history beside a busy one. Among the threads that hold more than their share, the
//! thread with the oldest chunk gives way, so busy threads all reach back equally far. Threads that have exited
//! count as a single thread, or a stream of short threads would crowd out the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::recorder::chunk::ChunkId;

/// Only this many of the largest histories are compared, since the choice is made under the hub's lock.
const CANDIDATES: usize = 16;

type ThreadNumber = u64;
/// When a thread's oldest chunk was finished, and that thread.
type Age = (u64, ThreadNumber);
/// The bytes of a thread's finished chunks, and their age.
type Standing = (usize, Age);

#[derive(Default)]
pub(super) struct Histories {
    by_thread: BTreeMap<ThreadNumber, History>,
    // These sets order the threads that have a finished chunk. A thread that is writing no chunk counts as exited.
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
    /// The last end among the thread's spans that have been overwritten, or 0.
    horizon: u64,
}

impl History {
    /// The bytes and the age of its finished chunks, as a pair: for the living threads' sets, and for the exited
    /// threads'. A history is in one or the other, and in neither while it has no finished chunk.
    fn standings(&self, thread: ThreadNumber) -> (Option<Standing>, Option<Standing>) {
        let standing = self.finished.front().map(|oldest| (self.finished_bytes, (oldest.finished_at, thread)));
        if self.in_use.is_empty() { (None, standing) } else { (standing, None) }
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

    pub(super) fn horizons(&self) -> BTreeMap<ThreadNumber, u64> {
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
        let (before, result, after) = (history.standings(thread), change(history), history.standings(thread));
        if history.finished.is_empty() && history.in_use.is_empty() {
            self.by_thread.remove(&thread);
        }
        let (living, exited) = ([before.0, after.0], [before.1, after.1]);
        replace(&mut self.living_by_bytes, living, |(bytes, age)| (bytes, Reverse(age)));
        replace(&mut self.living_by_age, living, |(_, age)| age);
        replace(&mut self.exited_by_age, exited, |(_, age)| age);
        let [bytes_before, bytes_after] = exited.map(|standing| standing.map_or(0, |(bytes, _)| bytes));
        self.exited_bytes = self.exited_bytes - bytes_before + bytes_after;
        result
    }
}

/// Moves a history from its old place in a set to its new one. Most changes leave most sets as they are.
fn replace<K: Ord>(set: &mut BTreeSet<K>, standings: [Option<Standing>; 2], key: impl Fn(Standing) -> K) {
    let [old, new] = standings.map(|standing| standing.map(&key));
    if old != new {
        old.inspect(|old| _ = set.remove(old));
        set.extend(new);
    }
}
