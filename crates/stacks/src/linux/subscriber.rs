//! Writes each round's samples into one recording's history, and accounts for the CPU time that has none.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracewright_process::internal::{CpuClock, cpu_time};
use tracewright_record::internal::{Note, StackBatch, StackSample, Tree};
use tracewright_sampler::internal::{Allowance, History, Thinning};
use tracewright_traceme::internal::{Records, clock};

/// CPU time without samples counts as lost when it is over a tenth of all. Below these two bounds it may be no more
/// than the timers' unfinished periods, and the work of Tracewright's own threads.
const LEAST_UNSAMPLED_PERIODS: u32 = 20;
const LEAST_UNSAMPLED_CPUS: f64 = 0.03;

#[derive(Debug)]
pub(super) struct Subscriber {
    hz: u32,
    history: History,
    is_ring: bool,
    /// The current page's number, its frames, and the warnings that it has.
    page: u64,
    frames: Tree,
    warnings: Vec<String>,
    /// The round's batch so far, and its samples.
    batch: StackBatch,
    samples: Vec<StackSample>,
    start_stamp: u64,
    started: Instant,
    /// The CPU time of the process at the start, without the sampler's own.
    cpu_at_start: Duration,
    /// The CPU time that samples stand for, kept or lost.
    cpu_accounted_for: Duration,
}

impl Subscriber {
    pub(super) fn new(hz: u32, history_bytes: usize, allowance: &Allowance, own_cpu: Duration) -> Self {
        Self {
            hz,
            history: History::new(history_bytes, allowance.file.clone()),
            is_ring: allowance.thinning == Thinning::OlderHalf,
            page: 0,
            frames: Tree::default(),
            warnings: Vec::new(),
            batch: StackBatch::default(),
            samples: Vec::new(),
            start_stamp: clock::now(),
            started: Instant::now(),
            cpu_at_start: cpu_of_program(own_cpu),
            cpu_accounted_for: Duration::ZERO,
        }
    }

    pub(super) fn hz(&self) -> u32 {
        self.hz
    }

    pub(super) fn begin_batch(&mut self) {
        if self.history.make_room() {
            self.begin_page();
            // An empty batch says that stacks were sampled, even if no thread ever ran.
            self.history.add(&Note::Stacks(StackBatch::on_page(self.page, &self.frames)), 0);
        }
        let lost = self.batch.lost;
        self.batch = StackBatch::on_page(self.page, &self.frames);
        self.batch.lost = lost;
    }

    fn begin_page(&mut self) {
        (self.page, self.frames) = (self.page + 1, Tree::default());
        self.warnings.clear();
    }

    /// `functions` are outermost first.
    pub(super) fn add(&mut self, sample: StackSample, functions: &[Arc<str>]) {
        if sample.time >= self.start_stamp {
            let stack = functions.iter().fold(Tree::ROOT, |caller, name| self.frames.child(caller, name));
            self.samples.push(StackSample { stack, ..sample });
            self.cpu_accounted_for += Duration::from_nanos(sample.cpu_nanos);
        }
    }

    pub(super) fn end_batch(&mut self, lost: u64, period: Duration) {
        self.cpu_accounted_for += period.saturating_mul(lost.try_into().unwrap_or(u32::MAX));
        self.batch.lost += lost;
        if self.samples.is_empty() && self.batch.lost == 0 {
            return;
        }
        let (mut batch, count) = (mem::take(&mut self.batch), self.samples.len() as u64);
        let lost = batch.lost;
        batch.fill(&self.frames, &self.samples);
        self.samples.clear();
        if self.history.add(&Note::Stacks(batch), count).is_none() {
            // Later batches cannot refer to this one's frames.
            self.begin_page();
            self.batch.lost = lost + count;
        }
    }

    /// Each page has the warning, so that it is there whichever a ring still holds.
    pub(super) fn warn(&mut self, text: &str) {
        if !self.warnings.iter().any(|known| known == text)
            && self.history.add(&Note::Warning(text.into()), 0).is_some()
        {
            self.warnings.push(text.into());
        }
    }

    /// What a ring has dropped is older than its history, and not lost.
    pub(super) fn add_to(&self, records: &mut Records, own_cpu: Duration) {
        self.history.add_to(records);
        let dropped = if self.is_ring { 0 } else { self.history.dropped_samples() };
        let unsampled = self.unsampled_cpu(own_cpu);
        let mut losses = StackBatch::default();
        losses.lost = dropped + unsampled.map_or(0, |time| (time.as_secs_f64() * f64::from(self.hz)) as u64);
        let warnings = [
            (dropped > 0).then(|| {
                format!("The first {dropped} stack samples made room for later ones. Lower the rate, or capture for less time.")
            }),
            unsampled.map(|time| {
                format!(
                    "Since the recording started, {time:.1?} of CPU time has had no stack samples. Its threads block \
                     SIGURG, as Tracewright's own do, or ended within milliseconds, or got no timer."
                )
            }),
        ];
        records.add_notes(warnings.into_iter().flatten().map(Note::Warning).chain([Note::Stacks(losses)]));
    }

    fn unsampled_cpu(&self, own_cpu: Duration) -> Option<Duration> {
        let used = cpu_of_program(own_cpu).saturating_sub(self.cpu_at_start);
        let least = (used / 10)
            .max(Duration::from_secs(1) / self.hz * LEAST_UNSAMPLED_PERIODS)
            .max(self.started.elapsed().mul_f64(LEAST_UNSAMPLED_CPUS));
        used.checked_sub(self.cpu_accounted_for).filter(|&unsampled| unsampled > least)
    }
}

fn cpu_of_program(own_cpu: Duration) -> Duration {
    cpu_time(CpuClock::Process).unwrap_or_default().saturating_sub(own_cpu)
}
