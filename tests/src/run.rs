//! Running the tests' own programs.

use std::fs;
use std::io::{Read, Seek, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// A program that takes longer has hung.
const DEADLINE: Duration = Duration::from_secs(120);
const NOTICE: &str = "tracewright: ";

/// What a program did.
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error, without Tracewright's notices.
    pub stderr: String,
    /// Those notices.
    pub notices: Vec<String>,
}

impl Outcome {
    /// Runs a program to its end, and panics if it hangs.
    pub fn of(command: &mut Command) -> Self {
        let mut files = [(); 2].map(|()| tempfile::tempfile().expect("a file"));
        let [stdout, stderr] = files.each_ref().map(|file| file.try_clone().expect("a descriptor"));
        let mut child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().expect("a program");
        let status = eventually(|| child.try_wait().expect("a child"));
        if status.is_none() {
            child.kill().expect("a child");
        }
        let status_at_last = child.wait().expect("a child");
        let [stdout, stderr] = files.each_mut().map(|file| {
            file.rewind().expect("a file");
            std::io::read_to_string(file).expect("text")
        });
        assert!(status.is_some(), "{command:?} hangs, and has printed:\n{stdout}\n{stderr}");
        let (notices, own): (Vec<_>, Vec<_>) = stderr.lines().partition(|line| line.starts_with(NOTICE));
        Self {
            status: status_at_last,
            stdout,
            stderr: own.join("\n"),
            notices: notices.into_iter().map(String::from).collect(),
        }
    }

    /// How many notices have this text in them.
    pub fn count_notices(&self, text: &str) -> usize {
        self.notices.iter().filter(|notice| notice.contains(text)).count()
    }
}

/// The variables that turn every feature on, with the files under `folder`. A new feature belongs here.
pub fn everything_on(folder: &Path) -> Vec<(&'static str, String)> {
    let under = |name: &str| folder.join(name).to_str().expect("a plain path").to_owned();
    vec![
        ("TRACEWRIGHT_DIR", under("logs")),
        ("TRACEWRIGHT_RING", under("rings")),
        ("TRACEWRIGHT_SLOW", "request=5ms".into()),
        ("TRACEWRIGHT_LISTEN", "127.0.0.1:0".into()),
        ("TRACEWRIGHT_METRICS", "127.0.0.1:0".into()),
        ("TRACEWRIGHT_SAMPLE_HZ", "999".into()),
        ("TRACEWRIGHT_CUDA", "1".into()),
        ("TRACEWRIGHT_LEVEL", "3".into()),
    ]
}

/// The first result that `look` has, or `None` after the deadline.
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let found = look();
        if found.is_some() || began.elapsed() > DEADLINE {
            return found;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// What follows `text` on its line, once a running program has written that to a file.
pub fn awaited_in(file: &Path, text: &str) -> String {
    let look = || Some(fs::read_to_string(file).ok()?.split_once(text)?.1.split_once('\n')?.0.to_owned());
    eventually(look).unwrap_or_else(|| panic!("no {text:?} in {:?}", fs::read_to_string(file)))
}

/// The whole answer to one request. `head` is its first line, and any further headers.
///
/// # Errors
///
/// If the server does not answer.
pub fn http(address: &str, head: &str, body: &str) -> std::io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    let request = format!("{head}\r\nHost: test\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}
