//! Saves a new run in the file and the folder of an old one, which needs no room on the disk.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tracewright_process::internal::without_write_signals;
use tracewright_xplane::Space;

use super::progress::Saving;
use super::{drafts, file_stem, free_path, numbered_runs};

const BLOCK_BYTES: usize = 4096;

/// How much can be written over this file. That is nothing if it has a second name, or is another user's.
pub(crate) fn room_in(file: &Path) -> u64 {
    fs::symlink_metadata(file).map_or(0, |metadata| own_room(&metadata))
}

#[cfg(unix)]
fn own_room(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let is_ours = metadata.uid() == rustix::process::geteuid().as_raw();
    if !metadata.is_file() || metadata.nlink() != 1 || !is_ours {
        return 0;
    }
    metadata.len().next_multiple_of(BLOCK_BYTES as u64).min(metadata.blocks() * 512)
}

#[cfg(not(unix))]
fn own_room(metadata: &Metadata) -> u64 {
    if metadata.is_file() { metadata.len() } else { 0 }
}

/// The only file of an old run, which has become a draft. Dropping it removes the file and the run's folder.
pub(crate) struct ReusedFile {
    draft: NamedTempFile,
    folder: EmptyFolder,
    room: u64,
}

/// Dropping it removes the folder, unless that has got a file.
struct EmptyFolder(PathBuf);

impl Drop for EmptyFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

impl ReusedFile {
    /// After an error, the old run is as it was.
    pub(crate) fn take(path: &Path) -> io::Result<Self> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut file = File::options().read(true).write(true).open(path)?;
        let room = own_room(&file.metadata()?);
        without_write_signals(|| check_overwriting(&mut file))?;
        let draft = drafts::adopt(file, path, folder.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        make_private(draft.as_file());
        Ok(Self { draft, folder: EmptyFolder(folder.into()), room })
    }

    pub(crate) fn room(&self) -> u64 {
        self.room
    }

    /// Takes what the disk has free, until the file has room for `bytes`. Returns how much that was.
    pub(crate) fn grow_towards(&mut self, bytes: u64) -> u64 {
        let (mut file, before) = (self.draft.as_file(), self.room);
        if file.seek(SeekFrom::Start(before)).is_ok() {
            without_write_signals(|| {
                while self.room < bytes && file.write_all(&[0; BLOCK_BYTES]).is_ok() {
                    self.room += BLOCK_BYTES as u64;
                }
            });
        }
        self.room - before
    }

    pub(crate) fn save(mut self, space: &Space, name: &str) -> io::Result<PathBuf> {
        let (_saving, mut file) = (Saving::begin(), self.draft.as_file());
        file.rewind()?;
        without_write_signals(|| {
            space.write_to(BufWriter::new(file)).and_then(|()| file.set_len(space.encoded_len()))
        })?;

        let runs = self.folder.0.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let run = numbered_runs(runs, name).find(|run| !run.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
        fs::rename(&self.folder.0, &run)?;
        self.folder.0 = run;
        let path = free_path(&self.folder.0, &file_stem(space.host_name().unwrap_or_default()));
        self.draft.persist(&path).map(|_| path).map_err(|failure| failure.error)
    }
}

/// Writes the file's start over itself. A file system that copies on writing refuses that when it is full.
fn check_overwriting(file: &mut File) -> io::Result<()> {
    let mut start = Vec::new();
    Read::take(&*file, BLOCK_BYTES as u64).read_to_end(&mut start)?;
    file.rewind()?;
    file.write_all(&start)?;
    file.sync_data()
}

/// The old run may have been saved while profiles were shared.
#[cfg(unix)]
fn make_private(file: &File) {
    use tracewright_process::internal::{SHARE, variables};
    if !variables::is_on(SHARE) {
        let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
    }
}

#[cfg(not(unix))]
fn make_private(_: &File) {}
