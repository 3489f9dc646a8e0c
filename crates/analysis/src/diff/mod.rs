//! What a change did to the program as a whole, and to the time of each call.

mod change;
mod effects;
mod findings;
mod gate;
mod gather;
mod paired;
pub(crate) mod pairs;
mod row;
mod saved;
pub(crate) mod text;
mod warnings;
mod whole;

use std::collections::BTreeMap;

use foldhash::HashMap;
use tracewright_model::internal::InTable;

use self::change::Changes;
pub use self::change::{Change, Measure, Verdict};
pub use self::gate::{Gate, GateError, Outcome};
use self::gather::Matched;
use self::row::Backdrop;
pub use self::row::DiffRow;
pub use self::whole::{Scope, Whole};
use crate::summary::GroupBy;
use crate::{Finding, Program, Question, RunSummary, Summary};

/// The chance that any of a measure's intervals misses the truth. It is shared out
/// among the rows, or else one in forty would change by luck.
const RISK: f64 = 0.025;

/// Two sets of runs, compared as a whole and row by row.
///
/// Runs of one program differ more than the calls within one run do, so the
/// intervals come from the spread between runs. One run a side has none, and
/// every row is then inconclusive.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Diff {
    /// How many runs there were before the change.
    pub base_runs: usize,
    /// How many after it.
    pub new_runs: usize,
    /// The program before the change, as the first run describes it.
    pub base_program: Option<Program>,
    /// The program after it.
    pub new_program: Option<Program>,
    /// The verdict on the [whole](Self::whole). If only some rows are compared, it is on those together.
    pub verdict: Verdict,
    /// The time of each kind of step, or else of a run. It is empty if only the rows of some name are compared.
    pub whole: Vec<Whole>,
    /// What may have skewed the comparison.
    pub warnings: Vec<String>,
    /// Slower, faster, added, removed, inconclusive, unchanged. Among the slower and
    /// the faster, a cause comes before the rows that it carries along.
    pub rows: Vec<DiffRow>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) question: Question,
    /// How many times as many steps a new run has, or else how much more of the same work it did.
    #[cfg_attr(feature = "serde", serde(skip))]
    work_ratio: f64,
    #[cfg_attr(feature = "serde", serde(skip))]
    is_by_name: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    filter: Option<Finding>,
    /// What tells the two sides apart besides their programs, such as their folders.
    #[cfg_attr(feature = "serde", serde(skip))]
    sources: Option<[String; 2]>,
}

impl Diff {
    /// Compares repeats of a program before and after a change. The hosts of a run are added up, and those that
    /// declare a rank are also compared one by one.
    pub fn between(base: &[RunSummary], new: &[RunSummary]) -> Self {
        let mut diff = Self::by_test(saved::changes, [base, new], RISK);
        if base.len().min(new.len()) < 3 {
            diff.warnings.push(
                "With so few runs, the noise between runs is not known well enough. \
                 Save five or more a side into a log folder each, taking turns."
                    .into(),
            );
        }
        diff
    }

    /// Says where the base runs and the new ones are from, which text and pages show beside their programs.
    pub fn set_sources(&mut self, base: impl Into<String>, new: impl Into<String>) {
        self.sources = Some([base.into(), new.into()]);
    }

