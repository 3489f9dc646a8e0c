//! Keeping a log folder's snapshots within a size.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracewright_xplane::Space;

use crate::save::{new_run, run_name, runs_folder};
use crate::{Profile, SaveError};

/// A snapshot's run, with each digit as 0. Nothing else is ever deleted.
const SHAPE: &str = "0000_00_00_00_00_00_000_snapshot";

pub(super) fn save(mut profile: Profile, log_dir: &Path, max_bytes: u64) -> Result<PathBuf, SaveError> {
    let limit = max_bytes.min(Space::MAX_FILE_BYTES);
    profile.drop_shortest_events(limit);
    if let Some(room) = max_bytes.checked_sub(profile.space().encoded_len()) {
        keep_newest(&runs_folder(log_dir), room);
    }
    let name = run_name(humantime::format_rfc3339_millis(SystemTime::now())) + "_snapshot";
    new_run(&[profile.space()], log_dir, &name, limit).map(|mut paths| paths.remove(0))
}

/// Another process may be doing the same, so what cannot be read or deleted is passed over.
fn keep_newest(runs: &Path, room: u64) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut snapshots: Vec<_> = entries(runs).filter(is_snapshot).map(|run| run.path()).collect();
    snapshots.sort_unstable();
    let mut total = 0;
    for run in snapshots.iter().rev() {
        total += entries(run).filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>();
        if total > room {
            let _ = fs::remove_dir_all(run);
        }
    }
}

fn is_snapshot(run: &fs::DirEntry) -> bool {
    let shape = run.file_name().to_string_lossy().replace(|character: char| character.is_ascii_digit(), "0");
    shape.strip_prefix(SHAPE).is_some_and(|number| ["", "_0000"].contains(&number))
}
