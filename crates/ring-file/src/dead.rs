//! Tells a dead process's ring from a live one's.
//!
//! The owner holds a `flock` on its file, which the system releases however the owner ends. An `exec` releases it too,
//! a forked child lets go of its share at once, and no process id is ever consulted. Whoever recovers a ring takes the
//! same lock, so two of them never save one ring twice.
//!
//! A sandbox such as gVisor keeps locks to itself. So a ring without a lock is still alive if its pulse beats.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use tracewright_process::internal::is_under_gvisor;

use crate::contents::Contents;
use crate::error::ReadError;
use crate::header::{HEADER_BYTES, Header, MAGIC, Owner};
use crate::names::is_draft;

/// A draft that has neither a lock nor a header after this long will never get them.
const STALE_AGE: Duration = Duration::from_secs(60);
/// A ring is dead once its pulse has been silent for so long, which is three beats.
const SILENCE: Duration = Duration::from_millis(150);
/// Where the lock says nothing, the pulse has to outlast a busy machine's delays too.
const SILENCE_IN_A_SANDBOX: Duration = Duration::from_secs(3);

/// The ring of a process that has ended. Nobody else can claim it until this is dropped.
#[derive(Debug)]
pub struct DeadRing {
    path: PathBuf,
    file: File,
    header: Header,
}

impl DeadRing {
    /// Locks the file and reads its header. It never waits. It removes a draft that was abandoned without a header.
    ///
    /// # Errors
    ///
    /// If the file is in use, or has no whole header.
    pub fn claim(path: &Path) -> Result<Self, ReadError> {
        let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
        let file = File::open(path).map_err(|error| if is_gone(&error) { ReadError::Gone } else { error.into() })?;
        match lock(&file) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(ReadError::InUse),
            locked => locked?,
        }
        if fs::metadata(path).is_err_and(|error| is_gone(&error)) {
            return Err(ReadError::Gone);
        }
        let mut start = Vec::new();
        (&file).take(HEADER_BYTES as u64).read_to_end(&mut start)?;
        match Header::decode(&start) {
            Ok(header) => Ok(Self { path: path.into(), file, header }),
            Err(_) if is_draft(path) && file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > STALE_AGE) => {
                fs::remove_file(path)?;
                Err(ReadError::Gone)
            }
            // Its maker may be just about to lock it.
            Err(_) if is_draft(path) => Err(ReadError::InUse),
            Err(error) => Err(error),
        }
    }

    /// The process that wrote it.
    pub fn owner(&self) -> &Owner {
        &self.header.owner
    }

    /// Reads as much of it as is intact. If its last pulse is recent, it first waits to see whether another comes.
    ///
    /// # Errors
    ///
    /// If the pulse still beats, or the system cannot read the file.
    pub fn read(&self) -> Result<Contents, ReadError> {
        let Owner { start, started, is_sandboxed, .. } = self.header.owner;
        let contents = Contents::read(&self.file, &self.header)?;
        let last = contents.window.stop;
        let last_by_wall_clock = started.checked_add(Duration::from_nanos(last.nanos.saturating_sub(start.nanos)));
        let silent_for = last_by_wall_clock.and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let needed = if is_sandboxed || is_under_gvisor() { SILENCE_IN_A_SANDBOX } else { SILENCE };
        let mut left = needed.saturating_sub(silent_for);
        while !left.is_zero() {
            let pause = left.min(SILENCE);
            thread::sleep(pause);
            left -= pause;
            if Contents::read(&self.file, &self.header)?.window.stop.stamp != last.stamp {
                return Err(ReadError::InUse);
            }
        }
        Ok(contents)
    }

    /// Deletes the file.
    ///
    /// # Errors
    ///
    /// If its folder cannot be written.
    pub fn remove(self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }
}

/// A ring file that is read where it is, whether its process lives or not. It keeps nobody else from the file.
#[derive(Debug)]
pub struct RingView {
    file: File,
    header: Header,
}

impl RingView {
    /// Reads the file's header.
    ///
    /// # Errors
    ///
    /// If it has no whole header.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let (file, mut start) = (File::open(path)?, Vec::new());
        (&file).take(HEADER_BYTES as u64).read_to_end(&mut start)?;
        Ok(Self { header: Header::decode(&start)?, file })
    }

    /// The process that writes it, or wrote it.
    pub fn owner(&self) -> &Owner {
        &self.header.owner
    }

    /// Whether that process still has its lock on the file.
    pub fn is_in_use(&self) -> bool {
        is_locked(&self.file)
    }

    /// Reads as much of it as is intact.
    ///
    /// # Errors
    ///
    /// If the system cannot read the file.
    pub fn read(&self) -> Result<Contents, ReadError> {
        Ok(Contents::read(&self.file, &self.header)?)
    }
}

/// Whether a file of any name is a ring file. It is for the command alone: inside someone's program, opening and closing
/// an unknown file could take away the `fcntl` locks that the program has on that file.
pub fn starts_like_a_ring(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
}

#[cfg(unix)]
fn lock(file: &File) -> io::Result<()> {
    Ok(rustix::fs::flock(file, rustix::fs::FlockOperation::NonBlockingLockExclusive)?)
}

#[cfg(unix)]
fn is_locked(file: &File) -> bool {
    use rustix::fs::{FlockOperation, flock};
    flock(file, FlockOperation::NonBlockingLockShared).and_then(|()| flock(file, FlockOperation::Unlock))
        == Err(rustix::io::Errno::WOULDBLOCK)
}

#[cfg(not(unix))]
fn is_locked(_: &File) -> bool {
    false
}

/// No process on this system can own a ring file.
#[cfg(not(unix))]
fn lock(_: &File) -> io::Result<()> {
    Ok(())
}
