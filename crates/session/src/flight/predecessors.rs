//! Recovers the rings that earlier processes have left in a flight recorder's folder.

use std::fs;
use std::path::{Path, PathBuf};

use tracewright_process::internal::{Background, StopRequest};
use tracewright_ring_file::internal::{DeadRing, ReadError, is_named_like_a_ring};
use tracewright_traceme::internal::mute_thread;

use super::{Triggers, folder};
use crate::recovered::Recovered;
use crate::report::{quoted, tell};

/// A process that dies soon after each start never lets the background thread finish. So with more dead rings than
/// this in the folder, the start waits for [`RECOVERED_AT_START`] of them, and the folder cannot fill.
const MAX_BACKLOG: usize = 3;
const RECOVERED_AT_START: usize = 2;

/// Dropping it waits until they have all been saved.
#[derive(Debug)]
pub(super) struct Predecessors(Background<()>);

impl Predecessors {
    /// `None` if there is nothing left to do in the background.
    pub(super) fn recover(ring_folder: &Path, triggers: &Triggers) -> Option<Self> {
        let mut backlog = Backlog {
            rings: dead_rings_newest_first(ring_folder),
            log_dir: triggers.log_dir.clone(),
            max_disk_bytes: triggers.max_disk_bytes,
        };
        if backlog.rings.len() > MAX_BACKLOG {
            (0..RECOVERED_AT_START).try_for_each(|_| backlog.recover_oldest())?;
        }
        backlog.rings.first()?;
        let recover_all = move |_: &StopRequest| {
            // An allocator that records spans must not add this thread to the profile.
            mute_thread();
            while backlog.recover_oldest().is_some() {}
        };
        let thread = Background::spawn("ring-recovery", recover_all);
        thread.inspect_err(|error| tell(format_args!("no thread to recover dead rings: {error}"))).ok().map(Self)
    }

    pub(super) fn wait(&mut self) {
        self.0.stop();
    }
}

struct Backlog {
    rings: Vec<PathBuf>,
    log_dir: PathBuf,
    max_disk_bytes: u64,
}

impl Backlog {
    /// `None` if there are no more, or if saving fails, as it would for the rest.
    fn recover_oldest(&mut self) -> Option<()> {
        let path = self.rings.pop()?;
        let read = claim(&path)
            .and_then(|ring| Some((Recovered::read(&ring).map_err(|error| report(&path, &error)).ok()?, ring)));
        let Some((recovered, ring)) = read else { return Some(()) };
        let (name, who) = (recovered.run_name(), recovered.who());
        match folder::save(recovered.profile, &self.log_dir, &name, self.max_disk_bytes) {
            Ok(file) => tell(format_args!(
                "recovered the ring of {who}, which had ended without saving; see it with: tracewright summary {}",
                quoted(&file)
            )),
            Err(error) => {
                tell(format_args!("{error}; so the ring of {who} stays in {}", path.display()));
                return None;
            }
        }
        let _ = ring.remove().inspect_err(|error| tell(format_args!("cannot remove {}: {error}", path.display())));
        Some(())
    }
}

/// Only files with a ring's name are opened, since closing any other could cost the host its locks on that file.
fn dead_rings_newest_first(ring_folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(ring_folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.metadata().is_ok_and(|metadata| metadata.is_file() && is_ours(&metadata)));
    let rings = files.map(|entry| entry.path()).filter(|path| is_named_like_a_ring(path));
    let mut dead: Vec<_> = rings.filter_map(|path| Some((claim(&path)?.owner().started, path))).collect();
    dead.sort_unstable_by(|a, b| b.cmp(a));
    dead.into_iter().map(|(_, path)| path).collect()
}

fn claim(path: &Path) -> Option<DeadRing> {
    DeadRing::claim(path).map_err(|error| report(path, &error)).ok()
}

fn report(path: &Path, error: &ReadError) {
    if !matches!(error, ReadError::InUse | ReadError::Gone) {
        tell(format_args!("{} is left as it is: {error}", path.display()));
    }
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
