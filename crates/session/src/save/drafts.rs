//! The files that profiles are written to before they get their names.
//!
//! A process that dies during a save leaves its draft behind. A writer holds a lock on its draft, which the system
//! releases however the writer ends, so the next save in that folder can tell which drafts have been abandoned.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = ".tracewright-draft-";
/// The drafts of version 0.1.0 have this and six more characters, and no lock.
const UNLOCKED_PREFIX: &str = ".tmp";
/// Where a lock cannot tell, a draft that has not been written to for this long has been abandoned.
const STALE_AGE: Duration = Duration::from_secs(3600);

pub(super) fn create(runs: &Path) -> io::Result<NamedTempFile> {
    // Opened by hand to get the usual permissions, rather than a private file's.
    let draft = tempfile::Builder::new().prefix(PREFIX).make_in(runs, |path| File::create_new(path))?;
    let _ = lock(draft.as_file(), true);
    Ok(draft)
}

/// Another process may be doing the same, so what cannot be read or deleted is passed over.
pub(super) fn clear_stale(runs: &Path) {
    let entries = fs::read_dir(runs).into_iter().flatten().flatten();
    entries.filter(|entry| is_stale(entry) == Some(true)).for_each(|entry| _ = fs::remove_file(entry.path()));
}

fn is_stale(entry: &DirEntry) -> Option<bool> {
    let name = entry.file_name().into_string().ok()?;
    let has_lock = name.starts_with(PREFIX);
    let is_draft = has_lock || name.strip_prefix(UNLOCKED_PREFIX).is_some_and(|rest| rest.len() == 6);
    let metadata = is_draft.then(|| entry.metadata().ok())?.filter(fs::Metadata::is_file)?;
    // An empty draft may be one that its writer is just about to lock.
    if has_lock && metadata.len() > 0 {
        match lock(&File::open(entry.path()).ok()?, false) {
            Ok(()) => return Some(true),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Some(false),
            Err(_) => {}
        }
    }
    Some(metadata.modified().ok()?.elapsed().ok()? > STALE_AGE)
}

/// The writer's lock is exclusive. Whoever tests for it asks for a shared one, which a read-only file can take.
#[cfg(unix)]
fn lock(file: &File, is_writer: bool) -> io::Result<()> {
    use rustix::fs::FlockOperation::{NonBlockingLockExclusive, NonBlockingLockShared};
    Ok(rustix::fs::flock(file, if is_writer { NonBlockingLockExclusive } else { NonBlockingLockShared })?)
}

#[cfg(not(unix))]
fn lock(_: &File, _: bool) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_abandoned_drafts_are_cleared() {
        let runs = tempfile::tempdir().unwrap();
        let written = || create(runs.path()).and_then(|mut draft| draft.write_all(b"half").map(|()| draft)).unwrap();
        let (live, abandoned) = (written(), written().keep().unwrap().1);
        let plant = |name: &str, age: Duration| {
            File::create(runs.path().join(name)).unwrap().set_modified(SystemTime::now() - age).unwrap();
            runs.path().join(name)
        };
        let old_unlocked = plant(".tmpAb12Cd", 2 * STALE_AGE);
        let kept = [plant(".tmpEf34Gh", Duration::ZERO), plant("notes.txt", 2 * STALE_AGE), live.path().into()];
        clear_stale(runs.path());
        assert!(!abandoned.exists() && !old_unlocked.exists() && kept.iter().all(|file| file.exists()));
    }
}
