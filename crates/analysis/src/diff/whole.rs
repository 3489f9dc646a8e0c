//! The program as a whole, which a comparison judges before its rows.
//!
//! Rows are about one call, so they miss a program that is slower for a new row or for more calls. The whole is one
//! step where there are steps, so that a run which merely has more of them is not slower.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tracewright_model::internal::{InTable, Paths};

use super::gather::{Calls, Matched, RunCalls};
use super::{DiffRow, Verdict, summaries};
use crate::names::may_block;
use crate::summary::{LEAST_CALLS_OF_A_STAND_IN, StepCalls};
use crate::{RunSummary, Summary};

/// Work between steps is judged with them from this share of their time.
const NOTABLE_WORK_BETWEEN: f64 = 0.01;
/// A row says how much work a run did if it has this share of the longest such row's time.
const NOTABLE_LOOP: f64 = 0.05;
/// Kinds of step that changed decide the verdict if they add or save this share of all steps' time.
const LEAST_NET_CHANGE: f64 = 0.01;
/// Otherwise the whole is unchanged if the kinds that are not have less than this share of the time.
const MOST_UNDECIDED: f64 = 0.05;

/// What a [`Whole`] is the time of. The first scope in this order that has changed gives the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Scope {
    /// One step with its share of the work between the steps, if there is any such work.
    Cycle,
    /// One step or request.
    Step,
    /// The device work of one step, if that takes longer than the step.
    Device,
    /// Without steps: the time in which a run had any span open, for the amount of work that the base runs did.
    Run,
}

/// One figure for the whole program.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Whole {
    /// What it is the time of.
    pub scope: Scope,
    /// Its change, as for a row that has the steps' name. The plane is empty.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub row: DiffRow,
}

/// The figures to test, and how much more work a new run did than a base run.
pub(super) struct Gathered<'a> {
    pub(super) wholes: Vec<(Scope, Matched<'a>)>,
    pub(super) work_ratio: f64,
}

