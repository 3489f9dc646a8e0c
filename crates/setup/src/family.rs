//! This recording's place among those of other libraries and processes, which are all read as one run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, iter, process, thread};

use tracewright_process::internal::{Lock, LockRank, Process, keep_own_library};
use tracewright_record::internal::Filter;
use tracewright_record::internal::keys::family::{
    ANCESTORS, FORKED_FROM, LIBRARY, LIBRARY_ID, MAY_END_UNSAVED, RECORDING, WORKS_FOR,
};
use tracewright_session::internal::{Description, PROCESSES_FOLDER};
use tracewright_traceme::internal::{record_in_children, record_in_no_children};

use crate::variables::Asked;

const WAIT_FOR_PARENT: Duration = Duration::from_millis(500);

/// What a forked child finds of the recordings that were running in its parent.
static LEGACY: Lock<Option<Legacy>> = Lock::new(LockRank::Setup, None);

#[derive(Clone)]
struct Legacy {
    process: u32,
    asked: Asked,
    place: Place,
}

/// Who starts a process's recordings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Starter {
    Program,
    Library,
    /// The first event in the child of a `fork`.
    FirstEvent,
}

#[derive(Clone)]
pub(crate) struct Place {
    starter: Starter,
    /// Whether it has left the session of the process that it was forked from.
    is_daemon: bool,
    /// Whether another language's program is the host, which may end without running any of our code.
    pub(crate) is_library: bool,
    library: Option<PathBuf>,
    own: Option<Process>,
    ancestors: Vec<String>,
    works_for: Vec<String>,
    /// The recording process that this one is a copy of. Its name is empty where the system gives none.
    forked_from: Option<String>,
}

impl Place {
    /// Code in a shared library is a library's, whoever starts it.
    pub(crate) fn find(starter: Starter) -> Self {
        let (library, own, parent) = (keep_own_library(), Process::own(), inherited().map(|legacy| legacy.place));
        let line: Vec<_> = own.iter().flat_map(|own| iter::once(own.clone()).chain(own.ancestors())).collect();
        let forked_from = parent.as_ref().map(|parent| parent.own.iter().map(|own| &*own.name).collect::<String>());
        let session_of = |process: Option<&Process>| process.map(|process| process.session);
        let is_daemon =
            parent.as_ref().is_some_and(|parent| session_of(parent.own.as_ref()) != session_of(own.as_ref()));
        let is_library =
            starter == Starter::Library || library.is_some() || parent.as_ref().is_some_and(|parent| parent.is_library);
        let employers = line.windows(2).take_while(|pair| pair[0].works_for(&pair[1]));
        let works_for = match parent {
            Some(parent) => forked_from.iter().cloned().chain(parent.works_for.into_iter().next_back()).collect(),
            None => employers.map(|pair| pair[1].name.clone()).collect(),
        };
        let ancestors = line.into_iter().skip(1).map(|process| process.name).collect();
        Self { starter, is_daemon, is_library, library, own, ancestors, works_for, forked_from }
    }

    /// Whether the process does another's work, and so may end by `_exit` when all is well.
    pub(crate) fn is_worker(&self) -> bool {
        self.forked_from.is_some() || !self.works_for.is_empty()
    }

    /// Whether it works for a process that still runs. That one tells the user what was saved. A
    /// program that calls `init` after its `fork` speaks for itself.
    pub(crate) fn has_employer(&self) -> bool {
        (self.is_library || self.starter == Starter::FirstEvent) && !self.is_daemon && self.is_any_employer_running()
    }

    /// Whether it was forked from a recording process that still runs, and that has seen to the ports.
    pub(crate) fn is_served_by_parent(&self) -> bool {
        self.forked_from.is_some() && self.has_employer()
    }

    /// The name of the process that all of the program's others work for.
    pub(crate) fn head(&self) -> &str {
        self.works_for.last().or(self.own.as_ref().map(|own| &own.name)).map_or("", String::as_str)
    }

    /// Whether it is a copy of a recording process that still runs, and that reports what was counted before the `fork`.
    #[cfg(feature = "prometheus")]
    pub(crate) fn has_running_original(&self) -> bool {
        self.forked_from.as_deref().is_some_and(Process::is_running)
    }

