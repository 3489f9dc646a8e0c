//! Which threads to read in a round.
//!
//! Reading every thread in every round would cost too much in a server with hundreds. So only *busy* threads are
//! read in each round. The others are *swept* when the process has used CPU time that the busy ones do not account
//! for, and until then they are known to have stood still. A handler may wake and block again with next to no CPU time,
//! so each round also *visits* some idle threads in turn, and most often those that have run lately.

use std::collections::VecDeque;
use std::time::Duration;

use tracewright_process::internal::thread_ids;
use tracewright_record::internal::Anchor;
use tracewright_record::internal::vitals::{MAX_BUSY_IN_A_ROUND, RUNNABLE};

use super::change::{Round, Watched};
use super::depth::Depth;
use super::files::KernelFile;
use super::pace::PERIOD;
use super::peers::Peers;
use super::thread::{Thread, ThreadSums, between};

const STAYS_BUSY_FOR: Duration = Duration::from_secs(1);
/// A round visits so many idle threads that have run within this time, and so many others.
const LATELY: Duration = Duration::from_secs(10);
const MAX_VISITED_OF_LATE: usize = 32;
const MAX_VISITED_OF_OTHERS: usize = 8;
const MAX_SWEPT_IN_A_ROUND: usize = 128;
/// The CPU time that starts a sweep, if no busy thread accounts for it.
const UNACCOUNTED_TIME: Duration = Duration::from_millis(3);

#[derive(Debug)]
pub(super) struct Threads {
    /// The next to be read is first.
    busy: VecDeque<Thread>,
    /// In the order of their last readings.
    idle: Vec<Thread>,
    /// The idle threads that the running sweep has yet to read. The next is last.
    unswept: Vec<Thread>,
    sums: ThreadSums,
    /// The process's CPU time that is not in the sums and needs no sweep: that of threads that have exited, and
    /// the sampler's own.
    accounted_time: Duration,
    /// The last round up to which the idle threads are known to have stood still.
    idle_until: Anchor,
    /// Whether a thread has exited since the threads were listed, so that their number hides a new one.
    is_list_stale: bool,
    runnable: Watched,
    peers: Option<Peers>,
    folder: KernelFile,
}

