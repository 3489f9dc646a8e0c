//! Recovers the rings that earlier processes have left in a flight recorder's folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tracewright_process::internal::{Background, Process, StopRequest, private_table, tell, tell_queued};
use tracewright_record::internal::keys::family::WORKS_FOR;
use tracewright_record::internal::keys::program::PROCESS;
use tracewright_ring_file::internal::{DeadRing, ReadError, RingView};
use tracewright_traceme::internal::mute_thread;

use super::{Triggers, dead_rings, folder};
use crate::SaveError;
use crate::recovered::Recovered;
use crate::report::quoted;

/// A process that dies soon after each start never lets the background thread finish. So with more dead rings than
/// this in the folder, the start waits for [`RECOVERED_AT_START`] of them, and the folder cannot fill.
const MAX_BACKLOG: usize = 3;
const RECOVERED_AT_START: usize = 2;
/// A program that is ending takes up further rings for this long. The rest wait for the next start.
const TIME_AT_END: Duration = Duration::from_secs(3);

/// The dead rings that have yet to be saved.
#[derive(Debug)]
pub(super) struct Predecessors {
    /// Newest first.
    rings: Vec<PathBuf>,
    ring_folder: PathBuf,
    log_dir: PathBuf,
    max_disk_bytes: u64,
}

impl Predecessors {
    pub(super) fn find(ring_folder: &Path, triggers: &Triggers) -> Self {
        let rings = dead_rings::newest_first(ring_folder);
        let mut found = Self {
            rings,
            ring_folder: ring_folder.into(),
            log_dir: triggers.log_dir.clone(),
            max_disk_bytes: triggers.max_disk_bytes,
        };
        if found.rings.len() > MAX_BACKLOG {
            (0..RECOVERED_AT_START).for_each(|_| _ = found.recover_oldest());
        }
        found
    }

    /// The same folders, without any ring.
    pub(super) fn successor(&self) -> Self {
        Self { rings: Vec::new(), ring_folder: self.ring_folder.clone(), log_dir: self.log_dir.clone(), ..*self }
    }

    /// Saves the rings that this process's workers have left, or a daemon's parent, so that the log folder has their whole
    /// family. `employers` are the processes that this one works for.
    pub(super) fn recover_relatives(mut self, employers: &str) {
        let (Some(own), ending) = (Process::own(), Instant::now()) else { return };
        let has = |names: &str, wanted: &str| names.split(' ').any(|name| name == wanted);
        let is_relative = |ring: RingView| {
            ring.owner().fact(WORKS_FOR).is_some_and(|names| has(names, &own.name))
                || ring.owner().fact(PROCESS).is_some_and(|name| has(employers, name))
        };
        let find = || {
            let rings = dead_rings::newest_first(&self.ring_folder).into_iter();
            rings.filter(|path| RingView::open(path).is_ok_and(is_relative)).collect()
        };
        self.rings = private_table::run(find);
        while ending.elapsed() < TIME_AT_END && self.recover_oldest() {}
    }

    /// `None` if there are no rings left, or no thread to be had.
    pub(super) fn recover_in_background(mut self) -> Option<Background<()>> {
        self.rings.first()?;
        let recover_all = move |stop: &StopRequest| {
            // An allocator that records spans must not add this thread to the profile.
            mute_thread();
            while !stop.is_made() && self.recover_oldest() {}
            let ending = Instant::now();
            while ending.elapsed() < TIME_AT_END && self.recover_oldest() {}
        };
        let thread = Background::spawn("ring-recovery", recover_all);
        thread.inspect_err(|error| tell(format_args!("cannot start a thread to recover dead rings: {error}"))).ok()
    }

    /// Returns whether there was a ring to try.
    pub(super) fn recover_oldest(&mut self) -> bool {
        let Some(path) = self.rings.pop() else { return false };
        let recovered = private_table::run(|| {
            // An allocator that records spans must not add a helper's thread to the profile.
            if private_table::is_in_use() {
                mute_thread();
            }
            DeadRing::claim(&path).and_then(|ring| self.save(ring, &path))
        });
        tell_queued();
        if let Err(error) = recovered {
            dead_rings::report(&path, &error);
        }
        true
    }

    fn save(&mut self, ring: DeadRing, path: &Path) -> Result<(), ReadError> {
        let recovered = Recovered::read(&ring)?;
        let (name, who, is_crash) = (recovered.run_name(), recovered.who(), recovered.profile.space().is_recovered());
        match folder::save(recovered.profile, &self.log_dir, &name, self.max_disk_bytes) {
            Ok(_) | Err(SaveError::Outranked { .. }) if !is_crash => Ok(ring.remove()?),
            Ok(file) => {
                let removed = ring.remove();
                tell(format_args!(
                    "recovered the ring of {who}, which had ended without saving; see it with: tracewright summary {}",
                    quoted(&file)
                ));
                Ok(removed?)
            }
            Err(error) => {
                tell(format_args!("{error}; so the ring of {who} stays in {}", path.display()));
                // Another ring may be worth more, but any other failure would come again.
                if !matches!(error, SaveError::Outranked { .. }) {
                    self.rings.clear();
                }
                drop(ring);
                dead_rings::thin(&self.ring_folder);
                Ok(())
            }
        }
    }
}
