//! Which host of a run is behind the others.
//!
//! Hosts that meet at a barrier are compared on the steps that all of them have, matched by number. The first of those
//! is left out, since a host that started early spends it waiting for the last one to start:
//!
//! ```text
//! early   [step 0  [barrier..........]] [step 1  [barrier]]
//! late                [step 0  [barrier]] [step 1  [barrier]]
//! ```
//!
//! Equal hosts differ by luck, so a host lags only if it does so step after step, and by more than the others differ
//! among themselves.

use foldhash::HashMap;
use tracewright_model::internal::Steps;

use super::efforts::Effort;
use super::{HostSummary, StepSummary};
use crate::interval::Sample;
use crate::percentile::{even_middle, middle, rank};

/// A straggler surely loses this part of a step.
const LEAST_LAG: f64 = 0.02;
/// A host that takes this much longer in every step needs no statistics, which a few steps are too few for.
const PLAIN_LAG: f64 = 0.25;
/// With too few steps to show their noise, the differences among three or more other hosts stand in for it. A host
/// must then lag by so many times those, and by this share.
const TIMES_THE_OTHERS_RANGE: u128 = 5;
const LEAST_LAG_OF_FEW_STEPS: f64 = 0.1;
/// A few steps stall on any host, and are left out.
const STEPS_FOR_EACH_STALL: usize = 6;
/// The chance of naming one of some equal hosts.
const RISK: f64 = 0.01;
/// Hosts that name every step anew have none in common, and a full search would be quadratic.
const MAX_NAMES: usize = 100;

/// The slowest host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Straggler {
    /// The host's name.
    pub host: String,
    /// The step whose mean was compared, over the numbers that all hosts with steps have, without the first. If there
    /// is none, or the hosts keep in step, their work was compared: self time outside collectives and waits.
    pub step: Option<String>,
    /// The host's figure.
    pub time_ps: u128,
    /// The median of the other hosts' figures.
    pub others_ps: u128,
    /// If its work in steps was compared: how many steps those were, and the time of one.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) steps: Option<(u128, u128)>,
}

#[derive(Clone, Copy, Debug)]
struct Lap {
    number: i64,
    duration_ps: u64,
    effort: Effort,
}

/// One host's selected steps of one name, in order of start.
#[derive(Clone, Debug)]
pub(super) struct Pace {
    name: String,
    laps: Vec<Lap>,
}

impl Pace {
    /// For the first names of `summaries`, in their order. `efforts` are by step.
    pub(super) fn of(summaries: &[StepSummary], efforts: Vec<Effort>, steps: &Steps) -> Vec<Self> {
        let names = || summaries.iter().take(MAX_NAMES).map(|summary| &*summary.name);
        let mut laps = HashMap::from_iter(names().map(|name| (name, Vec::new())));
        for (step, effort) in steps.all.iter().zip(efforts) {
            if step.counts()
                && !step.is_clipped
                && let Some(laps) = laps.get_mut(steps.name(step.series))
            {
                laps.push(Lap { number: step.number, duration_ps: step.duration_ps, effort });
            }
        }
        names().filter_map(|name| Some(Self { name: name.into(), laps: laps.remove(name)? })).collect()
    }
}

pub(super) struct Figures {
    pub(super) mean_step_ps: Option<u128>,
    pub(super) work_ps: Option<u128>,
    /// The steps that those are of.
    laps: Vec<Lap>,
}

impl Figures {
    /// All its work, if it has no steps.
    pub(super) fn work_ps_of_a_step(&self) -> Option<u128> {
        Some(self.work_ps? / self.laps.len().max(1) as u128)
    }
}

/// The figures that hosts are compared by.
pub(super) struct Standings<'a> {
    /// The name of the steps, if their means can be compared.
    step: Option<&'a str>,
    /// By host.
    pub(super) figures: Vec<Figures>,
}

impl<'a> Standings<'a> {
    pub(super) fn of(hosts: &'a [HostSummary]) -> Self {
        let Some(name) = common_step(hosts) else {
            let work = |host: &HostSummary| host.summary.planes.iter().map(|plane| plane.work_ps).sum();
            let figures =
                hosts.iter().map(|host| Figures { mean_step_ps: None, work_ps: Some(work(host)), laps: Vec::new() });
            return Self { step: None, figures: figures.collect() };
        };
        let mut laps = matched(hosts.iter().map(|host| host.laps(name)).collect());
        let is_only_a_first_wait = laps.iter().any(|laps| matches!(laps[..], [only] if only.effort.has_wait));
        for laps in laps.iter_mut().filter(|laps| laps.len() > 1) {
            _ = laps.remove(0);
        }
        let figures = laps.into_iter().map(|laps| {
            let sum = |picos: fn(&Lap) -> u64| laps.iter().map(|lap| u128::from(picos(lap))).sum::<u128>();
            let mean_step_ps = sum(|lap| lap.duration_ps).checked_div(laps.len() as u128);
            Figures { mean_step_ps, work_ps: (!laps.is_empty()).then(|| sum(|lap| lap.effort.work_ps)), laps }
        });
        Self { step: (!is_only_a_first_wait).then_some(name), figures: figures.collect() }
    }

    pub(super) fn straggler(&self, hosts: &[HostSummary]) -> Option<Straggler> {
        let by_step = self.step.and_then(|step| self.lagging(hosts, Some(step)));
        by_step.or_else(|| self.lagging(hosts, None))
    }

