//! Sockets that Tracewright keeps among the program's own descriptors.
//!
//! The program may close one and open a file that gets its number, so a socket is known by its inode and checked
//! before each use. The child of a `fork` closes them all, or it would keep the port of a parent that has died.

#![allow(unsafe_code)]

use std::ffi::c_short;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;
use std::{io, mem};

use crate::lock::Lock;
use crate::rank::LockRank;

/// New files get the lowest free number, so one from here up is seldom taken between a check and a use. A number above
/// 63 would have the kernel enlarge the table, which holds up a program with threads for milliseconds.
const LOWEST_KEPT_NUMBER: RawFd = 56;

static CLAIMS: Lock<Vec<Identity>> = Lock::reset_in_child(LockRank::Pool, Vec::new(), |claims| {
    for claim in claims.drain(..).filter(Identity::is_current) {
        // SAFETY: the descriptor is ours, and its owner checks it before any use or does not exist in the child.
        unsafe { libc::close(claim.number) };
    }
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Identity {
    number: RawFd,
    inode: Option<(libc::dev_t, libc::ino_t)>,
}

impl Identity {
    fn of(number: RawFd) -> Self {
        // SAFETY: the structure is plain data, and the pointer is to one.
        let inode = unsafe {
            let mut status: libc::stat = mem::zeroed();
            (libc::fstat(number, &mut status) == 0).then_some((status.st_dev, status.st_ino))
        };
        Self { number, inode }
    }

    fn is_current(&self) -> bool {
        Self::of(self.number) == *self
    }
}

/// For as long as this lives, the child of a `fork` closes its copy of a socket.
#[derive(Debug)]
struct Claim(Identity);

impl Claim {
    fn of(socket: &impl AsRawFd) -> Self {
        let identity = Identity::of(socket.as_raw_fd());
        if let Some(mut claims) = CLAIMS.lock() {
            claims.push(identity);
        }
        Self(identity)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(mut claims) = CLAIMS.lock() {
            claims.retain(|claim| *claim != self.0);
        }
    }
}

/// A socket that is neither used nor closed once the program has closed it.
#[derive(Debug)]
pub struct Kept<T> {
    /// `None` only while being dropped.
    socket: Option<T>,
    claim: Claim,
}

impl<T: AsRawFd + From<OwnedFd>> Kept<T> {
    /// Takes a socket that has just been made.
    pub fn new(socket: T) -> Self {
        // SAFETY: the call takes no pointer, and a descriptor that it returns is new and has no other owner.
        let moved = unsafe {
            let number = libc::fcntl(socket.as_raw_fd(), libc::F_DUPFD_CLOEXEC, LOWEST_KEPT_NUMBER);
            (number >= 0).then(|| OwnedFd::from_raw_fd(number))
        };
        let socket = moved.map_or(socket, T::from);
        Self { claim: Claim::of(&socket), socket: Some(socket) }
    }
}

impl<T> Kept<T> {
    /// The socket.
    ///
    /// # Errors
    ///
    /// If the program has closed it.
    pub fn get(&self) -> io::Result<&T> {
        match &self.socket {
            Some(socket) if self.claim.0.is_current() => Ok(socket),
            _ => Err(io::ErrorKind::NotConnected.into()),
        }
    }

    /// Waits until there may be something to read, but no longer than `limit`. Returns whether there is.
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        is_ready(self.claim.0.number, libc::POLLIN, limit)
    }
}

impl<T> Drop for Kept<T> {
    fn drop(&mut self) {
        if !self.claim.0.is_current() {
            mem::forget(self.socket.take());
        }
    }
}

/// Waits for one of `events`, but no longer than `limit`.
pub(crate) fn is_ready(number: RawFd, events: c_short, limit: Duration) -> bool {
    let mut request = libc::pollfd { fd: number, events, revents: 0 };
    // SAFETY: the pointer is to one live request.
    unsafe { libc::poll(&mut request, 1, limit.as_millis() as _) };
    request.revents & events != 0
}