impl Threads {
    pub(super) fn new(peers: Option<Peers>) -> Self {
        Self {
            busy: VecDeque::new(),
            idle: Vec::new(),
            unswept: Vec::new(),
            sums: ThreadSums::default(),
            accounted_time: Duration::ZERO,
            idle_until: Anchor::default(),
            is_list_stale: true,
            runnable: Watched::total(RUNNABLE, "threads"),
            peers,
            folder: KernelFile::at("/proc/self/task"),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.busy.len() + self.idle.len() + self.unswept.len()
    }

    /// The folder of threads has a link for each, and two more. Asking for that is far cheaper than listing it.
    fn count_in_kernel(&self) -> Option<usize> {
        usize::try_from(self.folder.links()?).ok()?.checked_sub(2)
    }

    pub(super) fn longest_wait(&self) -> Duration {
        self.sums.longest_wait
    }

    pub(super) fn read_busy(&mut self, depth: Depth, round: &mut Round) {
        self.sums.is_short_of_cpu = std::mem::take(&mut self.sums.longest_wait) > round.pause * 2 / 3;
        let most = if depth == Depth::Everything { usize::MAX } else { MAX_BUSY_IN_A_ROUND };
        for _ in 0..self.busy.len().min(most) {
            if let Some(thread) = self.busy.pop_front() {
                self.read(thread, round);
            }
        }
    }

    /// Call this after the first sweep.
    pub(super) fn visit_idle(&mut self, round: &mut Round) {
        // A sampler that has had to slow down for the busy threads has little to spare for a crowd of idle ones.
        let is_stretched = round.pause > 2 * PERIOD && !self.busy.is_empty() && self.idle.len() > MAX_VISITED_OF_LATE;
        let (now, mut room) = (round.at, [if is_stretched { 1 } else { MAX_VISITED_OF_OTHERS }, MAX_VISITED_OF_LATE]);
        let has_turn = |thread: &mut Thread| {
            let room = &mut room[usize::from(thread.ran_at.nanos > 0 && between(thread.ran_at, now) < LATELY)];
            !thread.is_profilers
                && thread.read_at.stamp != now.stamp
                && room.checked_sub(1).map(|left| *room = left).is_some()
        };
        let mut visited: Vec<_> = self.idle.extract_if(.., has_turn).collect();
        let count = self.count() + visited.len();
        for thread in &mut visited {
            (thread.read_at, thread.is_visited) = (later(thread.read_at, self.idle_until), true);
        }
        for thread in visited {
            self.read(thread, round);
        }
        if self.is_list_stale || Some(count) != self.count_in_kernel() {
            for thread in self.new_threads(round) {
                self.read(thread, round);
            }
        }
    }

    /// Sweeps the idle threads if the process's CPU time says that one of them has run.
    pub(super) fn account_for(&mut self, process_time: Duration, depth: Depth, round: &mut Round) {
        if let Depth::WhatIsDue { own_cpu } = depth {
            self.accounted_time += own_cpu;
        }
        // Busy threads that are waiting for their turn have run on since they were read.
        let unread: Duration = self.busy.iter().map(|thread| between(thread.read_at, round.at)).sum();
        let unaccounted = process_time.saturating_sub(self.sums.cpu_time + self.accounted_time);
        let is_overdue = unaccounted > UNACCOUNTED_TIME && between(self.idle_until, round.at) > STAYS_BUSY_FOR;
        let must_sweep = depth == Depth::Everything || unaccounted > UNACCOUNTED_TIME + unread || is_overdue;
        if must_sweep && (self.unswept.is_empty() || depth == Depth::Everything) {
            self.begin_sweep(round);
            self.sweep(process_time, depth, round);
        } else if !self.unswept.is_empty() {
            self.sweep(process_time, depth, round);
        } else if unaccounted <= UNACCOUNTED_TIME {
            self.idle_until = round.at;
        }
        // A long wait is counted at its end, and would be drawn as more threads than there are.
        let runnable_time = self.sums.runnable_time.min(round.pause.saturating_mul(self.busy.len().max(1) as u32));
        self.sums.runnable_time -= runnable_time;
        self.runnable.add(runnable_time.as_secs_f64(), round);
    }

    /// Lines up the idle threads so that those which were busy most lately are read first.
    fn begin_sweep(&mut self, round: &Round) {
        self.unswept.append(&mut self.idle);
        self.unswept.sort_by_key(|thread| thread.busy_at.nanos);
        for thread in &mut self.unswept {
            thread.read_at = later(thread.read_at, self.idle_until);
        }
        if self.is_list_stale || Some(self.count()) != self.count_in_kernel() {
            let new = self.new_threads(round);
            self.unswept.extend(new);
        }
    }

    fn new_threads(&mut self, round: &Round) -> Vec<Thread> {
        self.is_list_stale = false;
        let mut known: Vec<_> =
            self.busy.iter().chain(&self.idle).chain(&self.unswept).map(|thread| thread.id).collect();
        known.sort_unstable();
        let new = thread_ids().into_iter().flatten().filter(|&id| known.binary_search(&id).is_err());
        let thread = |id| match self.idle_until.nanos {
            0 => Thread::found(id, round.at, &mut self.sums),
            _ => Thread::born(id, self.idle_until),
        };
        new.map(thread).collect()
    }

    fn sweep(&mut self, process_time: Duration, depth: Depth, round: &mut Round) {
        let most = if depth == Depth::Everything { usize::MAX } else { MAX_SWEPT_IN_A_ROUND };
        for _ in 0..self.unswept.len().min(most) {
            if let Some(thread) = self.unswept.pop() {
                self.read(thread, round);
            }
        }
        if self.unswept.is_empty() {
            self.accounted_time = process_time.saturating_sub(self.sums.cpu_time);
            self.idle_until = round.at;
        }
    }

    /// Reads a thread, and puts it back among the busy or the idle ones unless it has exited.
    fn read(&mut self, mut thread: Thread, round: &mut Round) {
        let is_alive = thread.read(&mut self.sums, self.peers.as_mut(), round).is_some();
        let is_busy = is_alive && thread.busy_at.nanos > 0 && between(thread.busy_at, round.at) < STAYS_BUSY_FOR;
        self.is_list_stale |= !is_alive;
        match (is_alive, is_busy) {
            (false, _) => round.exited.extend(thread.label),
            (true, true) => self.busy.push_back(thread),
            (true, false) => self.idle.push(thread),
        }
    }
}

fn later(a: Anchor, b: Anchor) -> Anchor {
    if a.nanos < b.nanos { b } else { a }
}