type Sides<'a> = [&'a [RunSummary]; 2];
/// A scope, with the name and the group of some steps.
type Kind<'a> = (Scope, &'a str, Option<&'a str>);
type Kinds<'a> = BTreeMap<Kind<'a>, [Vec<RunCalls<'a>>; 2]>;

/// There is none if only some rows are compared.
pub(super) fn gather<'a>(sides: Sides<'a>, rows: &[Matched<'a>]) -> Gathered<'a> {
    let mut gathered = Gathered { wholes: Vec::new(), work_ratio: 1.0 };
    let Some(options) = summaries(sides[0]).next().map(|host| &host.options).filter(|options| options.name.is_none())
    else {
        return gathered;
    };
    let mut kinds = steps(sides, options.question.per.is_some());
    let units = |side: usize| {
        let of_steps = kinds.iter().filter(|((scope, ..), _)| *scope == Scope::Step);
        let leading = of_steps.max_by_key(|(_, [base, _])| base.iter().map(|calls| calls.total_ps).sum::<u128>());
        leading.map(|(_, runs)| runs[side].iter().map(|calls| calls.units).sum::<f64>() / sides[side].len() as f64)
    };
    if let Some((base, new)) = units(0).zip(units(1)) {
        gathered.work_ratio = new / base;
        if options.question == Default::default() {
            add_cycle(&mut kinds, rows);
        }
    } else if options.question.per.is_none() {
        let (runs, work_ratio) = runs(sides, rows);
        gathered.work_ratio = work_ratio;
        kinds.insert((Scope::Run, "run", None), runs);
    }
    for ((scope, name, group), [base, new]) in kinds {
        let mut paths = Paths::default();
        let path = paths.child(None, name);
        let path = paths.finish().get(path);
        let row = Matched { rank: None, plane: "", group, path, is_in_steps: true, is_activity: false, base, new };
        gathered.wholes.push((scope, row));
    }
    gathered
}

/// The kinds of step and of request that both sides have. Those that run once count only if none repeats.
fn steps<'a>(sides: Sides<'a>, is_per_unit: bool) -> Kinds<'a> {
    let mut kinds = Kinds::new();
    for (side, runs) in sides.into_iter().enumerate() {
        for (place, run) in runs.iter().enumerate() {
            let of_hosts = run.hosts.iter().flat_map(|host| calls_of_steps(&host.summary));
            for (key, calls) in of_hosts.filter(|(_, calls)| !is_per_unit || calls.measured.is_some()) {
                let runs = &mut kinds.entry(key).or_default()[side];
                if runs.last().is_none_or(|last| last.run != place) {
                    runs.push(RunCalls::in_run(place));
                }
                if let Some(run) = runs.last_mut() {
                    run.add(calls);
                }
            }
        }
    }
    kinds.retain(|_, runs| runs.iter().all(|runs| !runs.is_empty()));
    let hosts = sides.into_iter().flatten().map(|run| run.hosts.len() as u64).max().unwrap_or(1);
    let repeats = |runs: &[Vec<RunCalls<'_>>; 2]| runs.iter().flatten().any(|calls| calls.count > hosts);
    if kinds.values().any(repeats) {
        kinds.retain(|_, runs| repeats(runs));
    }
    // A host that waits for its device has the device's time in its own.
    let total_ps =
        |runs: &[Vec<RunCalls<'_>>; 2], side: usize| runs[side].iter().map(|calls| calls.total_ps).sum::<u128>();
    let is_hidden = |(&(scope, name, group), device): (&Kind<'a>, _)| {
        let is_shorter = |host| (0..2).all(|side| total_ps(device, side) <= total_ps(host, side));
        (scope == Scope::Device && kinds.get(&(Scope::Step, name, group)).is_none_or(is_shorter))
            .then_some((scope, name, group))
    };
    for key in Vec::from_iter(kinds.iter().filter_map(is_hidden)) {
        kinds.remove(&key);
    }
    kinds
}

fn calls_of_steps(summary: &Summary) -> Vec<(Kind<'_>, Calls<'_>)> {
    let mut all = Vec::new();
    for StepCalls { name, group, count, total_ps, p50_ps, p1_ps, measured, device_ps, by_step } in
        &summary.workload.step_calls
    {
        let (count, total_ps, p50_ps, p1_ps, measured) = (*count, *total_ps, *p50_ps, *p1_ps, *measured);
        all.push((
            (Scope::Step, &**name, group.as_deref()),
            Calls { count, total_ps, self_ps: 0, p50_ps, p1_ps, measured, by_step },
        ));
        if let Some(total_ps) = *device_ps {
            let measured = measured.map(|(_, units)| (total_ps as f64 / units, units));
            all.push(((Scope::Device, &**name, group.as_deref()), Calls { measured, ..mean_calls(count, total_ps) }));
        }
    }
    for plane in &summary.planes {
        let requests = plane.highlights.requests.as_ref();
        let row = requests.and_then(|requests| plane.rows.iter().find(|row| row.path.id() == requests.path.id()));
        all.extend(row.map(|row| ((Scope::Step, row.path.span_name(), None), row.into())));
    }
    all
}

/// Calls of which only the sum is known.
fn mean_calls<'a>(count: u64, total_ps: u128) -> Calls<'a> {
    Calls { count, total_ps, p50_ps: (total_ps / u128::from(count.max(1))) as u64, ..Calls::default() }
}

/// A loop may load its data between its steps, where no step's time has it.
fn add_cycle<'a>(kinds: &mut Kinds<'a>, rows: &[Matched<'a>]) {
    let mut of_steps = kinds.iter().filter(|((scope, ..), _)| *scope == Scope::Step);
    let (Some((&(_, name, group), steps)), None) = (of_steps.next(), of_steps.next()) else { return };
    let is_between = |row: &&Matched<'_>| {
        row.rank.is_none() && !row.is_in_steps && row.plane.starts_with("/host:") && !may_block(row.path.name())
    };
    let between: Vec<_> = rows.iter().filter(is_between).filter(|row| row.path.span_name() != name).collect();
    let mut is_notable = false;
    let cycles = [0, 1].map(|side| {
        let cycle = |steps: &RunCalls<'_>| {
            let own = between.iter().filter_map(|row| in_run([&row.base, &row.new][side], steps.run));
            let between_ps: u128 =
                own.filter(|calls| calls.count >= steps.count.div_ceil(2).max(2)).map(|calls| calls.self_ps).sum();
            is_notable |= between_ps as f64 >= NOTABLE_WORK_BETWEEN * steps.total_ps as f64;
            let mut cycle = RunCalls::in_run(steps.run);
            cycle.add(mean_calls(steps.count, steps.total_ps + between_ps));
            cycle
        };
        steps[side].iter().map(cycle).collect()
    });
    // Without steps, no row is in one, and the requests' own children would count twice.
    if is_notable && rows.iter().any(|row| row.is_in_steps) {
        kinds.insert((Scope::Cycle, name, group), cycles);
    }
}

fn in_run<'r, 'a>(runs: &'r [RunCalls<'a>], run: usize) -> Option<&'r RunCalls<'a>> {
    runs.binary_search_by_key(&run, |calls| calls.run).ok().map(|place| &runs[place])
}

