//! Writing a profile into XProf's folder layout.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use humantime::Rfc3339Timestamp;
use tempfile::NamedTempFile;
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

/// Finds out now, rather than when there is a capture to lose, that it has nowhere to go.
///
/// # Errors
///
/// If the folder cannot be made, or written in.
pub fn check_writable(log_dir: &Path) -> io::Result<()> {
    match fs::create_dir_all(log_dir) {
        // A file is in the way, which the next call says more clearly.
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => tempfile::tempfile_in(log_dir).map(drop),
    }
}

/// For a folder that is saved in later, by when the program may have changed its working directory.
pub fn anchored(log_dir: &Path) -> PathBuf {
    path::absolute(log_dir).unwrap_or_else(|_| log_dir.into())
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
    write(hosts, &runs_folder(log_dir), name).map_err(|cause| SaveError::Io { log_dir: log_dir.into(), cause })
}

/// The run's folder is made last, so that XProf never lists a run without its files.
fn write(hosts: &[&Space], runs: &Path, name: &str) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(runs)?;
    let draft = |space: &&Space| {
        // Opened by hand to get the usual permissions, rather than a private file's.
        let draft = tempfile::Builder::new().make_in(runs, |path| File::create_new(path))?;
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
    let (mut path, mut number) = (run.join(format!("{stem}.xplane.pb")), 1);
    while path.exists() {
        number += 1;
        path = run.join(format!("{stem}-{number}.xplane.pb"));
    }
    path
}

/// Creating a folder fails if it exists, so two savers never get the same run.
fn claim_run(runs: &Path, name: &str) -> io::Result<PathBuf> {
    let (mut run, mut number) = (runs.join(name), 1);
    loop {
        match fs::create_dir(&run) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|()| run),
        }
        run = runs.join(format!("{name}_{number:04}"));
    }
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
