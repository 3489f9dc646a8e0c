//! Reading one thread's time on a CPU, its time runnable, and what it waits on.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tracewright_process::internal::{CpuClock, cpu_time, is_background, thread_name};
use tracewright_record::internal::Anchor;
use tracewright_record::internal::vitals::{OF_THREADS, SLEEPS};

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
/// A thread that is always awake has its sleeps counted, since they may be too short to be seen. That is dear, so both
/// this time and so many rounds pass in between.
const SLEEPS_PERIOD: Duration = Duration::from_millis(250);
const ROUNDS_BETWEEN_SLEEPS: u32 = 8;

/// A thread's totals may be left to a later reading while it has used less CPU time than this, for up to the second time.
const LITTLE_CPU_TIME: Duration = Duration::from_millis(1);
const LONGEST_UNREAD: Duration = Duration::from_millis(120);

/// What is added up over the threads.
#[derive(Debug, Default)]
pub(super) struct ThreadSums {
    pub(super) cpu_time: Duration,
    /// What has not been added to the process's track yet.
    pub(super) runnable_time: Duration,
    found_threads: usize,
    /// The most time runnable that one thread has reported in this round.
    pub(super) longest_wait: Duration,
    /// Whether the last round found that threads have to wait long for a CPU.
    pub(super) is_short_of_cpu: bool,
}

