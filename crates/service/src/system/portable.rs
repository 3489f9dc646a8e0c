use std::io::{self, ErrorKind, Read, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

pub(crate) fn now_ns() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

pub(crate) fn new_thread_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Only Linux has abstract sockets, so there never is one.
#[derive(Debug)]
pub(crate) enum Socket {}

impl Socket {
    pub(crate) fn connect(_: &[u8]) -> io::Result<Self> {
        Err(io::Error::new(ErrorKind::Unsupported, "it needs Linux; use file_only and a capture file"))
    }

    pub(crate) fn shut_down(&self) {
        match *self {}
    }
}

impl Read for &Socket {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        match **self {}
    }
}

impl Write for &Socket {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        match **self {}
    }

    fn flush(&mut self) -> io::Result<()> {
        match **self {}
    }
}
