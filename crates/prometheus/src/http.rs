//! One request and its answer, within a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use httparse::{EMPTY_HEADER, Request, Status};
use tracewright_process::internal::Client;

use crate::ScrapePage;

const MAX_REQUEST_BYTES: usize = 8 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(crate) fn answer(stream: &Client, render: &dyn Fn() -> String) -> io::Result<()> {
    let mut client = Timed { stream, deadline: Instant::now() + TIME_LIMIT };
    let (mut buffer, mut filled) = ([0; MAX_REQUEST_BYTES], 0);
    let (status, body, is_head) = loop {
        match client.read(&mut buffer[filled..])? {
            0 => return Ok(()),
            more => filled += more,
        }
        let mut headers = [EMPTY_HEADER; 100];
        let mut request = Request::new(&mut headers);
        let (status, body) = match request.parse(&buffer[..filled]) {
            Ok(Status::Complete(_)) => route(&request, render),
            Ok(Status::Partial) if filled < MAX_REQUEST_BYTES => continue,
            Ok(Status::Partial) => ("431 Request Header Fields Too Large", "A request has at most 8 KiB.\n".into()),
            Err(error) => ("400 Bad Request", format!("This is not HTTP/1: {error}.\n")),
        };
        break (status, body, request.method == Some("HEAD"));
    };
    let (kind, length, body) = (ScrapePage::CONTENT_TYPE, body.len(), if is_head { "" } else { &body });
    let head = format!("Content-Type: {kind}\r\nContent-Length: {length}\r\nAllow: GET, HEAD\r\nConnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn route(request: &Request<'_, '_>, render: &dyn Fn() -> String) -> (&'static str, String) {
    match (request.method, request.path.map(path_of)) {
        (Some("GET" | "HEAD"), Some("/metrics")) => ("200 OK", render()),
        (Some("GET" | "HEAD"), _) => ("404 Not Found", "The page is at /metrics.\n".into()),
        _ => ("405 Method Not Allowed", "Use GET.\n".into()),
    }
}

/// A proxy sends the target in absolute form, as `http://host/metrics`.
fn path_of(target: &str) -> &str {
    let target = target.split_once('?').map_or(target, |(target, _query)| target);
    let after_scheme = target.split_once("://").filter(|_| !target.starts_with('/')).map(|(_, rest)| rest);
    after_scheme.map_or(target, |rest| rest.find('/').map_or("/", |start| &rest[start..]))
}

/// A timeout on each call would let a client that trickles keep its place for ever.
struct Timed<'a> {
    stream: &'a Client,
    deadline: Instant,
}

impl Timed<'_> {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        self.deadline.checked_duration_since(Instant::now()).map(Some).ok_or(ErrorKind::TimedOut.into())
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stream = self.stream.get()?;
        stream.set_read_timeout(self.time_left()?)?;
        stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut stream = self.stream.get()?;
        stream.set_write_timeout(self.time_left()?)?;
        stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
