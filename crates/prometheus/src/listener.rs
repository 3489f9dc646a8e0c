//! The accepting thread. A server library would bring an async runtime, or let a client start threads without bound.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tracewright_process::Listener;
use tracewright_process::internal::{Background, StopRequest, bind, listener};

use crate::{ScrapePage, http};

const MAX_CLIENTS: usize = 16;
/// After a failure to accept, such as running out of file descriptors.
const PAUSE: Duration = Duration::from_millis(50);

impl ScrapePage {
    /// Serves the page at `/metrics` on a port of 127.0.0.1, until the listener is dropped.
    ///
    /// It takes 16 clients at once and closes on any more. Each has 10 seconds, and a request of 8 KiB.
    ///
    /// # Errors
    ///
    /// If the port cannot be bound.
    pub fn listen(self, port: u16) -> io::Result<Listener> {
        self.listen_on((Ipv4Addr::LOCALHOST, port))
    }

    /// Serves the page on any address. Whoever can reach it can read it.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub fn listen_on(self, address: impl ToSocketAddrs) -> io::Result<Listener> {
        let socket = bind(address, "serve metrics")?;
        let address = socket.local_addr()?;
        let thread = Background::spawn("metrics", move |stop| accept(&socket, self, stop))?;
        Ok(listener(address, thread, move || wake(address)))
    }
}

fn accept(socket: &TcpListener, page: ScrapePage, stop: &StopRequest) {
    let page = Arc::new(page);
    for client in socket.incoming().take_while(|_| !stop.is_made()) {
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

/// Only a connection wakes the thread. If none can be made, the thread ends at the next.
fn wake(mut own: SocketAddr) -> bool {
    if own.ip().is_unspecified() {
        own.set_ip(if own.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    TcpStream::connect_timeout(&own, Duration::from_secs(1)).is_ok()
}
