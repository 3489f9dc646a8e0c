//! What is added up for one row.

use foldhash::HashSet;

use super::by_step::StepSums;
use super::sampled::Bytes;
use super::steps::{Counts, SERIES};
use super::{Row, SummaryOptions, Warmup, mean};
use crate::SpanPath;
use crate::names::{is_profilers_own, is_wait};
use crate::percentile::rank;
use crate::timeline::Answer;
use crate::timeline::{Kind, Phase, Span, Step};

#[derive(Default)]
pub(super) struct Sums {
    count: u64,
    total_ps: u128,
    /// The part of that in calls that are inside another of them.
    inner_ps: u128,
    /// The last outermost call: the index of its thread, and its end.
    outermost: Option<(u32, i64)>,
    pub(super) self_ps: u128,
    device_ps: u128,
    is_wait: Option<bool>,
    durations: Vec<u64>,
    calls_in_steps: u64,
    /// A bit for each series of steps that has any of those calls.
    series: u64,
    warmup_count: u64,
    warmup_ps: u128,
    pub(super) takes_thread_time: bool,
    pub(super) bytes: Bytes,
    pub(super) by_step: Option<Box<StepSums>>,
    measured: Option<Box<Measured>>,
}

/// The calls that have an amount to divide their time by.
#[derive(Default)]
struct Measured {
    total_ps: u128,
    units: f64,
    /// The spans whose amounts are in `units`.
    sources: HashSet<u64>,
}

impl Sums {
    #[inline]
    pub(super) fn add(&mut self, span: &Span<'_>, phase: Phase, step: Option<&Step>) {
        self.takes_thread_time |= span.kind != Kind::Activity;
        let duration = u128::from(span.duration_ps);
        if phase == Phase::Warmup {
            self.warmup_count = self.warmup_count.saturating_add(span.calls());
            self.warmup_ps += duration;
        } else if phase == Phase::Steady {
            self.count = self.count.saturating_add(span.calls());
            self.total_ps += duration;
            self.self_ps += if span.kind == Kind::Activity { 0 } else { duration };
            if span.kind != Kind::Aggregate {
                self.durations.push(span.duration_ps);
                if let Some(step) = step {
                    self.calls_in_steps += 1;
                    self.series |= 1 << (step.series as usize).min(SERIES - 1);
                }
            }
        }
    }

    /// Takes a call that was counted, with the device time that it launched, and finds whether it is an inner one.
    #[inline]
    pub(super) fn add_nesting(&mut self, span: &Span<'_>, thread: u32, device_ps: u128) {
        let can_nest = span.kind == Kind::Nested && !span.is_leaf;
        match self.outermost {
            Some((own, end)) if can_nest && own == thread && span.start < end && span.end <= end => {
                self.inner_ps += u128::from(span.duration_ps)
            }
            _ => {
                self.outermost = can_nest.then_some((thread, span.end)).or(self.outermost);
                self.device_ps += device_ps;
            }
        }
    }

    #[inline]
    pub(super) fn is_wait(&mut self, span: &Span<'_>) -> bool {
        *self.is_wait.get_or_insert_with(|| is_wait(span.event.name()))
    }

    #[inline]
    pub(super) fn add_units(&mut self, span: &Span<'_>, answer: &Answer) {
        if let Some(units) = answer.units {
            let measured = self.measured.get_or_insert_default();
            measured.total_ps += u128::from(span.duration_ps);
            measured.units += if measured.sources.insert(units.source) { units.amount } else { 0.0 };
        }
    }

    /// The share, the group's name and the times by step are not filled in.
    pub(super) fn into_row(mut self, path: SpanPath, group: u32, steps: &Counts, options: &SummaryOptions) -> Row {
        // Each selection leaves the shorter calls before its own, so the next one searches only those.
        let (len, mut searched) = (self.durations.len(), self.durations.len());
        let [max_ps, p99_ps, p50_ps, p1_ps] = [100, 99, 50, 1].map(|percent| {
            let place = (len > 0).then(|| rank(len, percent))?;
            let picos = *self.durations[..searched].select_nth_unstable(place).1;
            searched = place + 1;
            Some(picos)
        });
        Row {
            is_profilers_own: is_profilers_own(path.name()),
            is_wait: self.is_wait.unwrap_or_else(|| is_wait(path.name())),
            profilers_ps: 0,
            path,
            group: None,
            p1_ps,
            p50_ps,
            p99_ps,
            max_ps,
            by_step: Vec::new(),
            count: self.count,
            total_ps: self.total_ps,
            outermost_ps: self.total_ps - self.inner_ps,
            self_ps: self.self_ps,
            device_ps: Some(self.device_ps).filter(|&picos| picos > 0 || self.takes_thread_time),
            share: 0.0,
            mean_ps: mean(self.total_ps, self.count),
            calls_per_step: (self.series != 0)
                .then(|| self.calls_in_steps as f64 / steps.of_series(self.series, group) as f64),
            per_unit_ps: self.measured.as_ref().map(|measured| measured.total_ps as f64 / measured.units),
            amount: self.measured.map(|measured| measured.units),
            is_activity: !self.takes_thread_time,
            warmup: Warmup::new(self.warmup_count, self.warmup_ps).filter(|_| options.show_warmup),
            allocated_bytes: options.memory.then_some(self.bytes.allocated),
            live_bytes: options.memory.then_some(self.bytes.live),
            inferred_allocated_bytes: options.memory.then_some(self.bytes.inferred_allocated),
            inferred_live_bytes: options.memory.then_some(self.bytes.inferred_live),
            bytes_with_children: [0; 2],
            is_context: false,
        }
    }
}
