//! What may have skewed a comparison: losses, and ways in which its sides are not alike.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::{DiffRow, gather, summaries};
use crate::summary::ValuesSeen;
use crate::text::amount;
use crate::{Program, RunSummary, Summary};

/// Numbers of calls, and means of arguments, that differ by less than this share are alike.
pub(super) const TOLERANCE: f64 = 0.05;
const MAX_NAMED_ARGUMENTS: usize = 5;

/// The base runs, and the new ones.
type Sides<'a> = [&'a [RunSummary]; 2];

pub(super) fn all(sides: Sides<'_>, rows: &[DiffRow]) -> Vec<String> {
    let differences =
        [hosts, ranks, devices, builds, cpus, cores, threads].into_iter().filter_map(|unlike| unlike(sides));
    losses(sides).chain(calls(rows)).chain(differences).chain(arguments(sides)).collect()
}

fn losses(sides: Sides<'_>) -> impl Iterator<Item = String> {
    ["base", "new"].into_iter().zip(sides).flat_map(|(side, runs)| {
        let healths = || summaries(runs).map(|summary| &summary.health);
        let counts = [
            (
                healths().map(|health| u128::from(health.whole_run.map_or(health.lost_events, |_| 0))).sum::<u128>(),
                "Events lost",
            ),
            (
                healths().filter(|health| health.whole_run.is_some()).count() as u128,
                "Profiles that count by the totals of their whole run",
            ),
            (
                healths().filter(|health| health.whole_run.is_none() && health.coverage.is_some()).count() as u128,
                "Profiles that count by a part of their run",
            ),
            (healths().map(|health| u128::from(health.clipped_spans)).sum(), "Spans cut off by the stop"),
            (healths().map(|health| health.errors.len() as u128).sum(), "Profilers that failed"),
        ];
        let found = counts.into_iter().filter(|&(count, _)| count > 0);
        found.map(move |(count, what)| format!("{what} in the {side} runs: {count}."))
    })
}

fn calls(rows: &[DiffRow]) -> Option<String> {
    let is_recounted = |row: &&DiffRow| row.mean.is_some() && (row.new_calls / row.base_calls - 1.0).abs() > TOLERANCE;
    let count = rows.iter().filter(|row| !row.is_instant()).filter(is_recounted).count();
    (count > 0)
        .then(|| format!("Rows whose number of calls changed: {count}. Their verdicts are still about one call."))
}

fn hosts(sides: Sides<'_>) -> Option<String> {
    let without_ranks =
        sides.into_iter().flatten().filter(|run| run.hosts.iter().any(|host| host.summary.rank.is_none()));
    let hosts = without_ranks.map(|run| run.hosts.len()).max().filter(|&hosts| hosts > 1)?;
    Some(format!("The files in one folder are taken for the hosts of one run, up to {hosts}, and added up."))
}

fn ranks(sides: Sides<'_>) -> Option<String> {
    let of_runs = sides.into_iter().flatten().map(|run| gather::ranks(std::slice::from_ref(run)));
    let sets: BTreeSet<_> = of_runs.filter(|ranks| !ranks.is_empty()).collect();
    let missing = sets.iter().flatten().find(|rank| sets.iter().any(|ranks| !ranks.contains(rank)))?;
    Some(format!("The runs do not all have the same ranks: some lack rank {missing}."))
}

fn devices(sides: Sides<'_>) -> Option<String> {
    let names = sides.map(|runs| summaries(runs).flat_map(|host| &host.devices).map(|device| &device.name).collect());
    unlike_sets(names).map(|both| format!("The devices differ: {both}."))
}

fn builds(sides: Sides<'_>) -> Option<String> {
    let build = |program: &Program| Some(if program.is_debug_build { "debug" } else { "release" });
    let has_debug =
        sides.into_iter().flat_map(summaries).any(|host| host.program.as_ref().and_then(build) == Some("debug"));
    let unlike = unlike_programs(sides, build).map(|both| format!("The build profiles differ: {both}."));
    unlike.or(has_debug.then(|| "Debug builds are compared, whose times say little. Build with --release.".into()))
}

fn cpus(sides: Sides<'_>) -> Option<String> {
    unlike_programs(sides, |program| program.cpu_model.clone()).map(|both| format!("The CPUs differ: {both}."))
}

