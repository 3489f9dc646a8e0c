//! Carries a client's bytes to and from the async runtime on two threads.
//!
//! A runtime that watches sockets has descriptors of its own, and would go on using their numbers after the program had
//! closed them and opened files. So the service's runtime has none, and each use of a client's socket is checked first.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracewright_process::internal::{Background, Client};

const BUFFER_BYTES: usize = 64 << 10;
/// Nothing announces that the program has closed the socket, so a waiting thread looks this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Dropping this hangs up.
pub(super) struct Pumps {
    client: Arc<Client>,
    has_sent_all: oneshot::Receiver<()>,
}

impl Pumps {
    /// Also returns the runtime's end of the connection.
    pub(super) fn start(client: Client) -> io::Result<(Self, DuplexStream)> {
        let socket = client.get()?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(LONGEST_WAIT))?;
        socket.set_write_timeout(Some(LONGEST_WAIT))?;
        let ((near, far), (sent_all, has_sent_all)) = (tokio::io::duplex(BUFFER_BYTES), oneshot::channel());
        let (replies, requests) = tokio::io::split(far);
        let pumps = Self { client: Arc::new(client), has_sent_all };

        let (client, runtime) = (Arc::clone(&pumps.client), Handle::current());
        drop(Background::spawn("capture-input", move |_| receive(&client, &runtime, requests))?.detached());
        let (client, runtime) = (Arc::clone(&pumps.client), Handle::current());
        let send_all = move |_: &_| {
            let _ = send(&client, &runtime, replies);
            let _ = sent_all.send(());
        };
        drop(Background::spawn("capture-output", send_all)?.detached());
        Ok((pumps, near))
    }

    /// Waits until the client has been sent everything, once the runtime's end has been dropped.
    pub(super) async fn finish(mut self) {
        let _ = (&mut self.has_sent_all).await;
    }
}

impl Drop for Pumps {
    fn drop(&mut self) {
        let _ = self.client.get().and_then(|socket| socket.shutdown(Shutdown::Both));
    }
}

fn receive(client: &Client, runtime: &Handle, mut requests: WriteHalf<DuplexStream>) {
    let mut buffer = [0; 4096];
    while let Ok(bytes @ 1..) = patiently(|| client.get()?.read(&mut buffer)) {
        if runtime.block_on(requests.write_all(&buffer[..bytes])).is_err() {
            break;
        }
    }
    let _ = runtime.block_on(requests.shutdown());
}

fn send(client: &Client, runtime: &Handle, mut replies: ReadHalf<DuplexStream>) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while runtime.block_on(replies.read_buf(&mut buffer))? > 0 {
        let mut rest = &buffer[..];
        while !rest.is_empty() {
            rest = &rest[patiently(|| client.get()?.write(rest))?..];
        }
        buffer.clear();
    }
    Ok(())
}

/// Repeats a call for as long as it only times out.
fn patiently(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    loop {
        match call() {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
            result => return result,
        }
    }
}
