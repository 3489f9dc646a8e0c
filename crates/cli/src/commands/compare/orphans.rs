//! The processes that a program leaves outside its process group, such as a daemon, or a wrapper's child.

use std::{fs, io, iter};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// On Linux, orphans become this process's children while it lives, and dropping it kills them.
pub struct Orphans {
    /// A shell that ran this command by `exec` may have left it children of its own.
    strangers: Vec<Pid>,
}

impl Orphans {
    pub fn adopt() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid()))?;
        Ok(Self { strangers: children() })
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        // The children of each one that is killed are orphans in their turn.
        while let Some(orphan) = children().into_iter().find(|child| !self.strangers.contains(child)) {
            if kill_process(orphan, Signal::KILL).and_then(|()| waitpid(Some(orphan), WaitOptions::empty())).is_err() {
                self.strangers.push(orphan);
            }
        }
    }
}

fn children() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let own = getpid();
    processes.filter(|&process| state_and_parent(process).is_some_and(|(_, parent)| parent == own)).collect()
}

pub fn is_descendant(process: Pid) -> bool {
    let parent = |&process: &Pid| state_and_parent(process).map(|(_, parent)| parent);
    iter::successors(parent(&process), parent).any(|ancestor| ancestor == getpid())
}

/// What `/proc` says of a process. The state is a letter, as in `ps`.
pub fn state_and_parent(process: Pid) -> Option<(char, Pid)> {
    let stat = fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // These follow the name, which is in brackets and may hold any character.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.chars().next()?, Pid::from_raw(fields.next()?.parse().ok()?)?))
}
