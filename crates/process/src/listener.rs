//! A TCP socket that a background thread accepts clients on.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fmt, io};

use crate::background::{Background, StopRequest};
use crate::descriptor::Kept;

/// Nothing but the next client announces that the program has closed the socket. Daemons do that as they start, so the
/// thread looks after this long, and then after as long as it has been since the start or the last client.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// After a failure to accept, such as running out of file descriptors.
const PAUSE: Duration = Duration::from_millis(50);

/// Serves a socket until it is dropped.
///
/// The child of a `fork` lets go of the socket, and dropping this there leaves the parent's undisturbed.
#[must_use = "the listener stops when this is dropped; bind it with `let _listener = ...`"]
pub struct Listener {
    address: SocketAddr,
    thread: Background<()>,
    /// Whether the thread is waiting for a client.
    is_waiting: Arc<AtomicBool>,
}

/// A connection that has been accepted. It blocks.
pub type Client = Kept<TcpStream>;

impl Listener {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Binds a socket, and has a thread of this name give each client to `serve`. `purpose` completes "cannot ..." in an
/// error. The listener's drop waits for the drop of `serve`.
///
/// # Errors
///
/// If the address cannot be resolved or bound, or the system gives no thread.
pub fn listen(
    address: impl ToSocketAddrs,
    purpose: &str,
    thread_name: &str,
    serve: impl FnMut(Client) + Send + 'static,
) -> io::Result<Listener> {
    let explain = |place: String, error: io::Error, remedy: &str| {
        io::Error::new(error.kind(), format!("cannot {purpose}{place}: {error}; {remedy}"))
    };
    let addresses: Vec<_> = match address.to_socket_addrs() {
        Ok(addresses) => addresses.collect(),
        Err(error) => return Err(explain(String::new(), error, "give a port, or an address of this machine")),
    };
    let place = || addresses.first().map(|address| format!(" on {address}")).unwrap_or_default();
    let socket = bind(&addresses).map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::AddrInUse | io::ErrorKind::AddrNotAvailable | io::ErrorKind::PermissionDenied => {
                "give a free port of this machine, or 0 for any"
            }
            _ => "check the address, and the limit on open files",
        };
        explain(place(), error, remedy)
    })?;
    let address = socket.get()?.local_addr()?;
    let is_waiting = Arc::new(AtomicBool::new(false));
    let own = Arc::clone(&is_waiting);
    let thread = Background::spawn(thread_name, move |stop| accept_until_stopped(socket, address, serve, &own, stop))
        .map_err(|error| explain(place(), error, "raise the limit on threads"))?;
    Ok(Listener { address, thread, is_waiting })
}

/// The socket does not block, since Linux reserves a descriptor for as long as an `accept` waits, and the program's
/// `dup2` to that number would fail.
fn bind(addresses: &[SocketAddr]) -> io::Result<Kept<TcpListener>> {
    let socket = TcpListener::bind(addresses)?;
    socket.set_nonblocking(true)?;
    Ok(Kept::new(socket))
}

fn accept_until_stopped(
    mut socket: Kept<TcpListener>,
    address: SocketAddr,
    mut serve: impl FnMut(Client),
    is_waiting: &AtomicBool,
    stop: &StopRequest,
) {
    let mut last_client = Instant::now();
    while !stop.is_made() {
        is_waiting.store(true, SeqCst);
        socket.wait(last_client.elapsed().clamp(SHORTEST_WAIT, LONGEST_WAIT));
        is_waiting.store(false, SeqCst);
        match socket.get().map(TcpListener::accept) {
            _ if stop.is_made() => {}
            Ok(Ok((stream, _))) => {
                // On some systems a connection takes over its listener's mode.
                let _ = stream.set_nonblocking(false);
                serve(Kept::new(stream));
                last_client = Instant::now();
            }
            Ok(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(Err(_)) => _ = stop.comes_within(PAUSE),
            // The program has closed the socket. The pause lets it finish closing descriptors.
            Err(_) => {
                while !stop.comes_within(PAUSE) {
                    if let Ok(again) = bind(&[address]) {
                        socket = again;
                        break;
                    }
                    stop.comes_within(SHORTEST_WAIT);
                }
            }
        }
    }
    // The port is free again before `serve` winds down.
    drop(socket);
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.thread.thread().is_none() {
            return;
        }
        self.thread.request_stop();
        // A connection ends the thread's wait at once.
        let mut own = self.address;
        if own.ip().is_unspecified() {
            own.set_ip(if own.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let _ = TcpStream::connect_timeout(&own, SHORTEST_WAIT);
        // That fails if the program has given the socket's number to another file, and the program must not wait then.
        if !self.thread.wait(SHORTEST_WAIT) && self.is_waiting.load(SeqCst) {
            self.thread.detach();
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).finish_non_exhaustive()
    }
}
