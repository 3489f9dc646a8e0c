use std::cmp::Reverse;

use super::fold::SERIES;
use super::{Warmup, mean, rank};
use crate::text::{self, Label, Page, Table, time};
use crate::timeline::{Phase, Step, Steps};

const NAMED_SLOWEST: usize = 3;
const MAX_ROWS: usize = 10;

/// The steps of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StepSummary {
    /// Their name.
    pub name: String,
    /// How many are selected.
    pub count: u64,
    /// Their time together.
    pub total_ps: u128,
    /// The time of one.
    pub mean_ps: u64,
    /// The median, by nearest rank.
    pub p50_ps: u64,
    /// The 99th percentile, by nearest rank.
    pub p99_ps: u64,
    /// The longest.
    pub max_ps: u64,
    /// The three longest, longest first.
    pub slowest: Vec<StepTime>,
    /// If that was [asked for](super::SummaryOptions::show_warmup), and there were such steps.
    pub warmup: Option<Warmup>,
}

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StepTime {
    /// The file's number for it, or else its place among those of its name, from 0.
    pub number: i64,
    /// How long it took.
    pub duration_ps: u64,
}

impl StepSummary {
    /// `steady` is those steps [by series](Steps::by_series).
    pub(crate) fn of(steps: &Steps<'_>, steady: &[Vec<&Step>], show_warmup: bool) -> Vec<Self> {
        let total = |steps: &[&Step]| steps.iter().map(|step| u128::from(step.duration_ps)).sum();
        let series = steps.names.iter().zip(steady).zip(steps.by_series(Phase::Warmup));
        let times = series.filter_map(|((&name, steady), warmup)| {
            let (count, total_ps) = (steady.len() as u64, total(steady));
            let mean_ps = mean(total_ps, count)?;
            let [p50_ps, p99_ps, max_ps] = [50, 99, 100].map(|percent| steady[rank(steady.len(), percent)].duration_ps);
            let slowest = steady.iter().rev().take(NAMED_SLOWEST);
            let slowest = slowest.map(|step| StepTime { number: step.number, duration_ps: step.duration_ps }).collect();
            let warmup = Warmup::new(warmup.len() as u64, total(&warmup)).filter(|_| show_warmup);
            Some(Self { name: name.into(), count, total_ps, mean_ps, p50_ps, p99_ps, max_ps, slowest, warmup })
        });
        let mut times: Vec<_> = times.collect();
        times.sort_by_key(|times| Reverse(times.total_ps));
        times
    }

    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        if all.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, "steps");
        let columns = [("count", 1), ("warm-up", 2), ("mean", 3), ("p50", 0), ("p99", 5), ("max", 4)];
        let mut table = Table::new(columns, "name");
        for times in all.iter().take(MAX_ROWS) {
            let warmup = times.warmup.map(|warmup| time(warmup.mean_ps)).unwrap_or_default();
            let [mean, p50, p99, max] = [times.mean_ps, times.p50_ps, times.p99_ps, times.max_ps].map(time);
            table.row(text::PLAIN, [times.count.to_string(), warmup, mean, p50, p99, max], Label::name(&times.name));
        }
        table.more(all.len().saturating_sub(MAX_ROWS));
        table.write(page);
    }

    pub(super) fn write_slowest(all: &[Self], page: &mut Page) {
        for Self { name, slowest, .. } in all.iter().take(MAX_ROWS).filter(|times| times.count > 1) {
            let named = slowest.iter().map(|step| format!("{name} {} ({})", step.number, time(step.duration_ps)));
            page.line(text::PLAIN, &format!("slowest: {}", named.collect::<Vec<_>>().join(", ")));
        }
    }
}

/// How many steps are selected, by series.
pub(super) fn counts(steps: &Steps<'_>) -> [u64; SERIES] {
    let mut counts = [0; SERIES];
    let selected = steps.all.iter().filter(|step| step.phase == Phase::Steady);
    selected.for_each(|step| counts[(step.series as usize).min(SERIES - 1)] += 1);
    counts
}
