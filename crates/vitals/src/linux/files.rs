//! The kernel's small text files, which are read again and again.
//!
//! The sampler's thread keeps them open in its private table of descriptors. Any other thread, and a sampler without
//! such a table, opens a file for each read, so that no descriptor stays among the program's.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use foldhash::HashMap;
use tracewright_process::internal::private_table;

/// Nearly every figure that is wanted is within a file's first so many bytes.
const SHORT_BYTES: usize = 1024;
const MAX_OPEN_FILES: usize = 120;

struct OpenFile {
    file: File,
    was_read_lately: bool,
}

thread_local!(static OPEN: RefCell<HashMap<OsString, OpenFile>> = RefCell::default());

#[derive(Debug)]
pub(super) struct KernelFile(OsString);

impl KernelFile {
    pub(super) fn at(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().into())
    }

    pub(super) fn of_thread(id: u64, name: &str) -> Self {
        Self::at(format!("/proc/self/task/{id}/{name}"))
    }

    /// `None` if there is no such file.
    pub(super) fn find(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().exists().then(|| Self::at(path))
    }

    /// Gives the start of the file, as it is now, to `parse`.
    pub(super) fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        self.read_start::<SHORT_BYTES, T>(parse)
    }

    /// Like [`read`](Self::read), with the first so many bytes.
    pub(super) fn read_start<const BYTES: usize, T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut buffer = [0; BYTES];
        let len = self.with_file(|file| file.read_at(&mut buffer, 0))?;
        parse(&String::from_utf8_lossy(&buffer[..len]))
    }

    /// The number that is the word at `index`.
    pub(super) fn number(&self, index: usize) -> Option<u64> {
        self.read(|text| text.split_ascii_whitespace().nth(index)?.parse().ok())
    }

    /// The number of its hard links.
    pub(super) fn links(&self) -> Option<u64> {
        self.with_file(|file| Ok(file.metadata()?.nlink()))
    }

    fn with_file<T>(&self, mut action: impl FnMut(&File) -> io::Result<T>) -> Option<T> {
        if !private_table::is_in_use() {
            return action(&File::open(&self.0).ok()?).ok();
        }
        OPEN.with_borrow_mut(|open| {
            if let Some(known) = open.get_mut(&self.0) {
                known.was_read_lately = true;
                if let Ok(result) = action(&known.file) {
                    return Some(result);
                }
                // The file's thread has exited, and another may have its id.
                open.remove(&self.0);
            }
            let file = File::open(&self.0).ok()?;
            let result = action(&file).ok()?;
            // The limit on descriptors holds for a private table too, so a file stays open only if another still fits.
            if open.len() < MAX_OPEN_FILES && file.try_clone().is_ok() {
                open.insert(self.0.clone(), OpenFile { file, was_read_lately: true });
            }
            Some(result)
        })
    }
}

/// Closes the files that have not been read since the last call.
pub(super) fn close_unused() {
    if private_table::is_in_use() {
        OPEN.with_borrow_mut(|open| open.retain(|_, file| std::mem::take(&mut file.was_read_lately)));
    }
}
