//! Keeps a log folder's snapshots, and the runs recovered from rings, within a size and within their disk.
//!
//! A new run pushes out only runs that are [worth] no more, and only if it is then saved. Where those leave too little
//! room, the new run loses its shortest events.

mod full_disk;
mod removals;
mod runs;
#[cfg(test)]
mod tests;
mod worth;

use std::path::{Path, PathBuf};

use tracewright_process::internal::private_table;
use tracewright_traceme::internal::mute_thread;
use tracewright_xplane::Space;

use self::full_disk::LEAST_BYTES;
use self::removals::Removals;
use self::runs::{NewRun, Run, bytes_of, take_least};
use self::worth::Worth;
use crate::save::{new_run, runs_folder};
use crate::{Profile, SaveError};

pub(super) fn save(profile: Profile, log_dir: &Path, name: &str, max_bytes: u64) -> Result<PathBuf, SaveError> {
    let mut folder =
        Folder { log_dir, name, max_bytes, over_limit: Removals::default(), for_disk: Removals::default() };
    let saved = private_table::run(|| {
        // An allocator that records spans must not add a helper's thread to the profile.
        if private_table::is_in_use() {
            mute_thread();
        }
        folder.save(profile)
    });
    folder.over_limit.tell(log_dir, &format!("to keep its snapshots and crashes within {max_bytes} bytes"));
    folder.for_disk.tell(log_dir, "since its disk is full");
    saved
}

/// A log folder while one run is saved in it.
struct Folder<'a> {
    log_dir: &'a Path,
    /// The new run's.
    name: &'a str,
    max_bytes: u64,
    over_limit: Removals,
    for_disk: Removals,
}

impl Folder<'_> {
    fn save(&mut self, mut profile: Profile) -> Result<PathBuf, SaveError> {
        let limit = self.max_bytes.min(Space::MAX_FILE_BYTES);
        if !profile.cut_to(limit) {
            return Err(SaveError::TooLarge { bytes: profile.space().encoded_len(), limit });
        }
        let mut older = runs::find(&runs_folder(self.log_dir));
        // Usually there is room, and no older run need be opened.
        if bytes_of(&older) + profile.space().encoded_len() <= self.max_bytes
            && let saved = self.write(&profile)
            && !full_disk::is_cause_of(&saved)
        {
            return saved;
        }

        let mut new =
            NewRun { name: self.name, bytes: profile.space().encoded_len(), worth: Worth::of(profile.space()) };
        runs::rank(&mut older, &mut new, self.max_bytes);
        // The limit may have been lowered, or another process may have a higher one.
        self.keep_within(&mut older, self.max_bytes);
        let (mut lesser, greater): (Vec<_>, Vec<_>) = older.into_iter().partition(|run| run.worth <= new.worth);
        let room = self.max_bytes.saturating_sub(bytes_of(&greater));
        let outranked = SaveError::Outranked { log_dir: self.log_dir.into() };
        if room < new.bytes.min(LEAST_BYTES) || !profile.cut_to(room) {
            return Err(outranked);
        }

        let mut saved = self.write(&profile);
        if full_disk::is_cause_of(&saved) {
            match full_disk::save(&mut profile, self.log_dir, self.name, &mut lesser, &mut self.for_disk) {
                Some(path) => saved = Ok(path),
                None if !greater.is_empty() => return Err(outranked),
                None => {}
            }
        }
        if saved.is_ok() {
            self.keep_within(&mut lesser, room.saturating_sub(profile.space().encoded_len()));
        }
        saved
    }

    fn write(&self, profile: &Profile) -> Result<PathBuf, SaveError> {
        let saved = new_run(&[profile.space()], self.log_dir, self.name, Space::MAX_FILE_BYTES);
        saved.map(|mut paths| paths.remove(0))
    }

    /// `runs` has the least first.
    fn keep_within(&mut self, runs: &mut Vec<Run>, bytes: u64) {
        for run in take_least(runs, bytes_of(runs).saturating_sub(bytes)) {
            self.over_limit.remove(run);
        }
    }
}
