//! A run, its hosts and their files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracewright_analysis::Rank;

/// The profiles of processes that worked together.
pub struct Run {
    /// The file that was named, or the folder that holds the files.
    pub path: PathBuf,
    pub hosts: Vec<Host>,
}

/// A host or a rank. Its files are a family's libraries and processes, and then other profilers' traces of those.
#[derive(Clone)]
pub struct Host {
    pub name: String,
    /// There is at least one.
    pub files: Vec<HostFile>,
}

#[derive(Clone)]
pub struct HostFile {
    pub path: PathBuf,
    /// Whether the user asked for it, so that it must not be left out.
    pub is_named: bool,
    /// A file is asked only when there are others.
    pub(super) about: About,
}

/// What a file says of itself, without its events.
#[derive(Clone, Default)]
pub(super) struct About {
    pub(super) is_ours: bool,
    /// By the wall clock.
    pub(super) ran: Option<Range<SystemTime>>,
    /// Whether it is what a ring held at its end, however far back that reaches.
    pub(super) is_from_ring: bool,
    pub(super) rank: Option<Rank>,
    /// The nanoseconds that the longest of its incidents took.
    pub(super) worst_incident: Option<u64>,
    pub(super) process_id: Option<u32>,
    pub(super) library: Option<String>,
    /// `None` unless it is the last profile of a recording that `init()` started.
    pub(super) kinship: Option<Kinship>,
}

/// What ties a profile to the others of its family. A process's name includes its boot.
#[derive(Clone)]
pub(super) struct Kinship {
    pub(super) recording: String,
    pub(super) process: String,
    pub(super) library: Option<String>,
    pub(super) ancestors: Vec<String>,
    pub(super) works_for: Vec<String>,
    pub(super) is_forked: bool,
}

impl HostFile {
    pub(super) fn at(path: PathBuf) -> Self {
        Self { path, is_named: false, about: About::default() }
    }

    /// Snapshots of one ring may all start at the same moment, so they go by when they were taken.
    pub(super) fn time(&self) -> Option<SystemTime> {
        self.about.ran.as_ref().map(|ran| if self.is_from_ring() { ran.end } else { ran.start })
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.path.metadata().ok()?.modified().ok()
    }

    /// Our older files do not say, but their folders do.
    pub fn is_from_ring(&self) -> bool {
        self.about.is_from_ring || self.folder_named("_snapshot").or(self.folder_named("_recovered")).is_some()
    }

    /// Whether `later` is of the same ring, and covers the moment at which this file ends.
    pub fn is_continued_by(&self, later: &Self) -> bool {
        let (own, other) = (&self.about, &later.about);
        own.ran.as_ref().zip(other.ran.as_ref()).is_some_and(|(own, other)| other.contains(&own.end))
            && (own.process_id, &own.library) == (other.process_id, &other.library)
            && self.is_from_ring()
            && later.is_from_ring()
    }

    fn folder_named(&self, part: &str) -> Option<&Path> {
        let folder = self.path.parent();
        folder.filter(|folder| folder.file_name().is_some_and(|name| name.to_string_lossy().contains(part)))
    }
}

impl Host {
    pub(super) fn of_file(name: String, file: PathBuf) -> Self {
        Self { name, files: vec![HostFile::at(file)] }
    }

    /// A family goes by its first file, or if it is of rings by the last one to end.
    fn time(&self) -> Option<SystemTime> {
        let first = &self.files[0];
        if first.is_from_ring() { self.files.iter().filter_map(HostFile::time).max() } else { first.time() }
    }
}

impl Run {
    pub(super) fn of_file(file: &Path) -> Self {
        let name = host_of(file).unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().into());
        Self { path: file.into(), hosts: vec![Host::of_file(name, file.into())] }
    }

    pub fn files(&self) -> impl Iterator<Item = &HostFile> {
        self.hosts.iter().flat_map(|host| &host.files)
    }

    /// When it was made, if its files say.
    pub(super) fn time(&self) -> Option<SystemTime> {
        self.hosts.iter().filter_map(Host::time).min()
    }

    /// The rank that its one host declares.
    pub(super) fn rank(&self) -> Option<Rank> {
        self.files().find_map(|file| file.about.rank.clone()).filter(|_| self.hosts.len() == 1)
    }

    /// The nanoseconds that the longest of its incidents took, and the file that lists that one.
    pub fn worst_incident(&self) -> Option<(u64, &Path)> {
        self.files().filter_map(|file| Some((file.about.worst_incident?, &*file.path))).max()
    }

    /// The folder of its first file, if that is a flight recorder's snapshot.
    pub fn snapshot_folder(&self) -> Option<&Path> {
        self.files().next()?.folder_named("_snapshot")
    }

    pub(super) fn recovered_folder(&self) -> Option<&Path> {
        self.files().find_map(|file| file.folder_named("_recovered"))
    }

    pub(super) fn is_from_ring(&self) -> bool {
        self.files().next().is_some_and(HostFile::is_from_ring)
    }

    pub(super) fn is_named_by_time(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        let shape = name.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.collect::<Vec<_>>().starts_with(b"0000_00_00_00_00_00")
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.files().filter_map(HostFile::modified).max()
    }

    /// Makes its path the nearest one that has all of its files.
    pub(super) fn widen_path(&mut self) {
        let holds_all = |folder: &&Path| self.files().all(|file| file.path.starts_with(folder));
        if let Some(folder) = self.path.ancestors().find(holds_all).filter(|folder| !folder.as_os_str().is_empty()) {
            let log_dir = folder
                .ancestors()
                .nth(2)
                .filter(|log_dir| folder.ends_with("plugins/profile") && *log_dir != Path::new(""));
            self.path = log_dir.unwrap_or(folder).into();
        }
    }
}

/// A file's name, without `.gz`.
pub(super) fn plain_name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".gz").unwrap_or(&name).into()
}

/// As in XProf, a host is named by its file.
pub(super) fn host_of(file: &Path) -> Option<String> {
    plain_name(file).strip_suffix(".xplane.pb").map(String::from)
}
