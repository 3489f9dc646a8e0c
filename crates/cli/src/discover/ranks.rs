//! Joins the files that different ranks of one job saved into one run.
//!
//! A job may have no name, or be launched again under the same one. A rank that comes again then begins another launch.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use super::run::{Host, Run};

/// One rank's file.
struct Member {
    rank: u32,
    /// The run's place among all the runs, oldest first.
    place: usize,
    time: Option<SystemTime>,
    run: Run,
}

/// The runs are oldest first, and stay so. A joined run takes the place of its newest file.
pub fn join(runs: Vec<Run>) -> Vec<Run> {
    let (mut placed, mut jobs) = (Vec::new(), BTreeMap::<_, Vec<Member>>::new());
    for (place, run) in runs.into_iter().enumerate() {
        match run.rank() {
            Some(rank) => {
                let members = jobs.entry((rank.job, rank.world_size, run.is_from_ring())).or_default();
                members.push(Member { rank: rank.rank, place, time: run.time().or_else(|| run.modified()), run });
            }
            None => placed.push((place, run)),
        }
    }
    placed.extend(jobs.into_values().flat_map(launches).filter_map(as_one_run));
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, run)| run).collect()
}

fn launches(mut members: Vec<Member>) -> Vec<Vec<Member>> {
    let mut counts = HashMap::<u32, usize>::new();
    for member in &members {
        *counts.entry(member.rank).or_default() += 1;
    }
    let starts = starts_by_pauses(&members);
    if counts.values().min() == counts.values().max() && !stand_well_apart(&members, &starts) {
        return by_turn(members);
    }
    starts.into_iter().rev().map(|start| members.split_off(start)).collect()
}

/// If no rank has missed a launch, each one's first file is of the first launch, and so on.
fn by_turn(members: Vec<Member>) -> Vec<Vec<Member>> {
    let (mut launches, mut turns) = (Vec::<Vec<Member>>::new(), HashMap::<u32, usize>::new());
    for member in members {
        let turn = *turns.entry(member.rank).and_modify(|turn| *turn += 1).or_default();
        launches.resize_with(launches.len().max(turn + 1), Vec::new);
        launches[turn].push(member);
    }
    launches
}

/// The place of each launch's first member. Between two files of one rank, the next launch begins after the longest pause.
fn starts_by_pauses(members: &[Member]) -> Vec<usize> {
    let (mut starts, mut latest) = (vec![0], HashMap::new());
    for (at, member) in members.iter().enumerate() {
        let earlier = latest.insert(member.rank, at).filter(|earlier| Some(earlier) >= starts.last());
        starts.extend(earlier.and_then(|earlier| (earlier + 1..=at).max_by_key(|&at| pause_before(members, at))));
    }
    starts
}

/// Whether the times leave no doubt about these launches, even if different ranks have missed different ones.
fn stand_well_apart(members: &[Member], starts: &[usize]) -> bool {
    let (between, within): (Vec<_>, Vec<_>) = (1..members.len()).partition(|at| starts.binary_search(at).is_ok());
    let pause = |at| pause_before(members, at);
    between.into_iter().map(pause).min().map(|least| least / 10) > within.into_iter().map(pause).max()
}

fn pause_before(members: &[Member], at: usize) -> Duration {
    let times = members[at].time.zip(members[at - 1].time);
    times.and_then(|(time, before)| time.duration_since(before).ok()).unwrap_or(Duration::ZERO)
}

fn as_one_run(mut members: Vec<Member>) -> Option<(usize, Run)> {
    let place = members.iter().map(|member| member.place).max()?;
    if members.len() == 1 {
        return members.pop().map(|only| (place, only.run));
    }
    members.sort_by_key(|member| member.rank);
    let path = members[0].run.path.clone();
    let hosts = members.into_iter().flat_map(|Member { rank, run, .. }| {
        run.hosts.into_iter().map(move |host| Host { name: format!("rank {rank} ({})", host.name), ..host })
    });
    let mut run = Run { path, hosts: hosts.collect() };
    run.widen_path();
    Some((place, run))
}