    /// With its folder's name, since the libraries of Python's packages often have the same one.
    #[cfg(feature = "prometheus")]
    pub(crate) fn library_in_its_folder(&self) -> Option<String> {
        let library = self.library.as_ref()?;
        let folder = library.parent().and_then(Path::file_name).unwrap_or_default();
        Some(Path::new(folder).join(library.file_name()?).display().to_string())
    }

    /// Waits a moment for a daemon's parent, which has the ports until it ends.
    pub(crate) fn let_parent_of_daemon_end(&self) {
        let began = Instant::now();
        while self.is_daemon && self.is_any_employer_running() && began.elapsed() < WAIT_FOR_PARENT {
            thread::sleep(WAIT_FOR_PARENT / 100);
        }
    }

    /// The log folder of this name that another library of this process records into, or a process that it works for. They
    /// may have had another working directory, against which a relative path meant another folder.
    pub(crate) fn log_dir_of_relatives(&self, name: &OsStr) -> Option<PathBuf> {
        let ids =
            self.works_for.iter().filter(|name| Process::is_running(name)).filter_map(|name| name.split('.').next());
        iter::once("self").chain(ids).find_map(|process| {
            let mappings = fs::read(format!("/proc/{process}/maps")).ok()?;
            String::from_utf8_lossy(&mappings).lines().find_map(|mapping| {
                let folder =
                    Path::new(&mapping[mapping.find('/')?..]).parent().filter(|_| mapping.ends_with(".ring"))?;
                folder.ends_with(Path::new(name).join(PROCESSES_FOLDER)).then(|| folder.parent().map(Path::to_owned))?
            })
        })
    }

    pub(crate) fn is_any_employer_running(&self) -> bool {
        self.works_for.iter().any(|name| Process::is_running(name))
    }

    /// What a `recording` says of its family. `may_end_unsaved` is when its ring file is no sign of a crash.
    pub(crate) fn description(&self, recording: &str, may_end_unsaved: Option<&str>) -> Description {
        let library = self.library.as_ref();
        let facts = [
            (RECORDING, Some(recording.into())),
            (MAY_END_UNSAVED, may_end_unsaved.map(String::from)),
            (LIBRARY, library.and_then(|path| Some(path.file_name()?.to_string_lossy().into()))),
            (LIBRARY_ID, library.and_then(|path| inode(&fs::metadata(path).ok()?))),
            (FORKED_FROM, self.forked_from.clone()),
            (WORKS_FOR, Some(self.works_for.join(" "))),
            (ANCESTORS, Some(self.ancestors.join(" "))),
        ];
        facts
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value.filter(|value| !value.is_empty())?)))
            .collect()
    }
}

/// Has each later child of a `fork` call `start` at its first event, where it can ask for what is [`inherited_settings`].
pub(crate) fn bequeath(asked: &Asked, place: &Place, level: u8, start: &'static fn()) {
    let legacy = Legacy { process: process::id(), asked: asked.clone(), place: place.clone() };
    let previous = LEGACY.lock().map(|mut known| known.replace(legacy));
    drop(previous);
    record_in_children(Filter { level, mask: 0 }, start);
}

/// Children that are forked from now on record nothing, and nor does this process if it has yet to begin.
pub(crate) fn disinherit() {
    record_in_no_children();
    let previous = LEGACY.lock().and_then(|mut known| known.take_if(|legacy| legacy.process == process::id()));
    drop(previous);
}

/// What the parent of this process was asked for, if it was recording when it forked.
pub(crate) fn inherited_settings() -> Option<Asked> {
    inherited().map(|legacy| legacy.asked)
}

fn inherited() -> Option<Legacy> {
    LEGACY.lock()?.clone().filter(|legacy| legacy.process != process::id())
}

#[cfg(unix)]
fn inode(metadata: &fs::Metadata) -> Option<String> {
    Some(std::os::unix::fs::MetadataExt::ino(metadata).to_string())
}

#[cfg(not(unix))]
fn inode(_: &fs::Metadata) -> Option<String> {
    None
}
