//! One run of one program: starting it, giving it turns, and collecting its profile.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::TempDir;
use tracewright_session::internal::lockstep::{FOLDER, Order, ROOT, SOCKET, VERSION, Waiting};
use tracewright_xplane::Space;

use super::group::Group;
use crate::discover;
use crate::progress::Progress;

const OUTPUT: &str = "output";
/// How much of the end of a program's output an error quotes.
const QUOTED_CHARS: usize = 600;
/// Backtraces may come between a message and the end of the output.
const SEARCHED_BYTES: u64 = 1 << 20;
/// How often a wait for a message looks whether the program has died or the user has interrupted.
const READ_TIMEOUT: Duration = Duration::from_millis(100);
const POLL_PERIOD: Duration = Duration::from_millis(1);

/// What every run of a comparison shares.
pub struct Terms<'a> {
    /// The name of the `tracing` spans to take turns at.
    pub root: Option<&'a str>,
    /// A program that gives no sign for this long has hung.
    pub patience: Duration,
    /// The function that is called during every wait. Its error ends the comparison.
    pub meanwhile: &'a dyn Fn() -> Result<()>,
}

pub struct Program<'a> {
    // In this order, so that the processes are gone before their folder is removed.
    group: Group,
    folder: TempDir,
    socket: Option<UnixStream>,
    terms: &'a Terms<'a>,
    /// What it said as it began to wait. `None` before its first step, and once it has ended.
    pub waiting: Option<Waiting>,
    /// How many steps it has begun.
    pub steps: u64,
}

impl<'a> Program<'a> {
    pub fn spawn(command: &str, terms: &'a Terms<'a>) -> Result<(Self, UnixListener)> {
        let folder =
            tempfile::Builder::new().prefix("tracewright-").permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let socket = folder.path().join(SOCKET);
        let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
        listener.set_nonblocking(true)?;
        let (mut shell, output) = (Command::new("/bin/sh"), File::create(folder.path().join(OUTPUT))?);
        shell.args(["-c", command]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        shell.env(FOLDER, folder.path()).env_remove(ROOT).envs(terms.root.map(|root| (ROOT, root)));
        let group = Group::spawn(&mut shell).context("cannot start /bin/sh")?;
        Ok((Self { group, folder, socket: None, terms, waiting: None, steps: 0 }, listener))
    }

    /// Lets it run up to its first step. Only the first process that connects takes part.
    pub fn start(&mut self, listener: UnixListener) -> Result<()> {
        let since = Instant::now();
        let socket = loop {
            let has_ended = self.group.status()?.is_some();
            match listener.accept() {
                Ok((socket, _)) => break socket,
                Err(error) if error.kind() != ErrorKind::WouldBlock => bail!(error),
                Err(_) => self.check(since, "without calling tracewright::init()")?,
            }
            ensure!(
                !has_ended,
                "it ended without joining the comparison; it must call tracewright::init(), in a release that has `compare`"
            );
            thread::sleep(POLL_PERIOD);
        };
        drop(listener);
        self.group.adopt_peer(&socket)?;
        socket.set_nonblocking(false).and_then(|()| socket.set_read_timeout(Some(READ_TIMEOUT)))?;
        self.socket = Some(socket);
        let version = self.receive()?.map_or(VERSION, u64::from_le_bytes);
        ensure!(version == VERSION, "it was built with a later Tracewright than this command; update the command");
        self.wait_for_step()
    }

    /// Lets it run up to its next step, or to its end.
    pub fn take_turn(&mut self, cpu: Option<u64>) -> Result<()> {
        self.order(Order::Go { cpu });
        self.steps += 1;
        self.wait_for_step()
    }

    /// Has it save its profile now, if it is waiting.
    pub fn finish(&mut self) -> Result<()> {
        if self.waiting.take().is_some() {
            self.order(Order::Finish);
            self.receive::<1>()?;
        }
        Ok(())
    }

    pub fn profile(&self) -> Result<Space> {
        let run = discover::newest_run(&[self.folder.path().join("plugins")], &Progress::hidden()).ok();
        let file =
            run.and_then(|run| Some(run.files().last()?.path.clone())).context("it ended without saving a profile")?;
        Ok(Space::decode(fs::read(file)?)?)
    }

    /// Adds the end of the program's output, which usually has the cause.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let mut end = Vec::new();
        let _ = File::open(self.folder.path().join(OUTPUT)).and_then(|mut output| {
            output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(SEARCHED_BYTES)))?;
            output.take(SEARCHED_BYTES).read_to_end(&mut end)
        });
        let end = last_words(&String::from_utf8_lossy(&end));
        if end.is_empty() { error } else { anyhow!("{error:#}. Its output ends: {end}") }
    }

    /// If it has died, the wait that follows says so.
    fn order(&mut self, order: Order) {
        self.group.resume();
        if let Some(socket) = &self.socket {
            _ = order.send(socket);
        }
    }

    fn wait_for_step(&mut self) -> Result<()> {
        self.waiting = self.receive()?.map(|message| Waiting::decode(&message));
        if let Some(waiting) = self.waiting {
            self.steps = waiting.steps;
            self.group.stop();
            return Ok(());
        }
        let since = Instant::now();
        loop {
            let has_ended = self.group.status()?.is_some();
            self.check(since, "without exiting, after its capture had ended")?;
            if has_ended {
                return Ok(());
            }
            thread::sleep(POLL_PERIOD);
        }
    }

    /// `None` if it has hung up.
    fn receive<const BYTES: usize>(&mut self) -> Result<Option<[u8; BYTES]>> {
        let (mut message, mut filled, since) = ([0; BYTES], 0, Instant::now());
        while filled < BYTES {
            match self.socket.as_ref().map_or(Ok(0), |mut socket| socket.read(&mut message[filled..])) {
                Ok(0) => return Ok(None),
                Ok(bytes) => filled += bytes,
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(None),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.check(since, "without beginning a step or ending")?;
                }
                Err(error) => bail!(error),
            }
        }
        Ok(Some(message))
    }

    /// Fails if the program has failed or hung, or the user has interrupted. `lack` says what it has not done.
    fn check(&mut self, since: Instant, lack: &str) -> Result<()> {
        (self.terms.meanwhile)()?;
        let when =
            if self.steps == 0 { "before any step".into() } else { format!("after beginning {} steps", self.steps) };
        if let Some(status) = self.group.status()?.filter(|status| !status.success()) {
            bail!("it failed {when}, with {status}");
        }
        let patience = humantime::format_duration(self.terms.patience);
        let mark = if self.socket.is_some() && self.steps == 0 {
            "mark its steps with `step!` or --root NAME, and "
        } else {
            ""
        };
        ensure!(
            since.elapsed() < self.terms.patience,
            "it seems to hang {when}: {patience} passed {lack}; {mark}if it is only slow, raise --time"
        );
        Ok(())
    }
}

/// The end of a program's output on one line, without the backtraces that follow the cause.
fn last_words(output: &str) -> String {
    let (mut words, mut is_in_backtrace) = (Vec::new(), false);
    for line in output.lines() {
        is_in_backtrace = line.eq_ignore_ascii_case("stack backtrace:") || is_in_backtrace && line.starts_with(' ');
        let is_about_backtraces = line.starts_with("note: ") && line.contains("RUST_BACKTRACE");
        if !is_in_backtrace && !is_about_backtraces {
            words.extend(line.split_whitespace());
        }
    }
    let text = words.join(" ");
    text.chars().skip(text.chars().count().saturating_sub(QUOTED_CHARS)).collect()
}
