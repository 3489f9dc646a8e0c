use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::{Group, Model, Phase, Step, StepKind, Steps};
use tracewright_record::internal::Durations;

use super::{Warmup, mean};
use crate::arguments::arguments_as_text;
use crate::percentile::rank;
use crate::text::{self, Label, Page, Table, time};
use crate::text::{in_group, step_title};
use crate::whole_run::kept::{Kept, is_same_time};
use crate::whole_run::{Totals, percentile_ps};
use crate::{Hint, Question, Selection};

const NAMED_SLOWEST: usize = 3;
const MAX_ROWS: usize = 10;
const MAX_BRIEF_ROWS: usize = 4;
/// Steps of this many names are told apart in the calls per step. Later names count as one.
pub(super) const SERIES: usize = u64::BITS as usize;

/// The steps of one name and group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StepSummary {
    /// The steps' name.
    pub name: String,
    /// The steps' value for the argument that they are [grouped by](Question::group_by).
    pub group: Option<String>,
    /// How many are selected.
    pub count: u64,
    /// The steps' time together.
    pub total_ps: u128,
    /// The time of one.
    pub mean_ps: u64,
    /// The median, by nearest rank.
    pub p50_ps: u64,
    /// The 99th percentile, by nearest rank.
    pub p99_ps: u64,
    /// The longest.
    pub max_ps: u64,
    /// The time of the device work that they launched together, added up over the streams. `None` if no step has any.
    pub device_ps: Option<u128>,
    /// The steps' time for each unit of the argument that it is [divided by](Question::per), over those that have one.
    pub per_unit_ps: Option<u64>,
    /// The question to ask, if none was asked and one argument explains why their times differ.
    pub hint: Option<Hint>,
    /// The three longest, longest first.
    pub slowest: Vec<StepTime>,
    /// If that was [asked for](super::SummaryOptions::show_warmup), and there were such steps.
    pub warmup: Option<Warmup>,
    /// What each of the slowest is called.
    #[cfg_attr(feature = "serde", serde(skip))]
    titles: Vec<String>,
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
    /// The steps of the whole run, which are the spans called `root` if that is given. `of_events` are those of the
    /// profile's events.
    pub(crate) fn of_totals(totals: &Totals, root: Option<&str>, of_events: &[Self], kept: &[Kept]) -> Vec<Self> {
        let summarise = |(name, nanos): (&str, Durations)| {
            let of_events = of_events.iter().find(|steps| steps.name == name);
            let of_own = |steps: &Self| Vec::from_iter(steps.slowest.iter().copied().zip(steps.titles.clone()));
            let mut slowest = of_events.map(of_own).unwrap_or_default();
            for kept in kept.iter().filter(|kept| kept.request.name == name) {
                if let Some((model, id)) = kept.model(&Selection::default()) {
                    slowest.push(time_and_title(&model.steps[id], &model));
                }
            }
            slowest.sort_by_key(|(step, _)| Reverse(step.duration_ps));
            slowest.dedup_by(|(a, _), (b, _)| is_same_time(a.duration_ps, b.duration_ps) && a.number == b.number);
            let (slowest, titles) = slowest.into_iter().take(NAMED_SLOWEST).unzip();
            let [p50_ps, p99_ps, max_ps] = [50, 99, 100].map(|percent| percentile_ps(&nanos, percent));
            Self {
                name: name.into(),
                group: None,
                count: nanos.count,
                total_ps: 1000 * nanos.total,
                mean_ps: mean(1000 * nanos.total, nanos.count).unwrap_or(0),
                p50_ps,
                p99_ps,
                max_ps,
                device_ps: None,
                per_unit_ps: None,
                hint: of_events.and_then(|steps| steps.hint.clone()),
                slowest,
                titles,
                warmup: None,
            }
        };
        let mut all: Vec<_> = totals.steps(root).into_iter().map(summarise).collect();
        all.sort_by_key(|steps| Reverse(steps.total_ps));
        all
    }

    pub(crate) fn of(model: &Model<'_>, show_warmup: bool) -> Vec<Self> {
        let total = |steps: &[&Step]| steps.iter().map(|step| u128::from(step.duration_ps)).sum();
        let (mut steady, warmups) =
            (Vec::from_iter(model.steps.by_kind(&[Phase::Steady])), model.steps.by_kind(&[Phase::Warmup]));
        steady.sort_by_cached_key(|(_, steps)| Reverse(total(steps)));
        let summarise = |(place, (kind, steps)): (usize, &(StepKind, Vec<&Step>))| {
            let (count, total_ps) = (steps.len() as u64, total(steps));
            let [p50_ps, p99_ps, max_ps] = [50, 99, 100].map(|percent| steps[rank(steps.len(), percent)].duration_ps);
            let (slowest, titles) =
                steps.iter().rev().take(NAMED_SLOWEST).map(|step| time_and_title(step, model)).unzip();
            let measured =
                || steps.iter().filter_map(|step| Some((step.duration_ps as f64, step.answer.units?.amount)));
            let sums =
                measured().reduce(|(picos, units), (more_picos, more_units)| (picos + more_picos, units + more_units));
            let warmup = if show_warmup { warmups.get(kind) } else { None };
            Self {
                name: model.steps.name(kind.series).into(),
                group: model.group_name(kind.group),
                count,
                total_ps,
                mean_ps: mean(total_ps, count).unwrap_or(0),
                p50_ps,
                p99_ps,
                max_ps,
                device_ps: steps.iter().map(|step| model.device_ps(step)).sum(),
                per_unit_ps: sums.map(|(picos, units)| (picos / units) as u64),
                hint: if !model.has_question() && place < MAX_ROWS { Hint::for_steps(steps, model) } else { None },
                slowest,
                titles,
                warmup: warmup.and_then(|steps| Warmup::new(steps.len() as u64, total(steps))),
            }
        };
        steady.iter().enumerate().map(summarise).collect()
    }

    pub(crate) fn write_all(all: &[Self], question: &Question, page: &mut Page) {
        if all.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, "steps");
        let per_unit = text::per_unit_title(question);
        let columns = [
            ("count", 1),
            ("warm-up", 2),
            ("mean", 3),
            ("p50", 0),
            ("p99", 5),
            ("max", 4),
            ("mean device", 2),
            (&per_unit, 1),
        ];
        let mut table = Table::new(columns, "name");
        let max_rows = if page.is_brief() { MAX_BRIEF_ROWS } else { MAX_ROWS };
        for times in all.iter().take(max_rows) {
            let warmup = times.warmup.map(|warmup| time(warmup.mean_ps)).unwrap_or_default();
            let [mean, p50, p99, max] = [times.mean_ps, times.p50_ps, times.p99_ps, times.max_ps].map(time);
            let device = times.device_ps.map(|picos| time(picos / u128::from(times.count))).unwrap_or_default();
            let cells = [
                times.count.to_string(),
                warmup,
                mean,
                p50,
                p99,
                max,
                device,
                times.per_unit_ps.map(time).unwrap_or_default(),
            ];
            table.row(text::PLAIN, cells, Label::name(&in_group(&times.name, times.group.as_deref(), question)));
        }
        table.more(all.len().saturating_sub(max_rows));
        table.write(page);
    }

    pub(super) fn write_slowest(all: &[Self], page: &mut Page) {
        let max_kinds = if page.is_brief() { 1 } else { MAX_ROWS };
        for Self { slowest, titles, .. } in all.iter().take(max_kinds).filter(|times| times.max_ps > times.p50_ps) {
            let named = slowest.iter().zip(titles).map(|(step, title)| format!("{title} ({})", time(step.duration_ps)));
            page.line(text::PLAIN, &format!("slowest: {}", named.collect::<Vec<_>>().join(", ")));
        }
    }
}