    /// The rows that are slower by more than `percent`, and beyond the noise.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &DiffRow> {
        self.rows.iter().filter(move |row| row.is_regression(percent))
    }

    /// `test` takes a row and its share of `risk`.
    fn by_test(test: fn(&Matched<'_>, f64) -> Changes, sides @ [base, new]: [&[RunSummary]; 2], risk: f64) -> Self {
        let (matched, matched_name) = (gather::rows(base, new), gather::plane_names(sides));
        let plane_times = sides.map(|runs| plane_times(runs, &matched_name));
        let (runs, mut run_times) = (sides.map(<[_]>::len), BTreeMap::<_, f64>::new());
        for (&(rank, _), picos) in &plane_times[0] {
            *run_times.entry(rank).or_default() += picos;
        }
        let compare = |(row, share): (&Matched<'_>, f64)| {
            let plane_ps =
                plane_times.each_ref().map(|times| times.get(&(row.rank, row.plane)).copied().unwrap_or(0.0));
            let run_ps = run_times.get(&row.rank).copied().unwrap_or(0.0);
            DiffRow::new(row, test(row, risk * share), &Backdrop { runs, run_ps, plane_ps })
        };
        let rows = ranked(matched.iter().zip(risk_shares(&matched)).map(compare).collect());
        let whole::Gathered { wholes, work_ratio } = whole::gather(sides, &matched);
        let judge = |(scope, figure): &(Scope, Matched<'_>)| {
            let of_scope = || wholes.iter().filter(|(other, _)| other == scope);
            let time = |side: usize| {
                let calls = of_scope().flat_map(|(_, figure)| [&figure.base, &figure.new][side]);
                calls.map(|calls| calls.total_ps as f64).sum::<f64>() / runs[side] as f64
            };
            let changes = test(figure, risk / of_scope().count() as f64);
            let backdrop = Backdrop { runs, run_ps: time(0), plane_ps: [time(0), time(1)] };
            Whole { scope: *scope, row: DiffRow::new(figure, changes, &backdrop) }
        };
        let [base_program, new_program] = sides.map(|runs| summaries(runs).find_map(|host| host.program.clone()));
        let first = summaries(base).next();
        let mut diff = Self {
            base_runs: base.len(),
            new_runs: new.len(),
            base_program,
            new_program,
            verdict: Verdict::Inconclusive,
            whole: wholes.iter().map(judge).collect(),
            warnings: warnings::all(sides, &rows),
            rows,
            question: first.map(|host| host.options.question.clone()).unwrap_or_default(),
            work_ratio,
            is_by_name: first.is_some_and(|host| host.options.by == GroupBy::Name),
            filter: first.and_then(Summary::filter_finding),
            sources: None,
        };
        diff.verdict = whole::verdict(&diff.whole).map_or_else(|| diff.verdict_of_rows(), |(verdict, _)| verdict);
        diff
    }

    fn verdict_of_rows(&self) -> Verdict {
        let net_ps: f64 = effects::all(self).iter().map(|effect| effect.own_ps).sum();
        let has = |verdict: Verdict| self.rows.iter().any(|row| row.verdict == verdict && !row.is_instant());
        match net_ps {
            _ if !has(Verdict::Slower) && !has(Verdict::Faster) && !has(Verdict::Unchanged) => Verdict::Inconclusive,
            picos if picos > 0.0 => Verdict::Slower,
            picos if picos < 0.0 => Verdict::Faster,
            _ if has(Verdict::Inconclusive) => Verdict::Inconclusive,
            _ => Verdict::Unchanged,
        }
    }
}

/// The summaries of every host of every run.
fn summaries(runs: &[RunSummary]) -> impl Iterator<Item = &Summary> + Clone {
    runs.iter().flat_map(|run| &run.hosts).map(|host| &host.summary)
}

/// Each plane's self time in a mean run, on each rank and on all hosts together.
fn plane_times<'a>(
    runs: &'a [RunSummary],
    matched_name: impl Fn(&'a str) -> &'a str,
) -> BTreeMap<(Option<u32>, &'a str), f64> {
    let mut times = BTreeMap::new();
    for summary in summaries(runs) {
        for rank in [None].into_iter().chain(summary.rank.as_ref().map(|rank| Some(rank.rank))) {
            for plane in &summary.planes {
                *times.entry((rank, matched_name(&plane.name))).or_default() +=
                    plane.program_ps as f64 / runs.len() as f64;
            }
        }
    }
    times
}

/// Half of the risk goes to the rows equally and half by their time, so that a
/// thousand trivial rows do not blunt the test of the few that matter.
fn risk_shares(rows: &[Matched<'_>]) -> Vec<f64> {
    let time = |row: &Matched<'_>| {
        let [base, new] = [&row.base, &row.new].map(|runs| runs.iter().map(|calls| calls.total_ps as f64).sum::<f64>());
        (base * new).sqrt()
    };
    let times: Vec<_> = rows.iter().map(time).collect();
    let (tested, whole) = (times.iter().filter(|&&time| time > 0.0).count().max(1), times.iter().sum::<f64>().max(1.0));
    times.iter().map(|time| (1.0 / tested as f64 + time / whole) / 2.0).collect()
}

/// A slow operation also slows its parents, and threads that wait for it. So a
/// row weighs the time that its children do not explain, times its relative change.
fn ranked(rows: Vec<DiffRow>) -> Vec<DiffRow> {
    let mut explained = HashMap::<_, f64>::default();
    for row in rows.iter().filter(|row| !matches!(row.verdict, Verdict::Inconclusive | Verdict::Unchanged)) {
        *explained
            .entry((row.rank, &row.plane, &row.group, row.path.parent().map(|parent| parent.id())))
            .or_default() += row.added_ps();
    }
    let weight = |row: &DiffRow| match row.verdict {
        Verdict::Slower | Verdict::Faster => {
            let own_ps = row.added_ps()
                - explained.get(&(row.rank, &row.plane, &row.group, Some(row.path.id()))).unwrap_or(&0.0);
            own_ps * row.change().map_or(0.0, |change| change.percent)
        }
        _ => row.new_total_ps.abs_diff(row.base_total_ps) as f64,
    };
    let weights: Vec<_> = rows.iter().map(weight).collect();
    let mut rows: Vec<_> = rows.into_iter().zip(weights).collect();
    rows.sort_by(|(a, a_weight), (b, b_weight)| {
        (a.verdict as u8).cmp(&(b.verdict as u8)).then(b_weight.total_cmp(a_weight))
    });
    rows.into_iter().map(|(row, _)| row).collect()
}
