//! Adding up one plane's spans.

use foldhash::HashMap;

use super::counters::Counters;
use super::operations::as_operation;
use super::{GroupBy, Row, SummaryOptions, Warmup, mean, passes, rank};
use crate::path::{ASIDE, Paths, ROOT};
use crate::timeline::{Coverage, Kind, Nesting, Owners, Ownership, Phase, Span, Step, Thread};

/// Steps of this many names are told apart in the calls per step. Later names count as one.
pub(super) const SERIES: usize = u64::BITS as usize;

/// Enough for every path of a model.
const RECENT: usize = 1024;

#[derive(Default)]
struct Sums {
    count: u64,
    total_ps: u128,
    self_ps: u128,
    durations: Vec<u64>,
    calls_in_steps: u64,
    /// A bit for each series of steps that has any of those calls.
    series: u64,
    warmup_count: u64,
    warmup_ps: u128,
    takes_thread_time: bool,
}

impl Sums {
    #[inline]
    fn add(&mut self, span: &Span<'_>, phase: Phase, step: Option<&Step>) {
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
}

/// How many there have been of each path, if they are numbered.
type Siblings = Option<Box<HashMap<u32, u32>>>;

/// A span that is around the current one.
struct Parent {
    path: u32,
    is_counted: bool,
    coverage: Coverage,
    children: Siblings,
}

/// Where the walk of one thread is.
struct Walk {
    nesting: Nesting<Parent>,
    /// The anchor of the last parentless span's step, and the parentless spans in that step.
    outermost: (Option<u32>, Siblings),
}

pub(super) struct Fold<'a> {
    options: &'a SummaryOptions,
    paths: Paths<'a>,
    /// Recent lookups by parent and the file's id for a name, which spare hashing the name.
    recent: Box<[Option<(u32, i64, u32)>; RECENT]>,
    /// By path.
    sums: Vec<Sums>,
    pub(super) counters: Counters<'a>,
}

impl<'a> Fold<'a> {
    pub(super) fn new(options: &'a SummaryOptions) -> Self {
        Self {
            options,
            paths: Paths::default(),
            recent: Box::new([None; RECENT]),
            sums: Vec::new(),
            counters: Counters::default(),
        }
    }

    pub(super) fn add_thread(&mut self, thread: &Thread<'a>, owners: &Owners<'_>) {
        let (mut owner_of, mut walk) =
            (owners.finder(thread), Walk { nesting: Nesting::new(), outermost: (None, None) });
        thread.walk(|span| {
            let ownership = owner_of(span);
            if span.kind == Kind::Sample {
                if ownership.phase == Phase::Steady && passes(&self.options.name, span.event.name()) {
                    self.counters.add(span);
                }
            } else if !self.options.operations {
                self.add_span(span, &ownership, &mut walk);
            } else if let Some(operation) = as_operation(span) {
                self.add_span(&operation, &ownership, &mut walk);
            }
        });
    }

    #[inline(always)]
    fn add_span(&mut self, span: &Span<'a>, &Ownership { phase, step, is_step, .. }: &Ownership<'_>, walk: &mut Walk) {
        let mut parent = walk.nesting.parent_of(span);
        let above = match self.options.by {
            GroupBy::Name => ROOT,
            GroupBy::Path if span.kind == Kind::Activity => ASIDE,
            GroupBy::Path => parent.as_ref().map_or(ROOT, |parent| parent.path),
        };
        let mut path = self.first_path(above, span);
        // Steps have numbers of their own.
        if self.options.numbered && !is_step {
            let anchor = step.map(|step| step.anchor);
            if parent.is_none() && (anchor.is_none() || anchor != walk.outermost.0) {
                walk.outermost = (anchor, None);
            }
            let siblings = parent.as_mut().map_or(&mut walk.outermost.1, |parent| &mut parent.children);
            let count = siblings.get_or_insert_default().entry(path).or_default();
            path = self.paths.child(above, span.event.name(), *count);
            *count += 1;
        }
        if self.sums.len() <= path as usize {
            self.sums.resize_with(path as usize + 1, Sums::default);
        }
        self.sums[path as usize].add(span, phase, step);
        if let Some(parent) = parent.filter(|parent| parent.is_counted) {
            self.sums[parent.path as usize].self_ps -= u128::from(parent.coverage.add(span));
        }
        let (is_counted, coverage) = (phase == Phase::Steady, Coverage::of(span));
        walk.nesting.enter(span, Parent { path, is_counted, coverage, children: None });
    }

    /// The path of a span that is the first of its name under its parent.
    #[inline]
    fn first_path(&mut self, above: u32, span: &Span<'a>) -> u32 {
        let id = span.event.name_id();
        let recent = &mut self.recent[(above as usize).wrapping_mul(37).wrapping_add(id as usize) % RECENT];
        match *recent {
            Some((known_above, known_id, path)) if (known_above, known_id) == (above, id) => path,
            _ => recent.insert((above, id, self.paths.child(above, span.event.name(), 0))).2,
        }
    }

    /// A row for every path, in the order of their numbers. Shares are not filled in.
    pub(super) fn into_rows(self, step_counts: &[u64; SERIES]) -> Vec<Row> {
        let (path, show_warmup) = (self.paths.finish(), self.options.show_warmup);
        let row = |(mut sums, index): (Sums, u32)| {
            let mut percentile = |percent| {
                let len = sums.durations.len();
                (len > 0).then(|| *sums.durations.select_nth_unstable(rank(len, percent)).1)
            };
            let series = (0..SERIES).filter(|series| sums.series >> series & 1 == 1);
            Row {
                path: path(index),
                p50_ps: percentile(50),
                p99_ps: percentile(99),
                max_ps: percentile(100),
                count: sums.count,
                total_ps: sums.total_ps,
                self_ps: sums.self_ps,
                share: 0.0,
                mean_ps: mean(sums.total_ps, sums.count),
                calls_per_step: (sums.series != 0)
                    .then(|| sums.calls_in_steps as f64 / series.map(|series| step_counts[series]).sum::<u64>() as f64),
                is_activity: !sums.takes_thread_time,
                warmup: Warmup::new(sums.warmup_count, sums.warmup_ps).filter(|_| show_warmup),
                is_context: false,
            }
        };
        self.sums.into_iter().zip(0..).map(row).collect()
    }
}
