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
        listen_on(Arc::new(self), address)
    }
}

/// Serves a page that others may hold too.
///
/// # Errors
///
/// If the address cannot be bound.
pub fn listen_on(page: Arc<ScrapePage>, address: impl ToSocketAddrs) -> io::Result<Listener> {
    let page = Arc::new(page);
    listen(address, "serve metrics", "metrics", move |client: Client| {
        // Each client's thread holds a clone of the outer handle.
        if Arc::strong_count(&page) <= MAX_CLIENTS {
            let page = Arc::clone(&page);
            let _ = thread::Builder::new().name("scrape".into()).spawn(move || http::answer(&client, &page));
        }
    })
}
