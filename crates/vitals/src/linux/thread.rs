//! Reading one thread's time on a CPU, its time runnable, and what it waits on.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tracewright_process::internal::{CpuClock, cpu_time, thread_name};
use tracewright_record::internal::Anchor;
use tracewright_record::internal::vitals::{OF_THREADS, OWN_THREADS, SLEEPS};

use super::change::{Change, Point, Round, Series};
use super::files::KernelFile;
use super::peers::Peers;
use super::sleep::Sleep;

/// A thread is busy if it has wanted a CPU for one part in so many of the time between two readings.
const BUSY_FROM_ONE_PART_IN: u32 = 50;
/// Reading the time runnable of more threads than this would hold up the first round.
const MAX_READ_WHEN_FOUND: usize = 40;

/// A thread that has wanted a CPU for more of the time than this has at most just begun to wait.
const ALWAYS_AWAKE: f64 = 0.9;
/// A thread that is always awake has its sleeps counted this often. They may be too short to be seen.
const SLEEPS_PERIOD: Duration = Duration::from_millis(250);

/// What is added up over the threads.
#[derive(Debug, Default)]
pub(super) struct ThreadSums {
    pub(super) cpu_time: Duration,
    /// What has not been added to the process's track yet.
    pub(super) runnable_time: Duration,
    found_threads: usize,
    /// The most time runnable that one thread has reported in this round.
    pub(super) longest_wait: Duration,
}

#[derive(Debug)]
pub(super) struct Thread {
    pub(super) id: u64,
    /// The thread's id and name. The name is read once the thread has run, since a new thread names itself.
    pub(super) label: Option<Arc<str>>,
    schedstat: KernelFile,
    pub(super) read_at: Anchor,
    pub(super) busy_at: Anchor,
    /// When it was last found to have run. It stays 0 for a thread of Tracewright's.
    pub(super) ran_at: Anchor,
    is_profilers: bool,
    sleep: Sleep,
    /// The last count of its sleeps.
    sleeps: Option<Point>,
    /// In the order of [`OF_THREADS`]. The time runnable is `None` until it has been read.
    totals: [Option<Duration>; 3],
}

impl Thread {
    /// A thread that has started since the sampler last looked.
    pub(super) fn born(id: u64, after: Anchor) -> Self {
        let totals = [Some(Duration::ZERO); 3];
        Self {
            id,
            label: None,
            schedstat: KernelFile::of_thread(id, "schedstat"),
            read_at: after,
            busy_at: Anchor::default(),
            ran_at: Anchor::default(),
            is_profilers: false,
            sleep: Sleep::of(id),
            sleeps: Some(Point { at: after, value: 0.0 }),
            totals,
        }
    }

    /// A thread that was there before the sampler.
    pub(super) fn found(id: u64, now: Anchor, sums: &mut ThreadSums) -> Self {
        let mut thread = Self::born(id, now);
        thread.totals = [cpu_time(CpuClock::Thread(id)), cpu_time(CpuClock::ThreadInUserCode(id)), None];
        thread.sleeps = None;
        sums.cpu_time += thread.totals[0].unwrap_or_default();
        sums.found_threads += 1;
        if sums.found_threads <= MAX_READ_WHEN_FOUND {
            thread.totals[2] = thread.time_runnable();
        }
        thread
    }

    /// `None` if the thread has exited. A total that fell is that of a new thread with the same id.
    pub(super) fn read(&mut self, sums: &mut ThreadSums, peers: Option<&mut Peers>, round: &mut Round) -> Option<()> {
        let cpu = cpu_time(CpuClock::Thread(self.id));
        let ran = cpu.zip(self.totals[0]).and_then(|(now, before)| now.checked_sub(before));
        if ran != Some(Duration::ZERO) {
            self.sleep.end(round);
        }
        let ran = ran?;
        if self.read_at.stamp == round.at.stamp {
            return Some(());
        }
        let since = mem::replace(&mut self.read_at, round.at);
        // The kernel adds to the time runnable when the thread gets a CPU, so only if the thread has run.
        if ran.is_zero() {
            if self.sleep.is_known() {
                self.sleep.go_on(round);
            } else if !self.is_profilers {
                self.sleep.look(peers, round);
            }
            return Some(());
        }
        let totals = [cpu, cpu_time(CpuClock::ThreadInUserCode(self.id)), self.time_runnable()];
        let waited = totals[2].zip(self.totals[2]).map_or(Duration::ZERO, |(now, before)| now.saturating_sub(before));
        sums.cpu_time += ran;
        sums.runnable_time += waited;
        sums.longest_wait = sums.longest_wait.max(waited);
        if (ran + waited) * BUSY_FROM_ONE_PART_IN >= between(since, round.at) {
            self.busy_at = round.at;
        }
        let label = Arc::clone(self.label.get_or_insert_with(|| {
            let name = thread_name(self.id);
            self.is_profilers = OWN_THREADS.contains(&&*name);
            format!("{} {name}", self.id).into()
        }));
        for ((measure, last), now) in OF_THREADS.into_iter().zip(&mut self.totals).zip(totals) {
            if let Some((before, now)) = now.and_then(|now| Some((last.replace(now)?, now)))
                && now > before
            {
                round.changes.push(Change {
                    series: Series::Thread { label: Arc::clone(&label), measure },
                    before: Point { at: since, value: before.as_secs_f64() },
                    value: now.as_secs_f64(),
                });
            }
        }
        if !self.is_profilers {
            self.ran_at = round.at;
            let is_always_awake = ran + waited > between(since, round.at).mul_f64(ALWAYS_AWAKE);
            if is_always_awake {
                self.count_sleeps(label, round);
            }
            if round.lists_all || !is_always_awake {
                self.sleep.look(peers, round);
            }
        }
        Some(())
    }

    fn count_sleeps(&mut self, label: Arc<str>, round: &mut Round) {
        if !round.lists_all && self.sleeps.is_some_and(|last| between(last.at, round.at) < SLEEPS_PERIOD) {
            return;
        }
        let count =
            |status: &str| status.split_once("\nvoluntary_ctxt_switches:")?.1.lines().next()?.trim().parse().ok();
        let value = KernelFile::of_thread(self.id, "status").read(count).unwrap_or(0.0);
        if let Some(before) = self.sleeps.replace(Point { at: round.at, value })
            && value > before.value
        {
            round.changes.push(Change { series: Series::Thread { label, measure: SLEEPS }, before, value });
        }
    }

    fn time_runnable(&self) -> Option<Duration> {
        self.schedstat.number(1).map(Duration::from_nanos)
    }
}

pub(super) fn between(earlier: Anchor, later: Anchor) -> Duration {
    Duration::from_nanos(later.nanos.saturating_sub(earlier.nanos))
}
