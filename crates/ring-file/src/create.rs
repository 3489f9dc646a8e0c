//! Makes a ring file for this process.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rustix::fs::{FallocateFlags, FlockOperation, fallocate, flock, statfs};
use rustix::io::retry_on_intr;
use tracewright_process::internal::{SharedPages, all_blocked, page_bytes, without_write_signals};
use tracewright_record::internal::FileCount;

use crate::header::{HEADER_BYTES, Header, Owner};
use crate::internal::NewRing;
use crate::names::{DRAFT_PREFIX, EXTENSION};

/// What `statfs` gives as the type of a tmpfs.
const TMPFS: u32 = 0x0102_1994;
const MAX_PROGRAM_CHARS: usize = 48;

/// Makes a file in `folder` that only this user can read, with at least `arena_bytes` after its header.
///
/// # Errors
///
/// If the folder cannot be written or has no room, or its file system cannot reserve room, lock or map.
pub fn create(folder: &Path, arena_bytes: usize, owner: Owner) -> io::Result<NewRing> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let is_on_disk = statfs(folder)?.f_type as u32 != TMPFS;
    let file_bytes = arena_bytes.saturating_add(HEADER_BYTES).checked_next_multiple_of(page_bytes());
    let file_bytes = file_bytes.ok_or(io::ErrorKind::FileTooLarge)? as u64;
    let key = RandomState::new().hash_one((owner.process, owner.started));
    let path = folder.join(file_name(&owner, key));

    let mut start_of_file = Header { file_bytes, key, owner }.encode();
    start_of_file.resize(HEADER_BYTES + 8 * FileCount::Key as usize, 0);
    start_of_file.extend(key.to_le_bytes());
    let mut has_its_name = false;
    let make = || {
        let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder)?;
        retry_on_intr(|| flock(&draft, FlockOperation::LockExclusive))?;
        draft.as_file().set_len(file_bytes)?;
        draft.as_file_mut().write_all(&start_of_file)?;
        // Some kernels undo it at any signal, so beside a fast timer it would never finish.
        all_blocked(|| retry_on_intr(|| fallocate(&draft, FallocateFlags::empty(), 0, file_bytes)))?;
        let file = draft.persist_noclobber(&path)?;
        has_its_name = true;
        Ok(file)
    };
    let pages = without_write_signals(|| SharedPages::map(make));
    if pages.is_err() && has_its_name {
        let _ = fs::remove_file(&path);
    }
    Ok(NewRing { pages: pages?, path, key, is_on_disk })
}

/// A part of the key keeps it apart from the file of an earlier process with the same id.
fn file_name(owner: &Owner, key: u64) -> String {
    let program = owner.program.replace(|character: char| !character.is_alphanumeric() && character != '-', "_");
    format!("{program:.MAX_PROGRAM_CHARS$}-{}-{:08x}.{EXTENSION}", owner.process, key as u32)
}
