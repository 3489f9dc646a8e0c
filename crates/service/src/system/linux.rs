use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use rustix::time::{ClockId, clock_gettime};

pub(crate) fn now_ns() -> u64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn new_thread_id() -> u64 {
    rustix::thread::gettid().as_raw_nonzero().get() as u64
}

#[derive(Debug)]
pub(crate) struct Socket(UnixStream);

impl Socket {
    /// Fails at once if the tool has stopped accepting, where a blocking call would wait for it.
    pub(crate) fn connect(abstract_name: &[u8]) -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = UnixStream::from(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?);
        net::connect(&socket, &SocketAddrUnix::new_abstract_name(abstract_name)?)?;
        socket.set_nonblocking(false)?;
        Ok(Self(socket))
    }

    /// Also ends the calls that other threads are in.
    pub(crate) fn shut_down(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Socket {
    /// A host that is not written in Rust may not ignore `SIGPIPE`.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(net::send(&self.0, bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
