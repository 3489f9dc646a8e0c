//! Gives another profiler's trace to the host that has our profile of the same process.

use anyhow::{Result, bail};

use super::run::{Host, HostFile, Run};

/// Moves each of the other producers' profiles into every run that has its process at the same time.
pub fn join_profiles(runs: &mut Vec<Run>) {
    let hosts = runs.iter().flat_map(|run| &run.hosts).filter(|host| !host.files[0].about.is_ours);
    let others: Vec<_> = hosts.map(|host| (host.name.clone(), host.files[0].clone())).collect();
    for (name, other) in others {
        let Some(ran) = &other.about.ran else { continue };
        let is_same_time =
            |file: &HostFile| file.about.ran.as_ref().is_some_and(|own| own.start < ran.end && ran.start < own.end);
        let mut places = hosts_of_process(runs, &other, is_same_time);
        // In containers, the processes of several hosts may have one id.
        let name_at = |&(run, host): &(usize, usize)| &runs[run].hosts[host].name;
        if places.iter().any(|place| name_at(place) != name_at(&places[0])) {
            places.retain(|place| *name_at(place) == name);
        }
        if places.is_empty() {
            continue;
        }
        for (run, host) in places {
            runs[run].hosts[host].files.push(other.clone());
            runs[run].widen_path();
        }
        runs.iter_mut().for_each(|run| run.hosts.retain(|host| host.files[0].path != other.path));
    }
    runs.retain(|run| !run.hosts.is_empty());
}

/// Gives a Chrome trace to the last run of its process that began before the trace was written. Returns whether there is one.
pub fn join_trace(runs: &mut [Run], trace: HostFile) -> bool {
    let start = |&(run, host): &(usize, usize)| runs[run].hosts[host].files[0].about.ran.as_ref().map(|ran| ran.start);
    let places = hosts_of_process(runs, &trace, |_| true).into_iter();
    let Some((run, host)) = places.max_by_key(|place| (start(place) <= trace.modified(), start(place))) else {
        return false;
    };
    runs[run].hosts[host].files.push(trace);
    runs[run].widen_path();
    true
}

/// For hosts that the user has named together. If none of them is ours, they stay side by side.
pub fn join_named(run: &mut Run) -> Result<()> {
    if !run.files().any(|file| file.about.is_ours) {
        return Ok(());
    }
    let (ours, others): (_, Vec<Host>) =
        std::mem::take(&mut run.hosts).into_iter().partition(|host| host.files[0].about.is_ours);
    run.hosts = ours;
    for other in others.into_iter().flat_map(|host| host.files) {
        let host = match hosts_of_process(std::slice::from_ref(run), &other, |_| true)[..] {
            [(_, host)] => host,
            _ if run.hosts.len() == 1 => 0,
            _ => bail!(
                "{}: it is not known which host it is of; name it together with that host's file",
                other.path.display()
            ),
        };
        let files = &mut run.hosts[host].files;
        files.retain(|file| file.path.canonicalize().ok() != other.path.canonicalize().ok());
        files.push(HostFile { is_named: true, ..other });
    }
    Ok(())
}

/// The places of the hosts that have a `wanted` file of ours from the trace's process.
fn hosts_of_process(runs: &[Run], trace: &HostFile, wanted: impl Fn(&HostFile) -> bool) -> Vec<(usize, usize)> {
    let Some(id) = trace.about.process_id else { return Vec::new() };
    let is_its = |file: &HostFile| file.about.is_ours && file.about.process_id == Some(id) && wanted(file);
    let hosts = runs.iter().enumerate().flat_map(|(run, Run { hosts, .. })| {
        hosts.iter().enumerate().map(move |(host, Host { files, .. })| ((run, host), files))
    });
    hosts.filter(|(_, files)| files.iter().any(is_its)).map(|(place, _)| place).collect()
}
