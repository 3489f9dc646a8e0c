//! How the processes and libraries of one program share a port.
//!
//! One of them holds the port. Each of the others waits at a numbered *post*, which is a socket in Linux's abstract
//! namespace, and the holder calls at every post when a client asks. So nothing is on disk, nobody keeps a list, and a
//! relative that dies leaves nothing behind.

use std::io::{self, ErrorKind, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Resource, getrlimit};

use crate::descriptor::Kept;
use crate::lineage::Process;

/// The holder tries each number at every call, which takes a microsecond.
const MAX_POSTS: u32 = 1024;
const NEWCOMERS: &str = "newcomers";

/// The processes and libraries of one program that were given the same address.
#[derive(Clone, Debug)]
pub struct Relatives {
    /// The [name](Process::name) of the process that the others work for.
    head: String,
    prefix: String,
}

/// For as long as this lives, no relative tries to take the port.
#[derive(Debug)]
pub struct PortClaim {
    _name: Kept<UnixListener>,
}

/// Where one waits for calls.
#[derive(Debug)]
pub struct Post {
    socket: Kept<UnixListener>,
    relatives: Relatives,
}

/// A connection between the holder and one relative. It carries whole messages.
#[derive(Debug)]
pub struct Call {
    stream: Kept<UnixStream>,
    process: u32,
}

impl Relatives {
    /// `service` tells apart the ports of one program.
    pub fn new(head: &str, service: &str) -> Self {
        Self { head: head.into(), prefix: format!("tracewright/{head}/{service}/") }
    }

    /// `None` if a relative has the claim.
    ///
    /// # Errors
    ///
    /// If the system gives no socket.
    pub fn claim_port(&self) -> io::Result<Option<PortClaim>> {
        Ok(self.bind("port")?.map(|_name| PortClaim { _name }))
    }

    /// Takes the first free post.
    ///
    /// # Errors
    ///
    /// If none is free, or the system gives no socket.
    pub fn take_post(&self) -> io::Result<Post> {
        let post = (0..MAX_POSTS).find_map(|number| self.post_at(&number.to_string()).transpose());
        post.unwrap_or_else(|| Err(io::Error::other(format!("{MAX_POSTS} processes share its port already"))))
    }

    /// Calls at each post in turn, and gives `None` for a relative that cannot be reached. This never waits, even for a
    /// process that has been stopped.
    pub fn calls(&self) -> impl Iterator<Item = Option<Call>> {
        let mut names = (0..MAX_POSTS).map(|number| number.to_string());
        std::iter::from_fn(move || self.connect_to_first(&mut names).transpose()).map(|stream| self.admit(stream.ok()?))
    }

    /// The holder waits here while it has work that a relative which starts meanwhile must join.
    pub fn post_for_newcomers(&self) -> Option<Post> {
        self.post_at(NEWCOMERS).ok()?
    }

    /// `None` unless the holder has [work for newcomers](Self::post_for_newcomers).
    pub fn call_as_newcomer(&self) -> Option<Call> {
        self.admit(self.connect_to_first(&mut std::iter::once(NEWCOMERS.into())).ok()??)
    }

    fn post_at(&self, name: &str) -> io::Result<Option<Post>> {
        Ok(self.bind(name)?.map(|socket| Post { socket, relatives: self.clone() }))
    }

