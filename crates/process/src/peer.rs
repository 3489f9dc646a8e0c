//! Who is at the other end of one of the program's sockets.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

/// The address or the path of a socket's peer. `None` if the peer has neither, or the descriptor is no connected socket.
pub fn peer_of(descriptor: RawFd) -> Option<String> {
    if descriptor < 0 {
        return None;
    }
    // SAFETY: neither stream is dropped, and each makes only the call `getpeername`. That changes nothing, and fails if
    // the program has closed the descriptor meanwhile.
    let (network, local) = unsafe {
        (ManuallyDrop::new(TcpStream::from_raw_fd(descriptor)), ManuallyDrop::new(UnixStream::from_raw_fd(descriptor)))
    };
    match network.peer_addr() {
        Ok(address) => Some(address.to_string()),
        Err(_) => Some(local.peer_addr().ok()?.as_pathname()?.display().to_string()),
    }
}
