//! Saves a run on a disk that has no room for it.
//!
//! Deleting a file may gain nothing, since another program may take the room at once, or the disk may be past its
//! reserve. So the new run is written over a lesser one, whose room is never given up.

use std::path::{Path, PathBuf};

use super::removals::Removals;
use super::runs::Run;
use crate::save::folder::is_for_lack_of_room;
use crate::save::new_run;
use crate::save::reuse::{self, ReusedFile};
use crate::{Profile, SaveError};

/// A profile that had to be cut to less than this would say too little.
pub(super) const LEAST_BYTES: u64 = 16 << 10;

pub(super) fn is_cause_of<T>(saved: &Result<T, SaveError>) -> bool {
    matches!(saved, Err(SaveError::Io { cause, .. }) if is_for_lack_of_room(cause))
}

/// `lesser` has the runs that may go, with the least first. `None` if the profile is not saved.
pub(super) fn save(
    profile: &mut Profile,
    log_dir: &Path,
    name: &str,
    lesser: &mut Vec<Run>,
    removals: &mut Removals,
) -> Option<PathBuf> {
    if let Some((file, run)) = take_file(profile, lesser) {
        removals.note(run);
        if let Some(path) = save_in(file, profile, name, lesser, removals) {
            return Some(path);
        }
    }
    loop {
        let half = profile.space().encoded_len() / 2;
        if half < LEAST_BYTES || !profile.cut_to(half) {
            return None;
        }
        let saved = new_run(&[profile.space()], log_dir, name, half);
        if !is_cause_of(&saved) {
            return saved.ok()?.pop();
        }
    }
}

/// The file of the least run that is about as large as any, and that the profile can be cut to fit.
fn take_file(profile: &Profile, lesser: &mut Vec<Run>) -> Option<(ReusedFile, Run)> {
    let rooms: Vec<_> = lesser.iter().map(room_in).collect();
    let enough = profile.space().encoded_len().min(*rooms.iter().max()?).div_ceil(2);
    for (place, room) in rooms.into_iter().enumerate() {
        if room > 0 && room >= enough && profile.clone().cut_to(room) {
            return Some((ReusedFile::take(&lesser[place].files[0]).ok()?, lesser.remove(place)));
        }
    }
    None
}

fn room_in(run: &Run) -> u64 {
    if let [file] = &run.files[..] { reuse::room_in(file) } else { 0 }
}

/// Further runs go only while the file gets the room that is free, which shows that nobody else is taking it.
fn save_in(
    mut file: ReusedFile,
    profile: &mut Profile,
    name: &str,
    lesser: &mut Vec<Run>,
    removals: &mut Removals,
) -> Option<PathBuf> {
    let needed = profile.space().encoded_len();
    while file.grow_towards(needed) > 0
        && file.room() < needed
        && let Some(place) = lesser.iter().position(|run| room_in(run) > 0)
    {
        removals.remove(lesser.remove(place));
    }
    profile.cut_to(file.room());
    file.save(profile.space(), name).ok()
}