    /// By the times of a step, or else by work.
    fn lagging(&self, hosts: &[HostSummary], step: Option<&str>) -> Option<Straggler> {
        let figure = |figures: &Figures| if step.is_some() { figures.mean_step_ps } else { figures.work_ps };
        let of_lap = |lap: &Lap| (if step.is_some() { lap.duration_ps } else { lap.effort.work_ps }).max(1) as f64;
        let ranked = self.figures.iter().zip(hosts).filter_map(|(own, host)| Some((figure(own)?, own, &host.name)));
        let mut others: Vec<_> = ranked.collect();
        others.sort_by_key(|&(picos, _, host)| (picos, host));
        let (time_ps, own, host) = others.pop()?;
        let (least_ps, others_ps) = (others.first()?.0, others[rank(others.len(), 50)].0);

        // Hosts may have different numbers of steps only if no number is in all of them.
        let in_each_lap = own.laps.iter().enumerate().filter_map(|(place, lap)| {
            let of_others = others.iter().filter_map(|(_, other, _)| other.laps.get(place).map(of_lap));
            Some((of_lap(lap) - even_middle(of_others.collect())?, lap))
        });
        let ratios: Vec<_> = in_each_lap.clone().map(|(lag, lap)| of_lap(lap) / (of_lap(lap) - lag)).collect();
        let lags: Vec<_> = in_each_lap.map(|(lag, lap)| lag / of_lap(lap).max(lap.duration_ps as f64)).collect();
        let is_plain = time_ps as f64 > (1.0 + PLAIN_LAG) * others_ps as f64
            && ratios.iter().zip(&lags).all(|(&ratio, &lag)| ratio > 1.0 + PLAIN_LAG && lag > LEAST_LAG);
        let stands_out = lags.len() < 3
            && others.len() >= 3
            && time_ps as f64 > (1.0 + LEAST_LAG_OF_FEW_STEPS) * others_ps as f64
            && time_ps - others_ps > TIMES_THE_OTHERS_RANGE * (others[others.len() - 1].0 - least_ps);
        // Equal hosts differ in one step by about as much as the lag does from step to step.
        let usual = middle(lags.clone()).unwrap_or_default();
        let luck = middle(lags.iter().map(|lag| (lag - usual).abs()).collect()).unwrap_or_default();
        let stalls = lags.len() / STEPS_FOR_EACH_STALL;
        let lag = Sample::new(lags, [stalls; 2]).map(|lags| lags.as_shift(RISK / hosts.len() as f64));
        let is_steady = lag.is_some_and(|lag| lag.margin.is_some_and(|margin| lag.log - margin > LEAST_LAG.max(luck)));
        // By medians, which a few stalls do not move.
        let typical =
            |picos: u128, host: &Figures| middle(host.laps.iter().map(of_lap).collect()).unwrap_or(picos as f64);
        let is_apart = is_apart(typical(time_ps, own), others.iter().map(|&(picos, other, _)| typical(picos, other)));
        let steps = own.mean_step_ps.filter(|_| step.is_none()).map(|picos| (own.laps.len() as u128, picos));
        let straggler = Straggler { host: host.clone(), step: step.map(String::from), time_ps, others_ps, steps };
        ((is_plain || is_steady || stands_out) && is_apart).then_some(straggler)
    }
}

/// Whether a host is further behind the others than those are from each other.
fn is_apart(own: f64, others: impl Iterator<Item = f64>) -> bool {
    let mut others = Vec::from_iter(others);
    others.sort_unstable_by(f64::total_cmp);
    let [least, median, high] = [0, rank(others.len(), 50), rank(others.len(), 75)].map(|place| others[place]);
    own - median > 2.0 * (high.min(own) - least) || own > 2.0 * median
}

impl HostSummary {
    fn laps(&self, name: &str) -> &[Lap] {
        self.summary.paces.iter().find(|pace| pace.name == name).map_or(&[], |pace| &pace.laps)
    }
}

/// The name that is longest in total, of those that all hosts with steps have. One that repeats is preferred, since a
/// step around all the others includes the first wait.
fn common_step(hosts: &[HostSummary]) -> Option<&str> {
    let stepping: Vec<_> = hosts.iter().filter(|host| !host.summary.paces.is_empty()).collect();
    let [first, _, ..] = &*stepping else { return None };
    let with_at_least = |count: usize| {
        let mut names = first.summary.paces.iter().map(|pace| &*pace.name);
        names.find(|name| stepping.iter().all(|host| host.laps(name).len() >= count))
    };
    with_at_least(2).or_else(|| with_at_least(1))
}

/// Keeps the numbers that all hosts with any laps have, unless there are none. A number that repeats is matched in order.
fn matched(hosts: Vec<&[Lap]>) -> Vec<Vec<Lap>> {
    let keyed = |laps: &[Lap]| {
        let mut seen = HashMap::<i64, u32>::default();
        let key = |lap: &Lap| (lap.number, *seen.entry(lap.number).and_modify(|count| *count += 1).or_default());
        laps.iter().map(key).zip(laps.iter().copied()).collect::<Vec<_>>()
    };
    let (hosts, mut owners) = (Vec::from_iter(hosts.into_iter().map(keyed)), HashMap::<_, usize>::default());
    for &(key, _) in hosts.iter().flatten() {
        *owners.entry(key).or_default() += 1;
    }
    let stepping = hosts.iter().filter(|laps| !laps.is_empty()).count();
    let has_shared = owners.values().any(|&count| count == stepping);
    let shared =
        |laps: Vec<((i64, u32), Lap)>| laps.into_iter().filter(|(key, _)| !has_shared || owners[key] == stepping);
    hosts.into_iter().map(|laps| shared(laps).map(|(_, lap)| lap).collect()).collect()
}