fn cores(sides: Sides<'_>) -> Option<String> {
    unlike_programs(sides, |program| program.cores)
        .map(|both| format!("The numbers of usable CPU cores differ: {both}."))
}

/// Words what each side has of one fact, if both say and they differ.
fn unlike_programs<T: Ord + Display>(sides: Sides<'_>, fact: impl Fn(&Program) -> Option<T>) -> Option<String> {
    unlike_sets(sides.map(|runs| summaries(runs).filter_map(|host| fact(host.program.as_ref()?)).collect()))
}

fn unlike_sets<T: Ord + Display>([base, new]: [BTreeSet<T>; 2]) -> Option<String> {
    let listed = |facts: &BTreeSet<T>| Vec::from_iter(facts.iter().map(T::to_string)).join(" and ");
    (!base.is_empty() && !new.is_empty() && base != new).then(|| on_each_side(listed(&base), listed(&new)))
}

/// A pool's threads often have no spans, so the process's threads are counted too.
fn threads(sides: Sides<'_>) -> Option<String> {
    let unlike = |count: fn(&Summary) -> usize| {
        let counts = sides.map(|runs| {
            Vec::from_iter(summaries(runs).map(count).filter(|&count| count > 0).map(|count| count as f64))
        });
        are_apart(&counts, 0.0).then(|| on_each_side(mean(&counts[0]), mean(&counts[1])))
    };
    let with_spans = unlike(|host| host.workload.threads_with_spans)
        .map(|both| format!("The numbers of threads with spans differ: {both}."));
    let in_process = |host: &Summary| host.threads.iter().filter(|thread| thread.id != 0).count();
    with_spans.or_else(|| unlike(in_process).map(|both| format!("The numbers of threads differ: {both}.")))
}

fn arguments(sides: Sides<'_>) -> Vec<String> {
    let keys = sides.map(|runs| BTreeSet::from_iter(summaries(runs).flat_map(|host| host.workload.arguments.keys())));
    let unlike = keys[0].intersection(&keys[1]).filter_map(|&place @ (step, key)| {
        let values =
            sides.map(|runs| Vec::from_iter(summaries(runs).filter_map(|host| host.workload.arguments.get(place))));
        let how = unlike_means(&values).or_else(|| unshared_value(&values))?;
        Some(format!(
            "The steps named {step} differ in their argument {key}: {how}. They may have done different work."
        ))
    });
    unlike.take(MAX_NAMED_ARGUMENTS).collect()
}

fn unlike_means(sides: &[Vec<&ValuesSeen>; 2]) -> Option<String> {
    let means = sides.each_ref().map(|runs| Vec::from_iter(runs.iter().filter_map(|values| values.mean())));
    are_apart(&means, TOLERANCE).then(|| format!("its mean is {}", on_each_side(mean(&means[0]), mean(&means[1]))))
}

/// A value that every run of one side has, and no run of the other. Values that are new in each run, such as times of
/// day, are not of that kind.
fn unshared_value([base, new]: &[Vec<&ValuesSeen>; 2]) -> Option<String> {
    [("new", new, base), ("base", base, new)].into_iter().find_map(|(side, own, other)| {
        let is_only_here = |hash: &u64| {
            own.iter().all(|values| values.examples.contains_key(hash))
                && other.iter().all(|values| values.lacks(*hash))
        };
        let (_, value) = own.first()?.examples.iter().find(|(hash, _)| is_only_here(hash))?;
        Some(format!("only the {side} runs have the value {value}"))
    })
}

/// Whether all the figures of one side exceed all those of the other, by more than this share.
fn are_apart([base, new]: &[Vec<f64>; 2], tolerance: f64) -> bool {
    let exceeds = |high: &[f64], low: &[f64]| {
        let edges = high.iter().copied().reduce(f64::min).zip(low.iter().copied().reduce(f64::max));
        edges.is_some_and(|(high, low)| high - low > tolerance * low.abs())
    };
    exceeds(base, new) || exceeds(new, base)
}

fn mean(figures: &[f64]) -> String {
    amount(figures.iter().sum::<f64>() / figures.len() as f64)
}

fn on_each_side(base: String, new: String) -> String {
    format!("{base} in the base runs, and {new} in the new")
}
