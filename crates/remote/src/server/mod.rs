//! The service.

mod calls;
mod connections;
mod peers;
mod plan;
mod pumps;
pub(crate) mod relatives;
mod replies;
mod rings;

use std::net::{Ipv4Addr, ToSocketAddrs};
use std::sync::Arc;
use std::{fmt, io};

use tracewright_process::Listener;
use tracewright_process::internal::{Relatives, SHARE, listen, variables};
use tracewright_session::SessionBuilder;

use self::connections::Connections;
use self::rings::Rings;

type Configure = dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync;

/// Runs a session for whoever asks, one at a time, and sends the profile back.
///
/// A request sets the levels, the mask, the start time and the duration. It may have 64 KiB, last 10 minutes
/// and start 10 minutes ahead. A client that hangs up ends its capture.
///
/// If the program has a flight recorder, a client may also fetch a snapshot of it, and a capture includes the spans
/// that were open before it began. Otherwise a client may start one, with the options that a capture would have.
#[must_use = "call `listen` to start the service"]
pub struct CaptureService {
    configure: Arc<Configure>,
    rings: Arc<Rings>,
    /// The other processes and libraries that a request is passed on to.
    relatives: Option<Relatives>,
}

impl CaptureService {
    /// Captures with the default profilers and memory budget.
    pub fn new() -> Self {
        Self { configure: Arc::new(|session| session), rings: Arc::default(), relatives: None }
    }

    /// Passes each capture's options through `configure`, after the request has set its own. Add
    /// profilers there, change the memory budget, or overrule the level.
    pub fn session(self, configure: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static) -> Self {
        Self { configure: Arc::new(configure), ..self }
    }

    /// Listens on this port of the loopback address, until the listener is dropped. Port 0 picks a free one.
    /// On Linux it serves only this user and root, unless `TRACEWRIGHT_SHARE=1` is set.
    ///
    /// A capture that is running then ends early, and its client has 5 seconds to take what there is.
    ///
    /// # Errors
    ///
    /// If the port cannot be bound.
    pub fn listen(self, port: u16) -> io::Result<Listener> {
        self.listen_on((Ipv4Addr::LOCALHOST, port))
    }

    /// Listens on any address. Beyond loopback there is no authentication, so choose one that only trusted machines reach.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub fn listen_on(self, address: impl ToSocketAddrs) -> io::Result<Listener> {
        let addresses: Vec<_> = address.to_socket_addrs()?.collect();
        let serves_anyone = variables::is_on(SHARE) || addresses.iter().any(|address| !address.ip().is_loopback());
        let mut connections = Connections::new(self);
        listen(&addresses[..], "wait for captures", "capture-service", move |client| {
            if serves_anyone || client.get().is_ok_and(peers::admit) {
                connections.add(client);
            }
        })
    }
}

impl Default for CaptureService {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CaptureService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CaptureService").finish_non_exhaustive()
    }
}
