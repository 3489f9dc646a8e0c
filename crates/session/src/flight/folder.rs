//! Keeps a log folder's snapshots, and the runs recovered from rings, within a size and within their disk.
//! The newest snapshot always wins.

use std::fs;
use std::path::{Path, PathBuf};

use tracewright_xplane::Space;

use crate::save::folder::is_for_lack_of_room;
use crate::save::{new_run, runs_folder};
use crate::{Profile, SaveError};

/// The runs that may be deleted, with each digit as 0.
const SHAPES: [&str; 2] = ["0000_00_00_00_00_00_000_snapshot", "0000_00_00_00_00_00_000_recovered"];

pub(super) fn save(mut profile: Profile, log_dir: &Path, name: &str, max_bytes: u64) -> Result<PathBuf, SaveError> {
    let limit = max_bytes.min(Space::MAX_FILE_BYTES);
    profile.drop_shortest_events(limit);
    let mut older = snapshots_newest_first(&runs_folder(log_dir));
    if let Some(room) = max_bytes.checked_sub(profile.space().encoded_len()) {
        delete_beyond(&mut older, room);
    }
    loop {
        let saved = new_run(&[profile.space()], log_dir, name, limit).map(|mut paths| paths.remove(0));
        let lacks_room = matches!(&saved, Err(SaveError::Io { cause, .. }) if is_for_lack_of_room(cause));
        if !lacks_room || !make_room(&mut older, &mut profile) {
            return saved;
        }
    }
}

/// Deletes the oldest snapshots, about a quarter of the new one's size at a time. Once there are none, it halves
/// the new one. Returns whether there was anything left to try.
fn make_room(older: &mut Vec<(PathBuf, u64)>, profile: &mut Profile) -> bool {
    let needed = profile.space().encoded_len();
    if older.is_empty() {
        return profile.drop_shortest_events(needed / 2) > 0;
    }
    let mut freed = 0;
    while let Some((run, bytes)) = older.pop_if(|_| freed <= needed / 4) {
        let _ = fs::remove_dir_all(run);
        freed += bytes;
    }
    true
}

/// Each run and its size. Another process may be deleting them too, so what cannot be read is passed over.
fn snapshots_newest_first(runs: &Path) -> Vec<(PathBuf, u64)> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |run: &Path| entries(run).filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    let mut snapshots: Vec<_> = entries(runs).filter(is_snapshot).map(|run| (run.path(), size(&run.path()))).collect();
    snapshots.sort_unstable_by(|a, b| b.cmp(a));
    snapshots
}

/// Keeps the newest snapshots that fit in `room`.
fn delete_beyond(snapshots: &mut Vec<(PathBuf, u64)>, room: u64) {
    let mut total = 0;
    snapshots.retain(|(run, bytes)| {
        total += bytes;
        if total > room {
            let _ = fs::remove_dir_all(run);
        }
        total <= room
    });
}

fn is_snapshot(run: &fs::DirEntry) -> bool {
    let shape = run.file_name().to_string_lossy().replace(|character: char| character.is_ascii_digit(), "0");
    SHAPES.iter().filter_map(|known| shape.strip_prefix(known)).any(|number| ["", "_0000"].contains(&number))
}
