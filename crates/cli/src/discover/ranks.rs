//! Joins the files that different ranks of one job saved into one run.
//!
//! A job may have no name, or be launched again under the same one. A rank that comes again then begins another launch.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::Run;

/// One rank's file.
struct Member {
    rank: u32,
    /// Its place among all the runs, oldest first.
    place: usize,
    time: Option<SystemTime>,
    run: Run,
}

/// The runs are oldest first, and stay so. A joined run takes the place of its newest file.
pub fn join(runs: Vec<Run>) -> Vec<Run> {
    let (mut placed, mut jobs) = (Vec::new(), BTreeMap::<_, Vec<Member>>::new());
    for (place, mut run) in runs.into_iter().enumerate() {
        match run.rank.take() {
            Some(rank) => {
                let members = jobs.entry((rank.job, rank.world_size, run.is_from_ring())).or_default();
                members.push(Member { rank: rank.rank, place, time: run.time.or_else(|| run.modified()), run });
            }
            None => placed.push((place, run)),
        }
    }
    placed.extend(jobs.into_values().flat_map(launches).filter_map(as_one_run));
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, run)| run).collect()
}

fn launches(members: Vec<Member>) -> Vec<Vec<Member>> {
    let mut counts = HashMap::<u32, usize>::new();
    members.iter().for_each(|member| *counts.entry(member.rank).or_default() += 1);
    if counts.values().min() == counts.values().max() { by_turn(members) } else { by_pauses(members) }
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

/// Between two files of one rank, the next launch begins after the longest pause.
fn by_pauses(members: Vec<Member>) -> Vec<Vec<Member>> {
    let (mut launches, mut current) = (Vec::new(), Vec::<Member>::new());
    for member in members {
        let earlier = current.iter().position(|other| other.rank == member.rank);
        current.push(member);
        let pause_before = |&at: &usize| {
            let times = current[at].time.zip(current[at - 1].time);
            times.and_then(|(time, before)| time.duration_since(before).ok()).unwrap_or(Duration::ZERO)
        };
        if let Some(first) = earlier.and_then(|earlier| (earlier + 1..current.len()).max_by_key(pause_before)) {
            launches.push(current.drain(..first).collect());
        }
    }
    launches.push(current);
    launches
}

fn as_one_run(mut members: Vec<Member>) -> Option<(usize, Run)> {
    let place = members.iter().map(|member| member.place).max()?;
    if members.len() == 1 {
        return members.pop().map(|only| (place, only.run));
    }
    members.sort_by_key(|member| member.rank);
    let holds_all = |folder: &&Path| members.iter().all(|member| member.run.path.starts_with(folder));
    let folder = members[0].run.path.ancestors().find(holds_all)?.into();
    let files = members.into_iter().flat_map(|Member { rank, run, .. }| {
        run.files.into_iter().map(move |(host, file)| (format!("rank {rank} ({host})"), file))
    });
    Some((place, Run::new(folder, files.collect())))
}
