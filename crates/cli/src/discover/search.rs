//! Looks through a folder for profiles, and failing those for Chrome traces.
//!
//! A trace beside a profile is read only if it is of the same process. Others are as a rule copies, such as JAX writes and
//! `convert` does.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tracewright_import::ImportError;
use tracewright_import::internal::Depth;
use tracewright_record::internal::keys::family::{RECORDING, RING};
use tracewright_ring_file::internal::{PROCESSES_FOLDER, is_named_like_a_ring};
use walkdir::WalkDir;

use super::run::{Host, HostFile, Run, host_of, plain_name};
use super::{families, skim, traces};
use crate::progress::Progress;

/// Deep enough for a folder of log folders: `<name>/plugins/profile/<run>/<file>`.
const MAX_DEPTH: usize = 5;

/// In order of path.
pub fn runs(path: &Path, progress: &Progress) -> Result<Vec<Run>> {
    for (folder, depth) in [(path.join("plugins/profile"), 2), (path.into(), 1), (path.into(), MAX_DEPTH)] {
        let files = if folder.is_dir() { files_within(&folder, depth)? } else { Vec::new() };
        let mut runs = profiles(&files);
        if runs.is_empty() && depth < MAX_DEPTH {
            continue;
        }
        let of_processes = if depth < MAX_DEPTH { files_within(&path.join(PROCESSES_FOLDER), 1)? } else { Vec::new() };
        runs.extend(files.iter().chain(&of_processes).filter_map(|file| recording(file, progress)));
        if runs.iter().flat_map(Run::files).count() > 1 {
            skim::all(&mut runs, progress);
            families::join(&mut runs);
            traces::join_profiles(&mut runs);
        }
        if !runs.is_empty() {
            join_traces(path, &files, &mut runs, progress);
            return Ok(runs);
        }
    }
    let nearest = runs_of_traces(files_within(path, 1)?, progress);
    Ok(if nearest.is_empty() { runs_of_traces(files_within(path, MAX_DEPTH)?, progress) } else { nearest })
}

fn files_within(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    walk(folder, depth, |error| anyhow::bail!("{error}"))
}

/// The files within so many levels of a folder. `on_error` decides whether a folder that cannot be read ends the walk.
pub fn walk(folder: &Path, depth: usize, on_error: impl Fn(walkdir::Error) -> Result<()>) -> Result<Vec<PathBuf>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    let entries = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
    for entry in
        entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"._"))
    {
        let file = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            // A link that leads round in a circle or nowhere hides no run, and one named like a profile fails when read.
            Err(error) if error.io_error().is_none_or(|error| error.kind() == ErrorKind::NotFound) => {
                error.path().unwrap_or(folder).into()
            }
            Err(error) => {
                on_error(error)?;
                continue;
            }
        };
        // A file comes before its compressed copy, which is not a second one.
        if seen.insert(file.with_file_name(plain_name(&file))) {
            files.push(file);
        }
    }
    Ok(files)
}

/// The profiles in one folder are the hosts of one run.
fn profiles(files: &[PathBuf]) -> Vec<Run> {
    let mut runs = BTreeMap::<&Path, BTreeMap<_, _>>::new();
    for file in files {
        if let Some((host, folder)) = host_of(file).zip(file.parent()) {
            runs.entry(folder).or_default().insert(host, file.clone());
        }
    }
    let hosts = |files: BTreeMap<_, _>| files.into_iter().map(|(name, file)| Host::of_file(name, file)).collect();
    runs.into_iter().map(|(folder, files)| Run { path: folder.into(), hosts: hosts(files) }).collect()
}

/// The run of a ring file that is read where it is. A running flight recorder has snapshots to speak for it.
fn recording(file: &Path, progress: &Progress) -> Option<Run> {
    if is_named_like_a_ring(file)
        && let Ok(target) = file.read_link()
        && !file.exists()
    {
        let (file, target) = (file.display(), target.display());
        progress.tell(&format!("left out: {file}: copy {target} in its place, from the machine that recorded it"));
    }
    let ring = skim::recording(file).filter(|ring| ring.owner().fact(RECORDING) != Some(RING) || !ring.is_in_use())?;
    Some(Run { path: file.into(), hosts: vec![Host::of_file(ring.owner().host.clone(), file.into())] })
}

/// Each trace is a run, until ranks are joined.
fn runs_of_traces(mut files: Vec<PathBuf>, progress: &Progress) -> Vec<Run> {
    files.retain(|file| skim::holds_json(file));
    let depth = if files.len() > 1 { Depth::StartAndRank } else { Depth::Format };
    let run_of = |file: &PathBuf| {
        let mut run = Run::of_file(file);
        match skim::trace(&mut run.hosts[0].files[0], depth, progress) {
            Ok(()) => return Some(run),
            Err(error) if matches!(error.downcast_ref(), Some(ImportError::NotATrace { .. })) => {}
            Err(error) if is_named_json(file) => progress.tell(&format!("left out: {}: {error:#}", file.display())),
            Err(_) => {}
        }
        None
    };
    files.iter().filter_map(run_of).collect()
}

/// Adds the traces that are beside the runs' files or above them, and tells of those that are of no run's process.
fn join_traces(path: &Path, files: &[PathBuf], runs: &mut [Run], progress: &Progress) {
    let outermost = files_within(path, 1).unwrap_or_default();
    let folders: HashSet<_> = runs.iter().flat_map(Run::files).flat_map(|file| file.path.ancestors()).collect();
    let is_beside_profile = |file: &Path| file.parent().is_some_and(|folder| folders.contains(folder));
    let is_copy = |file: &Path| {
        let name = plain_name(file);
        name == "perfetto_trace.json" || (name.ends_with(".trace.json") && !name.ends_with(".pt.trace.json"))
    };
    let is_candidate = |file: &&PathBuf| is_named_json(file) && is_beside_profile(file) && !is_copy(file);
    let candidates: BTreeSet<_> = files.iter().chain(&outermost).filter(is_candidate).cloned().collect();
    let mut unread = None;
    for mut trace in candidates.into_iter().map(HostFile::at) {
        if skim::trace(&mut trace, Depth::Format, progress).is_ok() {
            skim::all(runs, progress);
            let file = trace.path.clone();
            if !traces::join_trace(runs, trace) {
                unread.get_or_insert(file);
            }
        }
    }
    if let Some(file) = unread {
        progress.tell(&format!(
            "note: in a folder with profiles, a Chrome trace of another process is read only if named, such as {}",
            file.display()
        ));
    }
}

fn is_named_json(file: &Path) -> bool {
    plain_name(file).ends_with(".json")
}
