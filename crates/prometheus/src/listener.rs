//! A thread for each client. A server library would bring an async runtime, or let a client start threads without bound.

use std::io;
use std::net::{Ipv4Addr, ToSocketAddrs};
use std::sync::Arc;
use std::thread;

use tracewright_process::Listener;
use tracewright_process::internal::{Client, listen};

use crate::{ScrapePage, http};

const MAX_CLIENTS: usize = 16;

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
        serve(address, move || self.render())
    }
}

pub(crate) fn serve(
    address: impl ToSocketAddrs,
    render: impl Fn() -> String + Send + Sync + 'static,
) -> io::Result<Listener> {
    let render = Arc::new(render);
    listen(address, "serve metrics", "metrics", move |client: Client| {
        // Each client's thread holds a clone.
        if Arc::strong_count(&render) <= MAX_CLIENTS {
            let render = Arc::clone(&render);
            let _ = thread::Builder::new().name("scrape".into()).spawn(move || http::answer(&client, &*render));
        }
    })
}
