//! A flight recorder's file, from its making to its removal.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::{fs, mem, process, thread};

use tracewright_process::internal::{Background, Lock, LockRank, after_each_fork, is_under_gvisor, tell, wall_time};
use tracewright_ring::internal::Arena;
use tracewright_ring_file::internal::{HEADER_WORDS, NewRing, Owner, Room, create, name_after_exit};
use tracewright_traceme::internal::clock;

use super::predecessors::Predecessors;
use super::{FlightRecorderBuilder, cleaners, dead_rings};
use crate::profile::host_name;
use crate::program::{self, Description};
use crate::save::folder::is_for_lack_of_room;

/// The id of this process while it has a ring file. A forked child has another id, and so may make its own.
static PROCESS_WITH_FILE: AtomicU32 = AtomicU32::new(0);
/// That file's arena, in which each `fork` is noted.
static ARENA: Lock<Weak<Arena>> =
    Lock::reset_in_child(LockRank::Source, Weak::new(), |arena| mem::forget(mem::take(arena)));

/// Dropping it removes the file, unless the thread is panicking: that is an ending worth recovering.
#[derive(Debug)]
pub(super) struct RingFile {
    pub(super) arena: Arc<Arena>,
    /// `None` once it has been decided what becomes of the file.
    path: Option<PathBuf>,
    /// What stands for it in a folder on a network file system.
    link: Option<PathBuf>,
    process: u32,
    /// `None` if the system gave no thread.
    cleaners_watch: Option<Background<()>>,
}

impl RingFile {
    /// `None`, with one notice on standard error, if there can be no file.
    pub(super) fn create(
        folder: &Path,
        arena_bytes: usize,
        recorder: &FlightRecorderBuilder,
        mut predecessors: Option<&mut Predecessors>,
    ) -> Option<Self> {
        let process = process::id();
        if PROCESS_WITH_FILE.swap(process, SeqCst) == process {
            tell(format_args!("this process has a ring file already, so none is made in {}", folder.display()));
            return None;
        }
        let (room, owner) = (recorder.room, || owner(&recorder.family));
        if predecessors.is_none() && room == Room::Reserved {
            dead_rings::thin(folder);
        }
        let mut made = create(folder, arena_bytes, room, owner());
        // Dead rings may be what has taken the room.
        while made.as_ref().is_err_and(is_for_lack_of_room)
            && predecessors.as_mut().is_some_and(|dead| dead.recover_oldest())
        {
            made = create(folder, arena_bytes, room, owner());
        }
        if made.as_ref().is_err_and(is_for_lack_of_room)
            && room == Room::Reserved
            && dead_rings::make_room(folder, arena_bytes.saturating_add(HEADER_WORDS * size_of::<u64>()) as u64)
        {
            made = create(folder, arena_bytes, room, owner());
        }
        let NewRing { path, link, pages, key, growth, is_on_disk } = made
            .inspect_err(|error| {
                PROCESS_WITH_FILE.store(0, SeqCst);
                tell_of_failure(folder, arena_bytes, room, error);
            })
            .ok()?;
        if is_on_disk && room == Room::Reserved {
            tell(format_args!(
                "the ring file in {} is on a disk, where recording is slower and can stall; name a folder on a tmpfs, \
                 such as one under /dev/shm",
                folder.display()
            ));
        }
        let cleaners_watch = cleaners::start(path.clone()).ok();
        let arena = Arena::new(pages, HEADER_WORDS, key, growth);
        ARENA.lock().into_iter().for_each(|mut known| *known = Arc::downgrade(&arena));
        after_each_fork(|| {
            ARENA.lock().and_then(|arena| arena.upgrade()).inspect(|arena| arena.note_fork(clock::now()));
        });
        Some(Self { arena, path: Some(path), link, process, cleaners_watch })
    }

    /// Leaves the file as it is now, to be recovered.
    pub(super) fn keep(&mut self) {
        if let Some(path) = self.take_path() {
            self.arena.freeze();
            // Where dead rings pile up, those of crashes stay longer.
            if !thread::panicking() && self.link.is_none() {
                let _ = fs::rename(&path, name_after_exit(&path));
            }
        }
    }

    pub(super) fn remove(&mut self) {
        match self.take_path().map(fs::remove_file) {
            Some(Ok(())) => {
                self.arena.discard();
                let _ = self.link.as_ref().map(fs::remove_file);
            }
            Some(Err(_)) => self.arena.freeze(),
            None => {}
        }
    }

    /// Only the first call gets the path. The child of a `fork` never does, and so leaves its parent's file alone.
    fn take_path(&mut self) -> Option<PathBuf> {
        self.cleaners_watch = None;
        let path = self.path.take()?;
        if self.process != process::id() {
            return None;
        }
        PROCESS_WITH_FILE.store(0, SeqCst);
        Some(path)
    }
}

impl Drop for RingFile {
    fn drop(&mut self) {
        if thread::panicking() { self.keep() } else { self.remove() }
    }
}

fn owner(family: &Description) -> Owner {
    let (program, description, host) =
        (program::name(), [family.clone(), program::description()].concat(), host_name());
    let (name, nanos_per_tick, now) = (clock::select(), clock::nanos_per_tick_so_far(), clock::anchor());
    let started = wall_time(clock::instant_at(now.nanos));
    Owner {
        program,
        description,
        process: process::id(),
        host,
        clock: name.into(),
        nanos_per_tick,
        start: now,
        started,
        is_sandboxed: is_under_gvisor(),
    }
}

fn tell_of_failure(folder: &Path, arena_bytes: usize, room: Room, error: &io::Error) {
    if room == Room::Growing {
        return tell(format_args!(
            "no file to record into can be made in {}: {error}; name a writable folder. This process's \
             profile is in ordinary memory, and is lost if the process ends by `_exit` or is killed.",
            folder.display()
        ));
    }
    let remedy = if is_for_lack_of_room(error) || error.kind() == ErrorKind::FileTooLarge {
        format!("it needs {} MiB, so make room there or lower the memory budget", arena_bytes.div_ceil(1 << 20))
    } else {
        "it needs a writable folder on a tmpfs, such as one under /dev/shm".into()
    };
    tell(format_args!(
        "no ring file can be made in {}: {error}; {remedy}. The ring is in ordinary memory, and a crash loses it.",
        folder.display()
    ));
}
