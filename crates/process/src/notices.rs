//! Lines on standard error, which can neither hold the program up nor end it.
//!
//! Rust's lock on standard error keeps a notice out of the middle of one of the program's own lines, but a thread of
//! the program may hold that lock for ever. So a helper thread waits for the lock, and if that takes too long, the
//! notice is written without it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem};

use crate::background::Background;
use crate::inert::Inert;
use crate::lock::Lock;
use crate::private_table;
use crate::rank::LockRank;
use crate::signals::without_write_signals;

const WAIT_FOR_LOCK: Duration = Duration::from_millis(100);

/// Lines from threads that have a [private table](private_table), and so cannot reach standard error.
static QUEUED: Lock<String> = Lock::reset_in_child(LockRank::Source, String::new(), String::clear);
static TOLD_ONCE: Lock<BTreeSet<String>> = Lock::new(LockRank::Source, BTreeSet::new());
/// A `fork` waits for this lock, so that no child inherits Rust's lock from the helper.
static WRITING: Lock<()> = Lock::new(LockRank::Setup, ());
static IS_HELPER_WAITING: AtomicBool = AtomicBool::new(false);

/// Writes one line. It is dropped if standard error is closed or stays full.
pub fn tell(message: impl Display) {
    let line = format!("tracewright: {}\n", Inert(&message.to_string()));
    if !private_table::is_in_use() {
        write(take_queued() + &line);
    } else if let Some(mut queued) = QUEUED.lock() {
        queued.push_str(&line);
    }
}

/// Like [`tell`], unless this function has had the same message before.
pub fn tell_once(message: impl Display) {
    let message = message.to_string();
    if TOLD_ONCE.lock().is_none_or(|mut told| told.insert(message.clone())) {
        tell(message);
    }
}

/// Whether [`tell_queued`] has anything to write.
pub fn has_queued_notices() -> bool {
    QUEUED.lock().is_some_and(|queued| !queued.is_empty())
}

/// Writes the lines that threads with a private table have left.
pub fn tell_queued() {
    let lines = take_queued();
    if !lines.is_empty() {
        write(lines);
    }
}

/// Writes a whole line without allocating, for when the allocator may be locked.
pub fn tell_without_allocating(line: &str) {
    without_write_signals(|| system::write(line.as_bytes()));
}

fn take_queued() -> String {
    QUEUED.lock().map(|mut queued| mem::take(&mut *queued)).unwrap_or_default()
}

fn write(lines: String) {
    let unwritten = Arc::new(Mutex::new(Some(lines)));
    let write_once = move || {
        let lines = unwritten.lock().ok().and_then(|mut lines| lines.take());
        if let Some(lines) = lines {
            tell_without_allocating(&lines);
        }
    };
    let _no_fork = WRITING.lock();
    if !IS_HELPER_WAITING.swap(true, SeqCst) {
        let write_once = write_once.clone();
        let helper = Background::spawn("notice", move |_| {
            let _whole_lines = io::stderr().lock();
            IS_HELPER_WAITING.store(false, SeqCst);
            write_once();
        });
        match helper.map(Background::detached) {
            Ok(mut helper) if helper.wait(WAIT_FOR_LOCK) => drop(helper.stop()),
            Ok(_) => {}
            Err(_) => IS_HELPER_WAITING.store(false, SeqCst),
        }
    }
    write_once();
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod system {
    use std::time::Duration;

    use libc::STDERR_FILENO;

    use crate::descriptor::is_ready;

    const WAIT_FOR_ROOM: Duration = Duration::from_millis(50);

    pub(super) fn write(bytes: &[u8]) {
        // A program that has closed standard error gives its number to the next file that it opens. Such a file is
        // closed on `exec`, which standard error never is.
        // SAFETY: the call takes no pointer.
        if unsafe { libc::fcntl(STDERR_FILENO, libc::F_GETFD) } != 0 {
            return;
        }
        // A pipe that has any room takes a piece of this size at once.
        for piece in bytes.chunks(libc::PIPE_BUF) {
            // SAFETY: the pointer and the length are those of a live slice.
            let write = || unsafe { libc::write(STDERR_FILENO, piece.as_ptr().cast(), piece.len()) };
            if !is_ready(STDERR_FILENO, libc::POLLOUT, WAIT_FOR_ROOM) || write() < 0 {
                return;
            }
        }
    }
}

#[cfg(not(unix))]
mod system {
    use std::io::{self, Write};

    pub(super) fn write(bytes: &[u8]) {
        let _ = io::stderr().write_all(bytes);
    }
}
