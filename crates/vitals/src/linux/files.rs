//! The kernel's small text files, which are opened once and read again and again.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Every figure that is wanted is within a file's first so many bytes.
const READ_BYTES: usize = 1024;

#[derive(Debug)]
pub(super) struct KernelFile(File);

impl KernelFile {
    pub(super) fn open(path: impl AsRef<Path>) -> Option<Self> {
        File::open(path).ok().map(Self)
    }

    /// Gives the start of the file, as it is now, to `parse`.
    pub(super) fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut buffer = [0; READ_BYTES];
        let len = self.0.read_at(&mut buffer, 0).ok()?;
        parse(&String::from_utf8_lossy(&buffer[..len]))
    }

    /// The number that is the word at `index`.
    pub(super) fn number(&self, index: usize) -> Option<u64> {
        self.read(|text| text.split_ascii_whitespace().nth(index)?.parse().ok())
    }
}