fn time_and_title(step: &Step, model: &Model<'_>) -> (StepTime, String) {
    let title = step_title(model.steps.name(step.series), step.number, &arguments_as_text(&[model.span_of(step)]));
    (StepTime { number: step.number, duration_ps: step.duration_ps }, title)
}

/// How many steps there are for a row's calls to be divided by.
pub(super) struct Counts {
    /// By series: all the selected steps, and for each group those of them that meet the question's conditions.
    selected: [u64; SERIES],
    matched: HashMap<Group, [u64; SERIES]>,
}

impl Counts {
    pub(super) fn of(steps: &Steps) -> Self {
        let mut counts = Self { selected: [0; SERIES], matched: HashMap::default() };
        for step in steps.all.iter().filter(|step| step.phase == Phase::Steady) {
            let series = step.series.index().min(SERIES - 1);
            counts.selected[series] += 1;
            counts.matched.entry(step.answer.group).or_insert([0; SERIES])[series] += u64::from(step.answer.is_matched);
        }
        counts
    }

    /// `series` has a bit for each. Where the question is about arguments that only inner spans have, no step
    /// is in the group, and all of them count.
    pub(super) fn of_series(&self, series: u64, group: Group) -> u64 {
        let sum = |counts: &[u64; SERIES]| {
            (0..SERIES).filter(|index| series >> index & 1 == 1).map(|index| counts[index]).sum()
        };
        self.matched.get(&group).map(sum).filter(|&count| count > 0).unwrap_or_else(|| sum(&self.selected))
    }
}
