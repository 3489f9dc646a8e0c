//! Lengthens a mapped file whose room is reserved only as it is needed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use crate::signals::without_write_signals;

/// The file doubles until it grows by this much at a time. A thread that records waits meanwhile.
const MAX_STEP_BYTES: usize = 512 << 10;

/// How much of a mapped file has its room, and the means to give it more.
#[derive(Debug)]
pub struct Growth {
    path: PathBuf,
    /// The file's device and inode.
    identity: (u64, u64),
    bytes: usize,
    /// The most that it may have.
    file_bytes: usize,
}

impl Growth {
    /// For the file that is or will be at `path`, all of whose bytes so far have their room.
    ///
    /// # Errors
    ///
    /// If the system does not say how long it is.
    pub fn of(file: &File, path: PathBuf, file_bytes: usize) -> io::Result<Self> {
        Ok(Self { path, identity: identity_of(file)?, bytes: file.metadata()?.len() as usize, file_bytes })
    }

    /// The words that have their room.
    pub fn words(&self) -> usize {
        self.bytes / size_of::<u64>()
    }

    /// The words that it may still grow by.
    pub fn words_left(&self) -> usize {
        (self.file_bytes - self.bytes) / size_of::<u64>()
    }

    /// Reserves room for at least so many more words, and returns the new ones. `None` if the file may not grow so far,
    /// or cannot. It keeps no descriptor, which the program might close.
    pub fn grow(&mut self, words: usize) -> Option<Range<usize>> {
        let (before, wanted) = (
            self.words(),
            (words * size_of::<u64>()).next_multiple_of(self.bytes.next_power_of_two().min(MAX_STEP_BYTES)),
        );
        let more = self.bytes..(self.bytes + wanted).min(self.file_bytes);
        if more.len() < words * size_of::<u64>() {
            return None;
        }
        let file = File::options().write(true).open(&self.path).ok()?;
        identity_of(&file).ok().filter(|&identity| identity == self.identity)?;
        without_write_signals(|| write_zeros(&file, more.clone())).ok()?;
        self.bytes = more.end;
        Some(before..self.words())
    }
}

/// Every file system can reserve room so, and the pages are then in memory when a span first touches them.
///
/// # Errors
///
/// If the file cannot be written.
pub fn write_zeros(mut file: &File, bytes: Range<usize>) -> io::Result<()> {
    file.seek(SeekFrom::Start(bytes.start as u64))?;
    let mut out = io::BufWriter::with_capacity(64 << 10, file);
    io::copy(&mut io::repeat(0).take(bytes.len() as u64), &mut out)?;
    io::Write::flush(&mut out)
}

#[cfg(unix)]
fn identity_of(file: &File) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity_of(_: &File) -> io::Result<(u64, u64)> {
    Err(io::ErrorKind::Unsupported.into())
}