#[derive(Debug)]
pub(super) struct Thread {
    pub(super) id: u64,
    /// The thread's id and name. The name is read once the thread has run, since a new thread names itself.
    pub(super) label: Option<Arc<str>>,
    schedstat: KernelFile,
    pub(super) read_at: Anchor,
    pub(super) busy_at: Anchor,
    /// When it was last found to have run.
    pub(super) ran_at: Anchor,
    pub(super) is_profilers: bool,
    /// Whether it has had its turn among the idle threads.
    pub(super) is_visited: bool,
    sleep: Sleep,
    /// The last count of its sleeps.
    sleeps: Option<Point>,
    /// Its CPU time at the last reading, and since when its totals have been left unread although it has run.
    cpu: Duration,
    unread_since: Option<Anchor>,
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
            is_visited: false,
            sleep: Sleep::of(id),
            sleeps: Some(Point { at: after, value: 0.0 }),
            cpu: Duration::ZERO,
            unread_since: None,
            totals,
        }
    }

    /// A thread that was there before the sampler.
    pub(super) fn found(id: u64, now: Anchor, sums: &mut ThreadSums) -> Self {
        let mut thread = Self::born(id, now);
        thread.totals = [cpu_time(CpuClock::Thread(id)), cpu_time(CpuClock::ThreadInUserCode(id)), None];
        thread.sleeps = None;
        thread.cpu = thread.totals[0].unwrap_or_default();
        sums.cpu_time += thread.cpu;
        sums.found_threads += 1;
        if sums.found_threads <= MAX_READ_WHEN_FOUND {
            thread.totals[2] = thread.time_runnable();
        }
        thread
    }

    /// `None` if the thread has exited. A total that fell is that of a new thread with the same id.
    pub(super) fn read(&mut self, sums: &mut ThreadSums, peers: Option<&mut Peers>, round: &mut Round) -> Option<()> {
        let cpu = cpu_time(CpuClock::Thread(self.id));
        let ran = cpu.and_then(|now| now.checked_sub(self.cpu));
        let had_just_blocked = self.sleep.has_just_begun();
        if ran != Some(Duration::ZERO) {
            self.sleep.end(round);
        }
        let (cpu, ran) = cpu.zip(ran)?;
        if self.read_at.stamp == round.at.stamp {
            return Some(());
        }
        let since = mem::replace(&mut self.read_at, round.at);
        (self.cpu, sums.cpu_time) = (cpu, sums.cpu_time + ran);
        // The kernel adds to the time runnable when the thread gets a CPU, so only if the thread has run.
        if ran.is_zero() {
            if let Some(since) = self.unread_since.take_if(|_| round.lists_all) {
                self.read_totals(since, sums, round);
            }
            self.stand_still(since, peers, round);
            return Some(());
        }
        self.label();
        let period = between(since, round.at);
        if !self.is_profilers {
            self.ran_at = round.at;
            if round.lists_all || ran < period.mul_f64(ALWAYS_AWAKE) {
                self.sleep.look(peers, round);
            }
        }
        // A thread that did next to nothing between two waits costs as much to read as a busy one.
        let (since, is_dozing) = (self.unread_since.take().unwrap_or(since), had_just_blocked && self.sleep.is_known());
        let is_little = self.totals[0].is_some_and(|read| cpu - read < LITTLE_CPU_TIME)
            && between(since, round.at) < LONGEST_UNREAD;
        if is_dozing && is_little && !round.lists_all && !sums.is_short_of_cpu {
            self.unread_since = Some(since);
            return Some(());
        }
        let wanted = ran + self.read_totals(since, sums, round);
        if wanted * BUSY_FROM_ONE_PART_IN >= period {
            self.busy_at = round.at;
        }
        if !self.is_profilers && wanted >= period.mul_f64(ALWAYS_AWAKE) {
            self.count_sleeps(round);
        }
        Some(())
    }

    fn stand_still(&mut self, since: Anchor, peers: Option<&mut Peers>, round: &mut Round) {
        if self.sleep.is_known() {
            return self.sleep.go_on(peers, round);
        }
        // A sweep would pay for hundreds of first looks at once.
        if self.ran_at.stamp == 0 && !round.lists_all && !self.is_visited {
            return;
        }
        // A thread that has never run has not named itself.
        let Some(label) = (!self.cpu.is_zero()).then(|| self.label()).filter(|_| !self.is_profilers) else { return };
        // A track of no time says what the thread is called.
        if self.ran_at.stamp == 0 {
            let (series, value) = (Series::Thread { label, measure: OF_THREADS[0] }, self.cpu.as_secs_f64());
            round.changes.push(Change { series, before: Point { at: since, value }, value });
        }
        self.sleep.look(peers, round);
    }

    /// Lists what has changed `since` a moment, and returns the new time runnable.
    fn read_totals(&mut self, since: Anchor, sums: &mut ThreadSums, round: &mut Round) -> Duration {
        let (label, totals) =
            (self.label(), [Some(self.cpu), cpu_time(CpuClock::ThreadInUserCode(self.id)), self.time_runnable()]);
        let waited = totals[2].zip(self.totals[2]).map_or(Duration::ZERO, |(now, before)| now.saturating_sub(before));
        sums.runnable_time += waited;
        sums.longest_wait = sums.longest_wait.max(waited);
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
        waited
    }

    fn label(&mut self) -> Arc<str> {
        Arc::clone(self.label.get_or_insert_with(|| {
            let name = thread_name(self.id);
            self.is_profilers = is_background(self.id);
            format!("{} {name}", self.id).into()
        }))
    }

    fn count_sleeps(&mut self, round: &mut Round) {
        let period = SLEEPS_PERIOD.max(ROUNDS_BETWEEN_SLEEPS * round.pause);
        if !round.lists_all && self.sleeps.is_some_and(|last| between(last.at, round.at) < period) {
            return;
        }
        let count =
            |status: &str| status.split_once("\nvoluntary_ctxt_switches:")?.1.lines().next()?.trim().parse().ok();
        let value = KernelFile::of_thread(self.id, "status").read_start::<4096, _>(count).unwrap_or(0.0);
        if let Some(before) = self.sleeps.replace(Point { at: round.at, value })
            && value > before.value
        {
            round.changes.push(Change {
                series: Series::Thread { label: self.label(), measure: SLEEPS },
                before,
                value,
            });
        }
    }

    fn time_runnable(&self) -> Option<Duration> {
        self.schedstat.number(1).map(Duration::from_nanos)
    }
}

pub(super) fn between(earlier: Anchor, later: Anchor) -> Duration {
    Duration::from_nanos(later.nanos.saturating_sub(earlier.nanos))
}
