//! Writing a profile into XProf's folder layout.

mod drafts;
pub(crate) mod folder;
pub(crate) mod progress;
pub(crate) mod reuse;

use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs, iter};

use humantime::Rfc3339Timestamp;
use tempfile::NamedTempFile;
use tracewright_process::internal::{private_folder, private_table, without_write_signals};
use tracewright_xplane::Space;

/// Why a profile was not saved. No part of its file is left behind.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// No reader could open a file of this size.
    #[error(
        "the profile takes {bytes} bytes, and readers open at most {limit}; \
         call `drop_shortest_events({limit})` and save again, or capture less"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The size that the file would have.
        bytes: u64,
        /// The largest size that opens.
        limit: u64,
    },
    /// The file system refused.
    #[error("cannot save the profile under {}: {cause}; it needs a writable folder, with room on its disk", log_dir.display())]
    #[non_exhaustive]
    Io {
        /// The folder that was asked for.
        log_dir: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A flight recorder could have saved it only by deleting a run that is worth more.
    #[error(
        "the profile is not saved, since crashes or worse incidents have all the room under {}; \
         move those runs, or make room on the disk and within `max_disk_bytes`",
        log_dir.display()
    )]
    #[non_exhaustive]
    Outranked {
        /// The folder that was asked for.
        log_dir: PathBuf,
    },
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for SaveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Saves several hosts' profiles as one new run, as [`Profile::save`](crate::Profile::save) saves one, and returns
/// their paths. A file is named after its host, with a number added if two have one name.
///
/// # Errors
///
/// If a profile is too large for one file, or they cannot be written.
pub fn save_run<'a>(
    hosts: impl IntoIterator<Item = &'a Space>,
    log_dir: impl AsRef<Path>,
) -> Result<Vec<PathBuf>, SaveError> {
    let name = run_name(humantime::format_rfc3339_seconds(SystemTime::now()));
    new_run(&Vec::from_iter(hosts), log_dir.as_ref(), &name, Space::MAX_FILE_BYTES)
}

pub(crate) fn run_name(time: Rfc3339Timestamp) -> String {
    time.to_string().trim_end_matches('Z').replace(['-', 'T', ':', '.'], "_")
}

pub(crate) fn runs_folder(log_dir: &Path) -> PathBuf {
    log_dir.join("plugins").join("profile")
}

pub(crate) fn new_run(hosts: &[&Space], log_dir: &Path, name: &str, limit: u64) -> Result<Vec<PathBuf>, SaveError> {
    if let Some(bytes) = hosts.iter().map(|space| space.encoded_len()).find(|&bytes| bytes > limit) {
        return Err(SaveError::TooLarge { bytes, limit });
    }
    let saved = private_table::run(|| {
        let _saving = progress::Saving::begin();
        without_write_signals(|| write(hosts, &runs_folder(&folder::local_path(log_dir)?), name))
    });
    saved.map_err(|cause| SaveError::Io { log_dir: log_dir.into(), cause })
}

/// The run's folder is made last, so that XProf never lists a run without its files.
fn write(hosts: &[&Space], runs: &Path, name: &str) -> io::Result<Vec<PathBuf>> {
    private_folder().recursive(true).create(runs)?;
    drafts::clear_stale(runs);
    let draft = |space: &&Space| {
        let draft = drafts::create(runs)?;
        space.write_to(BufWriter::new(draft.as_file())).map(|()| draft)
    };
    let drafts = hosts.iter().map(draft).collect::<io::Result<Vec<_>>>()?;

    let run = claim_run(runs, name)?;
    let persist = |(space, draft): (&&Space, NamedTempFile)| {
        let path = free_path(&run, &file_stem(space.host_name().unwrap_or_default()));
        draft.persist(&path).map(|_| path).map_err(|failure| failure.error)
    };
    hosts.iter().zip(drafts).map(persist).collect::<io::Result<_>>().inspect_err(|_| _ = fs::remove_dir_all(&run))
}

fn free_path(run: &Path, stem: &str) -> PathBuf {
    let mut path = run.join(format!("{stem}.xplane.pb"));
    let mut number = 1;
    while path.exists() {
        number += 1;
        path = run.join(format!("{stem}-{number}.xplane.pb"));
    }
    path
}

/// Creating a folder fails if it exists, so two savers never get the same run.
fn claim_run(runs: &Path, name: &str) -> io::Result<PathBuf> {
    for run in numbered_runs(runs, name) {
        match private_folder().create(&run) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return result.map(|()| run),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// The paths that a run of this name may get, in the order in which to try them.
fn numbered_runs(runs: &Path, name: &str) -> impl Iterator<Item = PathBuf> {
    iter::once(runs.join(name)).chain((2..u32::MAX).map(move |number| runs.join(format!("{name}_{number:04}"))))
}

fn file_stem(host: &str) -> String {
    // Another program may have chosen it, and a file's name has at most 255 bytes.
    let host: String = host.char_indices().take_while(|&(at, _)| at < 200).map(|(_, character)| character).collect();
    let stem = host.replace(|character: char| !character.is_alphanumeric() && !"-.".contains(character), "_");
    if stem.is_empty() { "localhost".into() } else { stem }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use tracewright_xplane::SpaceBuilder;

    use super::*;

    #[test]
    fn a_profile_over_the_limit_writes_nothing_until_it_is_trimmed() {
        let mut builder = SpaceBuilder::new(Instant::now());
        builder.set_host_name("../a:b");
        (0..1000).for_each(|n| builder.host_plane().line(0, "t").add_event("e", n * 2000..n * 2001, []));
        let (mut host, logs) = (builder.finish(Instant::now()), tempfile::tempdir().unwrap());

        let Err(SaveError::TooLarge { bytes, limit }) = new_run(&[&host], logs.path(), "run", 5000) else {
            panic!("saved")
        };
        assert_eq!((bytes, limit, logs.path().read_dir().unwrap().count()), (host.encoded_len(), 5000, 0));

        host.drop_shortest_events(limit);
        let paths = new_run(&[&host, &host], logs.path(), "run", limit).unwrap();
        assert!(paths[0].ends_with(".._a_b.xplane.pb") && paths[0].metadata().unwrap().len() <= limit);
        assert_eq!(paths[1], paths[0].with_file_name(".._a_b-2.xplane.pb"));
    }
}
