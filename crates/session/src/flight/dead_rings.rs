//! Finds the rings that dead processes have left in a folder, and keeps those that nobody recovers from filling it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracewright_process::internal::{tell, tell_once};
use tracewright_record::internal::keys::family::{RECORDING, RING};
use tracewright_record::internal::keys::program::RANK;
use tracewright_ring_file::internal::{DeadRing, ReadError, has_exited, is_named_like_a_ring};

/// So many stay for each program and rank: the first, the newest, and the later ones between them.
const KEPT: usize = 4;

struct Found {
    path: PathBuf,
    started: SystemTime,
    /// The program's name and its rank. The ranks of a job die together, and none of their rings repeats another.
    series: (String, Option<String>),
}

pub(super) fn newest_first(folder: &Path) -> Vec<PathBuf> {
    oldest_first(folder).into_iter().rev().map(|ring| ring.path).collect()
}

/// Removes all but a few of each program's.
pub(super) fn thin(folder: &Path) {
    let surplus = spare_rings(folder).into_iter().flat_map(|mut spare| {
        spare.truncate(spare.len().saturating_sub(KEPT - 2));
        spare
    });
    remove(surplus, folder, &format!("which keeps {KEPT} dead rings of a program, with the first and the newest"));
}

/// Removes dead rings so that a file of `bytes` fits, unless that would take a program's first or newest. Returns whether
/// any has gone.
pub(super) fn make_room(folder: &Path, bytes: u64) -> bool {
    let Some(mut free) = free_bytes(folder) else { return false };
    let mut chosen = Vec::new();
    for ring in spare_rings(folder).into_iter().flatten() {
        if free < bytes {
            free += fs::metadata(&ring).map_or(0, |metadata| metadata.len());
            chosen.push(ring);
        }
    }
    free >= bytes && remove(chosen, folder, "to make room for this process's ring")
}

/// For each series, the rings between its first and its newest, in the order in which they may go.
fn spare_rings(folder: &Path) -> Vec<Vec<PathBuf>> {
    let mut all_series = BTreeMap::<_, Vec<_>>::new();
    for ring in oldest_first(folder) {
        all_series.entry(ring.series).or_default().push(ring.path);
    }
    let between = |rings: Vec<PathBuf>| {
        let mut spare = rings.get(1..rings.len() - 1).unwrap_or_default().to_vec();
        spare.sort_by_key(|ring| !has_exited(ring));
        spare
    };
    all_series.into_values().map(between).collect()
}

/// Returns whether any has gone.
fn remove(rings: impl IntoIterator<Item = PathBuf>, folder: &Path, reason: &str) -> bool {
    let remove = |path: &Path| {
        let ring = DeadRing::claim(path)?;
        // In a sandbox, only the pulse says that the owner is dead.
        ring.read()?;
        Ok(ring.remove()?)
    };
    let mut names = Vec::new();
    for path in rings {
        match remove(&path) {
            Ok(()) => names.push(path.file_name().unwrap_or_default().to_string_lossy().into_owned()),
            Err(error) => report(&path, &error),
        }
    }
    if !names.is_empty() {
        tell(format_args!(
            "removed {} from {}, {reason}; save the others with: tracewright recover {} -o logs",
            names.join(", "),
            folder.display(),
            crate::report::quoted(folder)
        ));
    }
    !names.is_empty()
}

/// Only files with a ring's name are opened, since closing any other could cost the host its `fcntl` locks on that file.
fn oldest_first(folder: &Path) -> Vec<Found> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.metadata().is_ok_and(|metadata| metadata.is_file() && is_ours(&metadata)));
    let mut dead = Vec::new();
    for path in files.map(|entry| entry.path()).filter(|path| is_named_like_a_ring(path)) {
        match DeadRing::claim(&path) {
            // Such a file is a profile, which the commands read where it is.
            Ok(ring) if ring.owner().fact(RECORDING).is_some_and(|recording| recording != RING) => {}
            Ok(ring) => {
                let owner = ring.owner();
                let series = (owner.program.clone(), owner.fact(RANK).map(String::from));
                dead.push(Found { started: owner.started, series, path });
            }
            Err(error) => report(&path, &error),
        }
    }
    dead.sort_unstable_by(|a, b| (a.started, &a.path).cmp(&(b.started, &b.path)));
    dead
}

pub(super) fn report(path: &Path, error: &ReadError) {
    if error.is_fault() {
        tell_once(format_args!("{} is left as it is: {error}", path.display()));
    }
}

#[cfg(unix)]
fn free_bytes(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(not(unix))]
fn free_bytes(_: &Path) -> Option<u64> {
    None
}

/// Anyone may put files in a folder such as /dev/shm.
#[cfg(unix)]
fn is_ours(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(metadata) == rustix::process::geteuid().as_raw()
}

#[cfg(not(unix))]
fn is_ours(_: &fs::Metadata) -> bool {
    true
}