/// Each run's time for the base's amount of work, and how much more work a new run did.
///
/// A run did more of the same if all its outermost loops ran more often. It is credited with the least of those ratios.
fn runs<'a>(sides: Sides<'a>, rows: &[Matched<'a>]) -> ([Vec<RunCalls<'a>>; 2], f64) {
    let rows: Vec<_> = rows.iter().filter(|row| !row.is_activity && row.rank.is_none()).collect();
    let mean = |row: &Matched<'_>, figure: fn(&RunCalls<'_>) -> f64| {
        row.base.iter().map(figure).sum::<f64>() / sides[0].len() as f64
    };
    let repeats =
        |row: &Matched<'_>| row.base.iter().chain(&row.new).any(|calls| calls.count >= LEAST_CALLS_OF_A_STAND_IN);
    let repeating: HashMap<_, _> = rows.iter().map(|row| ((row.plane, row.path.id()), repeats(row))).collect();
    let is_loop = |row: &&&Matched<'_>| {
        let is_inner = row.path.parent().is_some_and(|parent| repeating.get(&(row.plane, parent.id())) == Some(&true));
        repeats(row) && !is_inner && !row.base.is_empty() && !row.new.is_empty() && !may_block(row.path.name())
    };
    let mut loops: Vec<_> = rows.iter().filter(is_loop).collect();
    let longest_ps = loops.iter().map(|row| mean(row, |calls| calls.total_ps as f64)).fold(0.0, f64::max);
    loops.retain(|row| mean(row, |calls| calls.total_ps as f64) >= NOTABLE_LOOP * longest_ps);

    let mut ratios = [0.0; 2];
    let times = [0, 1].map(|side| {
        let time = |(place, run): (usize, &RunSummary)| {
            let calls_of = |row: &'_ Matched<'a>| {
                in_run([&row.base, &row.new][side], place).map(|calls| (calls.count as f64, calls.self_ps as f64))
            };
            let each = || {
                loops
                    .iter()
                    .map(|row| calls_of(row).map_or(0.0, |(count, _)| count) / mean(row, |calls| calls.count as f64))
            };
            let (least, most) = (each().fold(f64::INFINITY, f64::min), each().fold(0.0, f64::max));
            let ratio = if most > 0.0 { 1.0_f64.clamp(least, most) } else { 1.0 };
            ratios[side] += ratio / sides[side].len() as f64;
            let (mut own_ps, mut scaled_ps) = (0.0, 0.0);
            for (row, (_, picos)) in rows.iter().filter_map(|row| Some((row, calls_of(row)?))) {
                // A span that ran once may be a start-up, which does not grow with the work, or be around the loop.
                let usual_ps = mean(row, |calls| calls.self_ps as f64);
                let scaled = picos / ratio;
                own_ps += picos;
                scaled_ps += if repeats(row) { scaled } else { usual_ps.clamp(scaled.min(picos), scaled.max(picos)) };
            }
            let covered = run.hosts.iter().map(|host| host.summary.workload.covered_ps).sum::<Option<u128>>();
            let picos = covered
                .filter(|&picos| picos > 0 && own_ps > 0.0)
                .map_or(scaled_ps, |picos| picos as f64 * scaled_ps / own_ps);
            let mut calls = RunCalls::in_run(place);
            calls.add(mean_calls(1, picos as u128 / run.hosts.len().max(1) as u128));
            calls
        };
        sides[side].iter().enumerate().map(time).collect()
    });
    (times, ratios[1] / ratios[0])
}

impl Whole {
    /// What its change adds to a base run, or takes from it.
    pub(super) fn added_ps(&self) -> f64 {
        self.row.change().map_or(0.0, |change| (change.new_ps as f64 - change.base_ps as f64) * self.row.units[0])
    }
}

/// The verdict, and the figure that it mostly rests on. `wholes` are in the order of their scopes.
pub(super) fn verdict(wholes: &[Whole]) -> Option<(Verdict, &Whole)> {
    let judge = |kinds: &'_ [Whole]| {
        let time_of = |is_wanted: fn(&DiffRow) -> bool| {
            kinds.iter().filter(|kind| is_wanted(&kind.row)).map(|kind| kind.row.base_total_ps as f64).sum::<f64>()
        };
        let net_ps: f64 = kinds.iter().filter(|kind| kind.row.has_changed()).map(Whole::added_ps).sum();
        let undecided_ps = time_of(|row| row.verdict == Verdict::Inconclusive);
        // What the undecided kinds seem to have done must not outweigh it.
        let seeming_ps: f64 = kinds.iter().map(Whole::added_ps).sum();
        match net_ps / time_of(|_| true).max(1.0) {
            net if net >= LEAST_NET_CHANGE && seeming_ps > 0.0 => Verdict::Slower,
            net if net <= -LEAST_NET_CHANGE && seeming_ps < 0.0 => Verdict::Faster,
            _ if undecided_ps <= MOST_UNDECIDED * time_of(|_| true) => Verdict::Unchanged,
            _ => Verdict::Inconclusive,
        }
    };
    let scopes = || wholes.chunk_by(|a, b| a.scope == b.scope).map(|kinds| (judge(kinds), kinds));
    let decided = scopes().find(|(verdict, _)| matches!(verdict, Verdict::Slower | Verdict::Faster));
    let (verdict, kinds) = decided.or_else(|| scopes().find(|(_, kinds)| kinds[0].scope != Scope::Cycle))?;
    let weight = |kind: &&Whole| match verdict {
        Verdict::Slower | Verdict::Faster => kind.added_ps().abs(),
        _ => kind.row.base_total_ps as f64,
    };
    let like = kinds.iter().filter(|kind| kind.row.verdict == verdict).max_by(|a, b| weight(a).total_cmp(&weight(b)));
    Some((verdict, like.or_else(|| kinds.iter().max_by_key(|kind| kind.row.base_total_ps))?))
}
