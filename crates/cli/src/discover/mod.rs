//! Finding the runs that a path stands for.

mod all;
mod ranks;
mod search;
mod skim;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use tracewright_analysis::Rank;
use tracewright_ring_file::internal::is_named_like_a_ring;

pub use self::all::{ProfileFile, all_profiles};
pub use self::skim::planes as skim_planes;
use crate::progress::Progress;

const WHO_SAVES: &str = "a program saves its profile only if it calls tracewright::init() and TRACEWRIGHT_DIR is set";

/// A file for each host.
pub struct Run {
    /// The file that was named, or the folder that holds the files.
    pub path: PathBuf,
    /// Each with its host's name.
    pub files: Vec<(String, PathBuf)>,
    /// When it was made, if its files say. They are asked only when there are other runs.
    time: Option<SystemTime>,
    /// The rank that its one file declares.
    rank: Option<Rank>,
    /// The nanoseconds that the longest of its incidents took, and the file that lists that one.
    pub worst_incident: Option<(u64, PathBuf)>,
}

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
    if runs.iter().all(|run| run.time.is_some()) {
        runs.sort_by_key(|run| run.time);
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

pub fn newest_and_earlier(path: &Path, progress: &Progress) -> Result<(Run, Vec<Run>)> {
    let mut runs = runs(path, progress)?;
    let newest = runs.pop().context("no run")?;
    // A server that restarts recovers its last crash, and every snapshot that it then saves is newer.
    let crash = runs.iter().rev().find_map(Run::recovered_folder);
    if let Some(crash) = crash
        && newest.recovered_folder().is_none()
    {
        progress.tell(&format!("note: an earlier run is of a process that died: {}", crash.display()));
    }
    Ok((newest, runs))
}

pub fn newest_run(path: &Path, progress: &Progress) -> Result<Run> {
    newest_and_earlier(path, progress).map(|(newest, _)| newest)
}

/// A file's name, without `.gz`.
fn plain_name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".gz").unwrap_or(&name).into()
}

/// As in XProf, a host is named by its file.
fn host_of(file: &Path) -> Option<String> {
    plain_name(file).strip_suffix(".xplane.pb").map(String::from)
}

impl Run {
    fn new(path: PathBuf, files: Vec<(String, PathBuf)>) -> Self {
        Self { path, files, time: None, rank: None, worst_incident: None }
    }

    fn of_file(file: &Path) -> Self {
        let host = host_of(file).unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().into());
        Self::new(file.into(), vec![(host, file.into())])
    }

    /// The folder of its first file, if that is a flight recorder's snapshot.
    pub fn snapshot_folder(&self) -> Option<&Path> {
        self.folder_named("_snapshot")
    }

    fn recovered_folder(&self) -> Option<&Path> {
        self.folder_named("_recovered")
    }

    /// Whether it is what a ring held at its end, however far back that reaches.
    fn is_from_ring(&self) -> bool {
        self.snapshot_folder().or(self.recovered_folder()).is_some()
    }

    fn folder_named(&self, part: &str) -> Option<&Path> {
        let folder = self.files[0].1.parent();
        folder.filter(|folder| folder.file_name().is_some_and(|name| name.to_string_lossy().contains(part)))
    }

    fn is_named_by_time(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        let shape = name.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.collect::<Vec<_>>().starts_with(b"0000_00_00_00_00_00")
    }

    fn modified(&self) -> Option<SystemTime> {
        self.files.iter().filter_map(|(_, file)| file.metadata().ok()?.modified().ok()).max()
    }
}
