//! The accepting thread. A server library would bring an async runtime, or let a client start threads without bound.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, process};

use crate::{ScrapePage, http};

const MAX_CLIENTS: usize = 16;
/// After a failure to accept, such as running out of file descriptors.
const PAUSE: Duration = Duration::from_millis(50);

/// Serves a [`ScrapePage`] at `/metrics` until it is dropped.
///
/// It takes 16 clients at once and closes on any more. Each has 10 seconds, and a request of 8 KiB.
#[derive(Debug)]
#[must_use = "the listener stops when this is dropped"]
pub struct Listener {
    address: SocketAddr,
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    process: u32,
}

impl Listener {
    pub(crate) fn start(address: impl ToSocketAddrs, page: ScrapePage) -> io::Result<Self> {
        let addresses: Vec<_> = address.to_socket_addrs()?.collect();
        let socket = TcpListener::bind(&addresses[..]).map_err(|error| {
            let tried = addresses.first().map_or("no address".into(), ToString::to_string);
            io::Error::new(
                error.kind(),
                format!("cannot serve metrics on {tried}: {error}; give a free port of this machine, or 0 for any"),
            )
        })?;
        let (address, is_closing) = (socket.local_addr()?, Arc::new(AtomicBool::new(false)));
        let flag = is_closing.clone();
        let thread = thread::Builder::new().name("metrics".into()).spawn(move || accept(&socket, page, &flag))?;
        Ok(Self { address, is_closing, thread: Some(thread), process: process::id() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

fn accept(socket: &TcpListener, page: ScrapePage, is_closing: &AtomicBool) {
    let page = Arc::new(page);
    for client in socket.incoming().take_while(|_| !is_closing.load(Ordering::Acquire)) {
        match client {
            // Each client's thread holds a clone.
            Ok(client) if Arc::strong_count(&page) <= MAX_CLIENTS => {
                let page = page.clone();
                let _ = thread::Builder::new().name("scrape".into()).spawn(move || http::answer(&client, &page));
            }
            Ok(_) => {}
            Err(_) => thread::sleep(PAUSE),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The child of a `fork` has no such thread.
        if self.process != process::id() {
            return mem::forget(self.thread.take());
        }
        self.is_closing.store(true, Ordering::Release);
        let mut own = self.address;
        if own.ip().is_unspecified() {
            own.set_ip(if own.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        // Only a connection wakes the thread. If none can be made, it ends at the next.
        if let (Ok(_), Some(thread)) = (TcpStream::connect_timeout(&own, Duration::from_secs(1)), self.thread.take()) {
            let _ = thread.join();
        }
    }
}
