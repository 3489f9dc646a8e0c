//! Finds every profile under some paths, whichever run it is of.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use tracewright_ring_file::internal::{PROCESSES_FOLDER, is_named_like_a_ring};

use super::run::{host_of, plain_name};
use super::{is_folder, search, skim};
use crate::progress::Progress;

/// Deep enough for a fleet's log folders, sorted by region, day and host.
const MAX_DEPTH: usize = 12;

/// One host's profile.
pub struct ProfileFile {
    pub path: PathBuf,
    /// The path that the user named: this file, or a folder above it.
    pub named: PathBuf,
    pub host: String,
}

/// A file that several of the paths lead to comes once. A folder that cannot be read gets a note.
pub fn all_profiles(paths: &[PathBuf], progress: &Progress) -> Result<Vec<ProfileFile>> {
    let (mut profiles, mut seen) = (Vec::new(), HashSet::new());
    for named in paths {
        let mut found = Vec::new();
        if is_folder(named)? {
            let files = search::walk(named, MAX_DEPTH, |error| {
                progress.tell(&format!("left out: {error}"));
                Ok(())
            })?;
            let host_of_recording = |file: &PathBuf| Some(skim::recording(file)?.owner().host.clone());
            let needs_recovery = |file: &&PathBuf| {
                is_named_like_a_ring(file) && !file.parent().is_some_and(|folder| folder.ends_with(PROCESSES_FOLDER))
            };
            if let Some(folder) = files.iter().find(needs_recovery).and_then(|ring| ring.parent()) {
                progress.tell(&format!(
                    "note: ring files count once their process has died and `tracewright recover {} -o logs` has saved them",
                    folder.display()
                ));
            }
            found.extend(
                files.into_iter().filter_map(|file| Some((host_of(&file).or_else(|| host_of_recording(&file))?, file))),
            );
        } else {
            found.push((host_of(named).unwrap_or_else(|| plain_name(named)), named.clone()));
        }
        for (host, path) in found {
            if seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
                profiles.push(ProfileFile { path, named: named.clone(), host });
            }
        }
    }
    Ok(profiles)
}