    /// `None` if nobody has any of the names. Without a socket none can be tried, so they are all used up.
    fn connect_to_first(
        &self,
        names: &mut impl ExactSizeIterator<Item = String>,
    ) -> io::Result<Option<Kept<UnixStream>>> {
        if names.len() == 0 {
            return Ok(None);
        }
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None);
        let socket = Kept::new(UnixStream::from(socket.inspect_err(|_| names.for_each(drop))?));
        let stream = socket.get()?;
        let connect = |name: String| {
            net::connect(stream, &SocketAddrUnix::new_abstract_name(format!("{}{name}", self.prefix).as_bytes())?)
        };
        let found = names.map(connect).find(|outcome| *outcome != Err(Errno::CONNREFUSED));
        Ok(found.transpose()?.map(|()| socket))
    }

    /// `None` if the name is taken.
    fn bind(&self, name: &str) -> io::Result<Option<Kept<UnixListener>>> {
        match UnixListener::bind_addr(&SocketAddr::from_abstract_name(format!("{}{name}", self.prefix))?) {
            Ok(socket) => socket.set_nonblocking(true).map(|()| Some(Kept::new(socket))),
            Err(error) if error.kind() == ErrorKind::AddrInUse => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Anyone can use an abstract name. So the peer must be this user or root, or else the program's main process
    /// or one of its workers, which may have given up their privileges.
    fn admit(&self, stream: Kept<UnixStream>) -> Option<Call> {
        let peer = net::sockopt::socket_peercred(stream.get().ok()?).ok()?;
        let process = peer.pid.as_raw_nonzero().get() as u32;
        let is_of_program =
            || Process::own().is_some_and(|own| Process::is_or_works_for(process, &[&self.head, &own.name]));
        stream.get().ok()?.set_nonblocking(false).ok()?;
        (peer.uid.is_root() || peer.uid == rustix::process::geteuid() || is_of_program())
            .then_some(Call { stream, process })
    }
}

impl Post {
    /// Waits for a call, but no longer than `limit`. If the program has closed the socket, this takes a new post.
    pub fn next_call(&mut self, limit: Duration) -> Option<Call> {
        let began = Instant::now();
        self.socket.wait(limit);
        match self.socket.get().and_then(UnixListener::accept) {
            Ok((stream, _)) => return self.relatives.admit(Kept::new(stream)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            // The pause lets the program finish closing descriptors, or free some.
            Err(_) => std::thread::sleep(limit.saturating_sub(began.elapsed())),
        }
        if self.socket.get().is_err() {
            *self = self.relatives.take_post().ok()?;
        }
        None
    }
}

impl Call {
    /// Each takes a descriptor, and the program must keep most of those.
    pub fn max_at_once() -> usize {
        getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| (limit / 8) as usize)
    }

    /// The id of the process at the other end.
    pub fn process(&self) -> u32 {
        self.process
    }

    /// # Errors
    ///
    /// If the other end has gone, or takes nothing for as long as `patience`.
    pub fn send(&self, message: &[u8], patience: Duration) -> io::Result<()> {
        let mut line = Line { call: self, patience };
        line.write_all(&(message.len() as u64).to_le_bytes())?;
        line.write_all(message)
    }

    /// # Errors
    ///
    /// If the other end has gone, sends nothing for as long as `patience`, or sends more than `max_bytes`.
    pub fn receive(&self, max_bytes: u64, patience: Duration) -> io::Result<Vec<u8>> {
        let (mut line, mut length) = (Line { call: self, patience }, [0; 8]);
        line.read_exact(&mut length)?;
        let length = Some(u64::from_le_bytes(length)).filter(|&length| length <= max_bytes);
        let mut message = vec![0; length.ok_or(ErrorKind::FileTooLarge)? as usize];
        line.read_exact(&mut message).map(|()| message)
    }

    /// Whether the other end sends something or goes within this time.
    pub fn has_news_within(&self, limit: Duration) -> bool {
        let began = Instant::now();
        // A change of the process's user interrupts the wait.
        while !self.stream.wait(limit.saturating_sub(began.elapsed())) && self.stream.get().is_ok() {
            if began.elapsed() + Duration::from_millis(1) > limit {
                return false;
            }
        }
        true
    }
}

/// Checks before each system call that the socket is still ours.
struct Line<'a> {
    call: &'a Call,
    patience: Duration,
}

impl Read for Line<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stream = self.call.stream.get()?;
        stream.set_read_timeout(Some(self.patience.max(Duration::from_millis(1))))?;
        stream.read(buffer)
    }
}

impl Write for Line<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stream = self.call.stream.get()?;
        stream.set_write_timeout(Some(self.patience))?;
        Ok(net::send(stream, bytes, net::SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn relatives(service: &str) -> Relatives {
        Relatives::new(&Process::own().unwrap().name, service)
    }

    #[test]
    fn one_relative_at_a_time_has_the_claim() {
        let claim = relatives("claimed").claim_port().unwrap().unwrap();
        assert!(relatives("claimed").claim_port().unwrap().is_none());
        assert!(relatives("another").claim_port().unwrap().is_some());
        drop(claim);
        assert!(relatives("claimed").claim_port().unwrap().is_some());
    }

    #[test]
    fn the_holder_reaches_the_posts_beyond_one_that_has_gone() {
        let relatives = relatives("posts");
        let [gone, mut post] = [(); 2].map(|()| relatives.take_post().unwrap());
        drop(gone);
        let [call] = <[Call; 1]>::try_from(Vec::from_iter(relatives.calls().map(Option::unwrap))).unwrap();
        let answering = post.next_call(PATIENCE).unwrap();
        answering.send(b"page", PATIENCE).unwrap();
        assert_eq!(call.receive(4, PATIENCE).unwrap(), b"page");

        answering.send(b"too long", PATIENCE).unwrap();
        assert_eq!(call.receive(4, PATIENCE).unwrap_err().kind(), ErrorKind::FileTooLarge);
        assert!(!answering.has_news_within(Duration::ZERO));
        drop(call);
        assert!(answering.has_news_within(PATIENCE));
    }
}
