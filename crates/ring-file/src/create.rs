//! Makes a ring file for this process.

use std::env;
use std::fs::{self, DirBuilder, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{self, Path};

use rustix::fs::{FallocateFlags, FlockOperation, fallocate, flock, statfs};
use rustix::io::retry_on_intr;
use tracewright_process::internal::{
    Growth, SharedPages, all_blocked, page_bytes, private_file, private_folder, without_write_signals, write_zeros,
};
use tracewright_record::internal::FileCount;

use crate::header::{HEADER_BYTES, Header, Owner, Room};
use crate::internal::NewRing;
use crate::names::{DRAFT_PREFIX, EXTENSION};

/// What `statfs` gives as the type of a tmpfs.
const TMPFS: u32 = 0x0102_1994;
/// The types of NFS, CIFS, SMB2, FUSE, Ceph, Lustre, GPFS and BeeGFS. A lost server raises SIGBUS there.
const REMOTE_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x00c3_6400, 0x0bd0_0bd0, 0x4750_4653, 0x1983_0326];
/// A file that grows starts with this much, since a program may have thousands of short workers.
const FIRST_BYTES: usize = 64 << 10;
const MAX_PROGRAM_CHARS: usize = 48;

/// Makes a file in `folder` that only this user can read, with room for at least `arena_bytes` after its header.
///
/// # Errors
///
/// If the folder cannot be written or has no room, or its file system cannot reserve room, lock or map.
pub fn create(folder: &Path, arena_bytes: usize, room: Room, owner: Owner) -> io::Result<NewRing> {
    match room {
        Room::Reserved => DirBuilder::new().recursive(true).mode(0o700).create(folder)?,
        Room::Growing => private_folder().recursive(true).create(folder)?,
    }
    if room == Room::Growing && is_remote(folder)? {
        let local = Some(env::temp_dir()).filter(|temporary| is_remote(temporary).is_ok_and(|is_remote| !is_remote));
        return create_with_link(&local.unwrap_or("/dev/shm".into()), folder, arena_bytes, owner);
    }
    create_in(folder, arena_bytes, room, owner)
}

fn is_remote(folder: &Path) -> io::Result<bool> {
    Ok(REMOTE_FILE_SYSTEMS.contains(&(statfs(folder)?.f_type as u32)))
}

/// Makes a growing file in `local`, and a [link](crate::links) to it in `remote`.
pub(crate) fn create_with_link(local: &Path, remote: &Path, arena_bytes: usize, owner: Owner) -> io::Result<NewRing> {
    let ring = create_in(&path::absolute(local)?, arena_bytes, Room::Growing, owner)?;
    let link = remote.join(ring.path.file_name().unwrap_or_default());
    symlink(&ring.path, &link).inspect_err(|_| drop(fs::remove_file(&ring.path)))?;
    Ok(NewRing { link: Some(link), ..ring })
}

fn create_in(folder: &Path, arena_bytes: usize, room: Room, owner: Owner) -> io::Result<NewRing> {
    let is_on_disk = statfs(folder)?.f_type as u32 != TMPFS;
    let file_bytes = arena_bytes.saturating_add(HEADER_BYTES).checked_next_multiple_of(page_bytes());
    let file_bytes = file_bytes.ok_or(io::ErrorKind::FileTooLarge)?;
    let first_bytes = if room == Room::Growing { FIRST_BYTES.min(file_bytes) } else { file_bytes };
    let key = RandomState::new().hash_one((owner.process, owner.started));
    let path = folder.join(file_name(&owner, key));

    let mut start_of_file = Header { file_bytes: file_bytes as u64, key, room, owner }.encode();
    start_of_file.resize(HEADER_BYTES + 8 * FileCount::Key as usize, 0);
    start_of_file.extend(key.to_le_bytes());
    let mut growth = None;
    let make = || {
        let mut options = if room == Room::Growing { private_file() } else { OpenOptions::new().mode(0o600).clone() };
        let open = |draft: &Path| options.read(true).write(true).create_new(true).open(draft);
        let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, open)?;
        retry_on_intr(|| flock(&draft, FlockOperation::LockExclusive))?;
        draft.as_file().set_len(first_bytes as u64)?;
        draft.as_file_mut().write_all(&start_of_file)?;
        match room {
            Room::Growing => write_zeros(draft.as_file(), start_of_file.len()..first_bytes)?,
            // Some kernels undo it at any signal, so beside a fast timer it would never finish.
            Room::Reserved => {
                all_blocked(|| retry_on_intr(|| fallocate(&draft, FallocateFlags::empty(), 0, file_bytes as u64)))?
            }
        }
        let made = Growth::of(draft.as_file(), path.clone(), file_bytes)?;
        let file = draft.persist_noclobber(&path)?;
        growth = Some(made);
        Ok(file)
    };
    let pages = without_write_signals(|| SharedPages::map(file_bytes, make));
    if pages.is_err() && growth.is_some() {
        let _ = fs::remove_file(&path);
    }
    let (pages, growth) = (pages?, growth.ok_or(io::ErrorKind::NotFound)?);
    Ok(NewRing { pages, path, key, growth, is_on_disk, link: None })
}

/// A part of the key keeps it apart from the file of an earlier process with the same id.
fn file_name(owner: &Owner, key: u64) -> String {
    let program = owner.program.replace(|character: char| !character.is_alphanumeric() && character != '-', "_");
    format!("{program:.MAX_PROGRAM_CHARS$}-{}-{:08x}.{EXTENSION}", owner.process, key as u32)
}
