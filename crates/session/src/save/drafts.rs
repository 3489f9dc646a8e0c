//! The files that profiles are written to before they get their names.
//!
//! A process that dies during a save leaves its draft behind. A writer holds a lock on its draft, which the system
//! releases however the writer ends, so the next save in that folder can tell which drafts have been abandoned.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;
use tracewright_process::internal::private_file;

const PREFIX: &str = ".tracewright-draft-";
/// Where a lock cannot tell, a draft that has not been written to for this long has been abandoned.
const STALE_AGE: Duration = Duration::from_secs(3600);

pub(super) fn create(runs: &Path) -> io::Result<NamedTempFile> {
    let draft =
        tempfile::Builder::new().prefix(PREFIX).make_in(runs, |path| private_file().create_new(true).open(path))?;
    let _ = lock(draft.as_file(), true);
    Ok(draft)
}

/// Makes a draft of `file`, which is open at `path`. Of two processes that try, one gets an error.
pub(super) fn adopt(file: File, path: &Path, runs: &Path) -> io::Result<NamedTempFile> {
    let _ = lock(&file, true);
    let ((), draft) =
        tempfile::Builder::new().prefix(PREFIX).make_in(runs, |draft| fs::rename(path, draft))?.into_parts();
    Ok(NamedTempFile::from_parts(file, draft))
}

/// Another process may be doing the same, so what cannot be read or deleted is passed over.
pub(super) fn clear_stale(runs: &Path) {
    let entries = fs::read_dir(runs).into_iter().flatten().flatten();
    entries.filter(|entry| is_stale(entry) == Some(true)).for_each(|entry| _ = fs::remove_file(entry.path()));
}

fn is_stale(entry: &DirEntry) -> Option<bool> {
    let name = entry.file_name().into_string().ok()?;
    let is_draft = name.starts_with(PREFIX);
    let metadata = is_draft.then(|| entry.metadata().ok())?.filter(fs::Metadata::is_file)?;
    // An empty draft may be one that its writer is just about to lock.
    if metadata.len() > 0 {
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
        let old_and_empty = plant(&format!("{PREFIX}old"), 2 * STALE_AGE);
        let kept =
            [plant(&format!("{PREFIX}new"), Duration::ZERO), plant("notes.txt", 2 * STALE_AGE), live.path().into()];
        clear_stale(runs.path());
        assert!(!abandoned.exists() && !old_and_empty.exists() && kept.iter().all(|file| file.exists()));
    }
}
