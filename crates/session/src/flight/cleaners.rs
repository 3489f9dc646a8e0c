//! Guards a ring's file against cleaners, such as `systemd-tmpfiles` or logind's `RemoveIPC`.
//!
//! Writing through a mapping leaves the times of a file on a tmpfs as they were, so a cleaner would take a live ring for
//! an old file. A file that is deleted all the same can only be reported: threads write to its pages without a lock, so
//! no other file can take its place.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use tracewright_process::internal::{Background, tell};
use tracewright_traceme::internal::mute_thread;

const PERIOD: Duration = Duration::from_secs(5);

/// It looks once more when it is stopped. It is no sampler, since their thread cannot reach standard error.
pub(super) fn start(path: PathBuf) -> io::Result<Background<()>> {
    Background::spawn("ring-file", move |stop| {
        // An allocator that records spans must not add this thread to the profile.
        mute_thread();
        loop {
            let is_stopping = stop.comes_within(PERIOD);
            if fs::symlink_metadata(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                return tell(format_args!(
                    "the ring file {} has been deleted, so a crash would now lose the ring; keep cleaners out of that \
                     folder, such as systemd-tmpfiles and logind's RemoveIPC, and restart the program",
                    path.display()
                ));
            }
            if is_stopping {
                return;
            }
            touch(&path);
        }
    })
}

/// It takes no descriptor, which the program might close.
#[cfg(unix)]
fn touch(path: &Path) {
    use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let _ = utimensat(CWD, path, &Timestamps { last_access: now, last_modification: now }, AtFlags::SYMLINK_NOFOLLOW);
}

#[cfg(not(unix))]
fn touch(_: &Path) {}
