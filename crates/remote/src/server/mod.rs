//! The service, and the thread that it runs on.

mod calls;
mod connections;
mod plan;
mod replies;
mod rings;

use std::net::{Ipv4Addr, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::{fmt, io};

use tokio::sync::oneshot;
use tracewright_process::Listener;
use tracewright_process::internal::{Background, StopRequest, bind, listener};
use tracewright_session::SessionBuilder;
use tracewright_traceme::internal::mute_thread;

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
}

impl CaptureService {
    /// Captures with the default profilers and memory budget.
    pub fn new() -> Self {
        Self { configure: Arc::new(|session| session) }
    }

    /// Passes each capture's options through `configure`, after the request has set its own. Add
    /// profilers there, change the memory budget, or overrule the level.
    pub fn session(self, configure: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static) -> Self {
        Self { configure: Arc::new(configure) }
    }

    /// Listens on this port of the loopback address, until the listener is dropped. Port 0 picks a free one.
    ///
    /// A capture that is running then ends early, and its client has 5 seconds to take what there is.
    ///
    /// # Errors
    ///
    /// If the port cannot be bound.
    pub fn listen(self, port: u16) -> io::Result<Listener> {
        self.listen_on((Ipv4Addr::LOCALHOST, port))
    }

    /// Listens on any address. There is no authentication, so choose one that only trusted machines reach.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub fn listen_on(self, address: impl ToSocketAddrs) -> io::Result<Listener> {
        let socket = bind(address, "wait for captures")?;
        let address = socket.local_addr()?;
        let (alive, dropped) = oneshot::channel();
        let (report, started) = mpsc::channel();
        // A runtime may not be dropped inside another, so it is not even made on the caller's thread.
        let serve = move |_: &StopRequest| {
            // The HTTP/2 library has `tracing` spans, which are not the program's work.
            mute_thread();
            let prepared = crate::runtime().and_then(|runtime| {
                socket.set_nonblocking(true)?;
                Ok((runtime.block_on(async { tokio::net::TcpListener::from_std(socket) })?, runtime))
            });
            match prepared {
                Ok((socket, runtime)) => {
                    let _ = report.send(Ok(()));
                    runtime.block_on(connections::serve(socket, self.configure, dropped));
                    // A profiler that never returns must not keep the program from ending.
                    runtime.shutdown_timeout(connections::GRACE);
                }
                Err(error) => drop(report.send(Err(error))),
            }
        };
        let thread = Background::spawn("capture-service", serve)?;
        started.recv().map_err(io::Error::other)??;
        Ok(listener(address, thread, move || alive.send(()).is_ok()))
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
