//! Which process this is, and which ones it descends from. Only Linux says.

use std::path::PathBuf;
use std::{fs, iter, process};

/// No real tree of processes is deeper, and a ring file has little room for them.
const MAX_ANCESTORS: usize = 24;
/// The kernel's flag for a process that has forked and has not called `exec`.
const PF_FORKNOEXEC: u64 = 0x40;
/// The modules that Python's workers are started with, where they are not forked.
const PYTHON_WORKERS: [&str; 3] = ["from multiprocessing.spawn ", "from multiprocessing.forkserver ", "loky.backend."];

/// A process that is running, or was a moment ago.
#[derive(Clone, Debug)]
pub struct Process {
    /// Its id and its start, as `ID.TICKS`. No other process of the same [boot] has had both.
    pub name: String,
    /// Whether it has forked without `exec`, or is one of Python's workers.
    is_worker: bool,
    executable: Option<PathBuf>,
    parent: u32,
    /// The id of its session. A daemon leaves its parent's.
    pub session: u64,
}

impl Process {
    /// This process.
    pub fn own() -> Option<Self> {
        Self::read("self", process::id())
    }

    /// Whether a process of this [name](Self::name) is still running.
    pub fn is_running(name: &str) -> bool {
        let id = name.split('.').next().and_then(|id| id.parse().ok());
        id.and_then(Self::with_id).is_some_and(|process| process.name == name)
    }

    /// Its parent first. A process whose parent has ended has been given another.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        iter::successors(Self::with_id(self.parent), |process| Self::with_id(process.parent)).take(MAX_ANCESTORS)
    }

    /// Whether it does this parent's work. A process that has only adopted it, as a daemon is adopted, runs another program.
    /// A worker that has given up its privileges cannot see its parent's program, so the session decides then.
    pub fn works_for(&self, parent: &Self) -> bool {
        let programs = self.executable.as_ref().zip(parent.executable.as_ref());
        self.is_worker && programs.map_or(self.session == parent.session, |(own, parents)| own == parents)
    }

    /// Whether the process with this id is one of `names`, or works for one of them through any number of workers.
    #[cfg(target_os = "linux")]
    pub(crate) fn is_or_works_for(id: u32, names: &[&str]) -> bool {
        let employer = |worker: &Self| Self::with_id(worker.parent).filter(|parent| worker.works_for(parent));
        iter::successors(Self::with_id(id), employer).take(MAX_ANCESTORS).any(|process| names.contains(&&*process.name))
    }

    fn with_id(id: u32) -> Option<Self> {
        Self::read(&id.to_string(), id)
    }

    fn read(folder: &str, id: u32) -> Option<Self> {
        let status = fs::read(format!("/proc/{folder}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The program's name is in brackets, and may have any character.
        let fields: Vec<_> = status.rsplit_once(')')?.1.split_whitespace().collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let (parent, session, flags, start_ticks) = (number(1)?, number(3)?, number(6)?, number(19)?);
        let is_pythons_worker = || {
            let command_line = fs::read(format!("/proc/{folder}/cmdline")).unwrap_or_default();
            PYTHON_WORKERS.iter().any(|module| String::from_utf8_lossy(&command_line).contains(module))
        };
        // A zombie has ended.
        (fields[0] != "Z").then(|| Self {
            name: format!("{id}.{start_ticks}"),
            is_worker: flags & PF_FORKNOEXEC != 0 || is_pythons_worker(),
            executable: fs::read_link(format!("/proc/{folder}/exe")).ok(),
            parent: parent as u32,
            session,
        })
    }
}

/// Tells this start of this machine, and this container on it, from every other.
pub fn boot() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    Some(format!("{} {}", boot.trim(), namespace.display()))
}
