//! Stands in for the guarded sockets of Unix, on systems that have no `fork` and do not reuse numbers as Unix does.

use std::io;
use std::time::Duration;

/// A socket.
#[derive(Debug)]
pub struct Kept<T>(T);

impl<T> Kept<T> {
    /// Takes a socket that has just been made.
    pub fn new(socket: T) -> Self {
        Self(socket)
    }

    /// The socket.
    ///
    /// # Errors
    ///
    /// Never on this system.
    pub fn get(&self) -> io::Result<&T> {
        Ok(&self.0)
    }

    pub(crate) fn wait(&self, limit: Duration) {
        std::thread::sleep(limit.min(Duration::from_millis(50)));
    }
}
