//! Finding the runs that a path stands for.

mod all;
mod families;
mod ranks;
mod run;
mod search;
mod skim;
mod slower_runs;
mod traces;

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tracewright_ring_file::internal::{PROCESSES_FOLDER, is_named_like_a_ring};

pub use self::all::{ProfileFile, all_profiles};
pub use self::run::{Host, HostFile, Run};
pub use self::skim::{library, planes as skim_planes, recording};
pub use self::slower_runs::notes_on_slower_runs;
use crate::progress::Progress;

const WHO_SAVES: &str = "a program saves its profile only if it calls tracewright::init() and TRACEWRIGHT_DIR is set";

/// A file's own run, a run folder's, or all those under a log folder, oldest first. There is at least one.
pub fn runs(path: &Path, progress: &Progress) -> Result<Vec<Run>> {
    if !is_folder(path)? {
        return Ok(vec![Run::of_file(path)]);
    }
    let mut runs = search::runs(path, progress)?;
    ensure!(
        !runs.is_empty(),
        "{}: this folder holds no .xplane.pb file and no Chrome trace; {}",
        path.display(),
        remedy_for_no_runs(path)
    );
    // Copying a folder changes its files' times, so names come first where they tell the time.
    if runs.iter().all(Run::is_named_by_time) {
        runs.sort_by(|a, b| a.path.file_name().cmp(&b.path.file_name()));
    } else {
        runs.sort_by_cached_key(Run::modified);
    }
    // A name's time may be in any zone.
    if runs.iter().all(|run| run.time().is_some()) {
        runs.sort_by_cached_key(Run::time);
    }
    Ok(ranks::join(runs))
}

fn is_folder(path: &Path) -> Result<bool> {
    let metadata = fs::metadata(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("{}: {error}; {WHO_SAVES}", path.display()),
        _ => anyhow!("{}: {error}", path.display()),
    })?;
    Ok(metadata.is_dir())
}

fn remedy_for_no_runs(folder: &Path) -> &'static str {
    let entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    if entries.iter().any(|entry| is_named_like_a_ring(entry)) {
        "it has ring files, which `tracewright recover FOLDER -o logs` saves as profiles once their process has died"
    } else if entries.iter().any(|entry| entry.is_file()) {
        "name the file if it is of another kind"
    } else {
        "a program saves one when it ends, and a flight recorder also when a watched span is slow"
    }
}

/// The run that some paths stand for together, and the runs before it in their folders.
pub fn newest_and_earlier(paths: &[PathBuf], progress: &Progress) -> Result<(Run, Vec<Run>)> {
    let (mut named, mut earlier) = (Vec::new(), Vec::new());
    for path in paths {
        let mut runs = runs(path, progress)?;
        let newest = runs.pop().context("no run")?;
        tell_of_other_runs(&newest, &runs, progress);
        named.push(newest);
        earlier.extend(runs);
    }
    let mut run = if named.len() == 1 { named.remove(0) } else { together(named, progress)? };
    tell_of_unread_relatives(&mut run, paths, progress);
    Ok((run, earlier))
}

pub fn newest_run(paths: &[PathBuf], progress: &Progress) -> Result<Run> {
    newest_and_earlier(paths, progress).map(|(newest, _)| newest)
}

/// Runs that the user has named side by side, as one.
fn together(runs: Vec<Run>, progress: &Progress) -> Result<Run> {
    let (path, mut seen) = (runs[0].path.clone(), HashSet::new());
    let mut hosts: Vec<_> = runs.into_iter().flat_map(|run| run.hosts).collect();
    // A trace that a folder has brought along may have been named too.
    hosts.sort_by_key(|host| host.files.len() > 1);
    for host in &mut hosts {
        host.files.retain(|file| seen.insert(fs::canonicalize(&file.path).unwrap_or_else(|_| file.path.clone())));
    }
    hosts.retain(|host| !host.files.is_empty());
    let mut runs = vec![Run { path, hosts }];
    skim::all(&mut runs, progress);
    families::join(&mut runs);
    let mut run = runs.remove(0);
    traces::join_named(&mut run)?;
    let names: HashSet<_> = run.hosts.iter().map(|host| &host.name).collect();
    if names.len() < run.hosts.len() {
        run.hosts.iter_mut().for_each(|host| host.name = host.files[0].path.display().to_string());
    }
    Ok(run)
}

fn tell_of_other_runs(newest: &Run, earlier: &[Run], progress: &Progress) {
    // A server that restarts recovers its last crash, and every snapshot that it then saves is newer.
    if let Some(crash) = earlier.iter().rev().find_map(Run::recovered_folder)
        && newest.recovered_folder().is_none()
    {
        progress.tell(&format!("note: an earlier run is of a process that died: {}", crash.display()));
    }
    // The snapshots of a ring overlap as a matter of course.
    let stop = |run: &Run| run.files().filter_map(|file| Some(file.about.ran.as_ref()?.end)).max();
    let is_beside =
        |run: &&Run| !run.is_from_ring() && newest.time().zip(stop(run)).is_some_and(|(start, stop)| start < stop);
    let beside: Vec<_> = earlier.iter().filter(|_| !newest.is_from_ring()).filter(is_beside).collect();
    if let Some(last) = beside.last() {
        progress.tell(&format!(
            "note: runs of the same time that are no part of this one: {}, such as {}",
            beside.len(),
            last.files().next().map_or(&last.path, |file| &file.path).display()
        ));
    }
}

/// For a path within a log folder, which has only some files of a run.
fn tell_of_unread_relatives(run: &mut Run, paths: &[PathBuf], progress: &Progress) {
    let Some(first) = run.files().next().and_then(|file| fs::canonicalize(&file.path).ok()) else { return };
    let is_within = |folder: &&Path| folder.ends_with("plugins/profile") || folder.ends_with(PROCESSES_FOLDER);
    let Some(within) = first.ancestors().take(3).find(is_within) else { return };
    let Some(log_dir) = within.ancestors().nth(if within.ends_with(PROCESSES_FOLDER) { 1 } else { 2 }) else { return };
    if paths.iter().any(|path| fs::canonicalize(path).is_ok_and(|path| log_dir.starts_with(path))) {
        return;
    }
    skim::all(std::slice::from_mut(run), progress);
    if run.files().all(|file| file.about.kinship.is_none()) {
        return;
    }
    let all = search::runs(log_dir, &Progress::hidden()).unwrap_or_default();
    let mut hosts = all.iter().flat_map(|run| &run.hosts);
    if let Some(host) = hosts.find(|host| host.files.iter().any(|file| file.path == first))
        && host.files.len() > run.files().count()
    {
        progress.tell(&format!(
            "note: this is part of a run of {} files; for all of them, name {}",
            host.files.len(),
            log_dir.display()
        ));
    }
}
