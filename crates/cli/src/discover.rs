//! Finding the runs that a path stands for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

/// Deep enough for a folder of log folders: `<name>/plugins/profile/<run>/<file>`.
const MAX_DEPTH: usize = 5;

/// A file for each host.
pub struct Run {
    /// The file that was named, or the files' folder.
    pub path: PathBuf,
    /// By host.
    pub files: BTreeMap<String, PathBuf>,
}

/// A file's own run, a run folder's, or all those under a log folder, oldest first. There is at least one.
pub fn runs(path: &Path) -> Result<Vec<Run>> {
    let about = || path.display().to_string();
    if !fs::metadata(path).with_context(about)?.is_dir() {
        let host = host_of(path).unwrap_or_else(|| path.file_name().unwrap_or_default().to_string_lossy().into());
        return Ok(vec![Run { path: path.into(), files: [(host, path.into())].into() }]);
    }
    let mut runs = Vec::new();
    for (folder, depth) in [(path.join("plugins/profile"), 2), (path.into(), 1), (path.into(), MAX_DEPTH)] {
        if runs.is_empty() && folder.is_dir() {
            runs = runs_within(&folder, depth)?;
        }
    }
    ensure!(
        !runs.is_empty(),
        "{}: this folder holds no .xplane.pb file; name the file if it is called otherwise",
        about()
    );
    // Copying a folder changes its files' times, so names come first where they tell the time.
    if runs.iter().all(Run::is_named_by_time) {
        runs.sort_by(|a, b| a.path.file_name().cmp(&b.path.file_name()));
    } else {
        runs.sort_by_cached_key(Run::modified);
    }
    Ok(runs)
}

pub fn newest_and_earlier(path: &Path) -> Result<(Run, Vec<Run>)> {
    let mut runs = runs(path)?;
    Ok((runs.pop().context("no run")?, runs))
}

pub fn newest_run(path: &Path) -> Result<Run> {
    newest_and_earlier(path).map(|(newest, _)| newest)
}

fn runs_within(folder: &Path, depth: usize) -> Result<Vec<Run>> {
    let mut runs = BTreeMap::<PathBuf, BTreeMap<_, _>>::new();
    let entries = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
    for entry in
        entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"._"))
    {
        let file = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            // A link that leads round in a circle or nowhere hides no run, and one named like a profile fails when read.
            Err(error) if error.io_error().is_none_or(|error| error.kind() == std::io::ErrorKind::NotFound) => {
                error.path().unwrap_or(folder).into()
            }
            Err(error) => anyhow::bail!("{error}"),
        };
        if let (Some(host), Some(run)) = (host_of(&file), file.parent()) {
            // A file comes before its compressed copy, which is not a second host.
            runs.entry(run.into()).or_default().entry(host).or_insert(file.clone());
        }
    }
    Ok(runs.into_iter().map(|(path, files)| Run { path, files }).collect())
}

/// As in XProf, a host is named by its file.
fn host_of(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_string_lossy();
    Some(name.strip_suffix(".gz").unwrap_or(&name).strip_suffix(".xplane.pb")?.into())
}

impl Run {
    pub fn is_snapshot(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.to_string_lossy().contains("_snapshot"))
    }

    fn is_named_by_time(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        let shape = name.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.collect::<Vec<_>>().starts_with(b"0000_00_00_00_00_00")
    }

    fn modified(&self) -> Option<SystemTime> {
        self.files.values().filter_map(|file| file.metadata().ok()?.modified().ok()).max()
    }
}
