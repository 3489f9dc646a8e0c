//! A TCP socket that a background thread serves.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::{fmt, io, mem};

use crate::background::Background;

type Wake = dyn FnOnce() -> bool + Send + Sync;

/// Serves a socket until it is dropped.
///
/// The child of a `fork` does not serve it, and dropping it there leaves the parent's undisturbed.
#[must_use = "the listener stops when this is dropped; bind it with `let _listener = ...`"]
pub struct Listener {
    address: SocketAddr,
    /// `None` only while being dropped.
    running: Option<(Background<()>, Box<Wake>)>,
}

impl Listener {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Binds a socket. `purpose` completes "cannot ..." in the error.
///
/// # Errors
///
/// If the address cannot be resolved or bound.
pub fn bind(address: impl ToSocketAddrs, purpose: &str) -> io::Result<TcpListener> {
    let addresses: Vec<_> = address.to_socket_addrs()?.collect();
    TcpListener::bind(&addresses[..]).map_err(|error| {
        let tried = addresses.first().map_or("no address".into(), ToString::to_string);
        let message = format!("cannot {purpose} on {tried}: {error}; give a free port of this machine, or 0 for any");
        io::Error::new(error.kind(), message)
    })
}

/// The handle of a `thread` that serves `address`.
///
/// `wake` gets the thread out of its wait for a connection, once it has been asked to stop. If `wake`
/// returns `false`, the thread is not waited for.
pub fn listener(
    address: SocketAddr,
    thread: Background<()>,
    wake: impl FnOnce() -> bool + Send + Sync + 'static,
) -> Listener {
    Listener { address, running: Some((thread.detached(), Box::new(wake))) }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let Some((mut thread, wake)) = self.running.take() else { return };
        if thread.thread().is_none() {
            // In the child of a `fork`, even dropping `wake` could wake the parent's thread.
            return mem::forget(wake);
        }
        thread.request_stop();
        if wake() {
            thread.stop();
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).finish_non_exhaustive()
    }
}
