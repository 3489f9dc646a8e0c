//! The processes that one shell command starts, which are stopped, continued and killed as one.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpgid, getpgrp, kill_process_group, waitpgid};

use super::orphans::{is_descendant, state_and_parent};

/// Reads the groups to kill, and kills them once its input closes. That happens however this process ends.
const KEEPER: &str = r#"while read -r group; do set -- "$@" "-$group"; done; kill -s KILL -- "$@""#;
const LONGEST_WAIT_FOR_STOP: Duration = Duration::from_millis(20);

/// Dropping it kills them all.
pub struct Group {
    shell: Child,
    keeper: Child,
    /// The shell's process group, and the program's if a wrapper such as `timeout` has given it another.
    groups: Vec<Pid>,
    program: Option<Pid>,
}

impl Group {
    pub fn spawn(shell: &mut Command) -> io::Result<Self> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let keeper = keeper.process_group(0).spawn()?;
        let mut group = Self { shell: shell.process_group(0).spawn()?, keeper, groups: Vec::new(), program: None };
        group.add(Pid::from_child(&group.shell))?;
        Ok(group)
    }

    /// Takes in the process at the other end of `socket`, if the command started it. A program that some daemon runs
    /// for the command shares its group with strangers, who must get no signal.
    pub fn adopt_peer(&mut self, socket: &UnixStream) -> io::Result<()> {
        self.program = peer(socket).filter(|&program| is_descendant(program));
        match self.program.and_then(|program| getpgid(Some(program)).ok()) {
            Some(group) if group != getpgrp() && !self.groups.contains(&group) => self.add(group),
            _ => Ok(()),
        }
    }

    fn add(&mut self, group: Pid) -> io::Result<()> {
        self.groups.push(group);
        self.keeper.stdin.as_mut().map_or(Ok(()), |keeper| writeln!(keeper, "{}", group.as_raw_nonzero()))
    }

    /// Stops every thread, so that a pool which spins while it waits for work takes no CPU from the other program.
    pub fn stop(&self) {
        self.signal(Signal::STOP);
        // A signal only takes effect once one of the threads has run.
        let since = Instant::now();
        while self.program.is_some_and(is_running) && since.elapsed() < LONGEST_WAIT_FOR_STOP {
            thread::sleep(Duration::from_micros(10));
        }
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// How the shell command ended, if it has.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.shell.try_wait()
    }

    fn signal(&self, signal: Signal) {
        // A group that has ended is no error here.
        for &group in &self.groups {
            _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.keeper.kill().and_then(|()| self.keeper.wait());
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
        for &group in &self.groups {
            while waitpgid(group, WaitOptions::empty()).is_ok() {}
        }
    }
}

#[cfg(target_os = "linux")]
fn peer(socket: &UnixStream) -> Option<Pid> {
    Some(rustix::net::sockopt::socket_peercred(socket).ok()?.pid)
}

#[cfg(not(target_os = "linux"))]
fn peer(_: &UnixStream) -> Option<Pid> {
    None
}

fn is_running(process: Pid) -> bool {
    state_and_parent(process).is_some_and(|(state, _)| matches!(state, 'R' | 'S' | 'D'))
}
