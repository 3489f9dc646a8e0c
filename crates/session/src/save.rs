//! Writing a profile into XProf's folder layout.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracewright_xplane::Space;

/// Why a profile was not saved. No part of its file is left behind.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// No reader could open a file of this size.
    #[error(
        "the profile takes {bytes} bytes, and readers open at most {limit}; \
         call `drop_shortest_spans({limit})` and save again, or capture less"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The size that the file would have.
        bytes: u64,
        /// The largest size that opens.
        limit: u64,
    },
    /// The file system refused.
    #[error("cannot save the profile under {}: {cause}", log_dir.display())]
    #[non_exhaustive]
    Io {
        /// The folder that was asked for.
        log_dir: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

pub(crate) fn new_run(space: &Space, log_dir: &Path, limit: u64) -> Result<PathBuf, SaveError> {
    let bytes = space.encoded_len();
    if bytes > limit {
        return Err(SaveError::TooLarge { bytes, limit });
    }
    write(space, &log_dir.join("plugins").join("profile"))
        .map_err(|cause| SaveError::Io { log_dir: log_dir.into(), cause })
}

/// The run's folder is made last, so that XProf never lists a run without its file.
fn write(space: &Space, runs: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(runs)?;
    // Opened by hand to get the usual permissions, rather than a private file's.
    let draft = tempfile::Builder::new().make_in(runs, |path| File::create_new(path))?;
    space.write_to(BufWriter::new(draft.as_file()))?;

    let run = claim_run(runs)?;
    let path = run.join(format!("{}.xplane.pb", file_stem(space.host_name().unwrap_or_default())));
    if let Err(failure) = draft.persist(&path) {
        let _ = fs::remove_dir(run);
        return Err(failure.error);
    }
    Ok(path)
}

/// Creating a folder fails if it exists, so two savers never get the same run.
fn claim_run(runs: &Path) -> io::Result<PathBuf> {
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let name = time.trim_end_matches('Z').replace(['-', 'T', ':'], "_");
    let (mut run, mut number) = (runs.join(&name), 1);
    loop {
        match fs::create_dir(&run) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|()| run),
        }
        run = runs.join(format!("{name}_{number:04}"));
    }
}

fn file_stem(host: &str) -> String {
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
        let (mut space, logs) = (builder.finish(Instant::now()), tempfile::tempdir().unwrap());

        let Err(SaveError::TooLarge { bytes, limit }) = new_run(&space, logs.path(), 5000) else { panic!("saved") };
        assert_eq!((bytes, limit, logs.path().read_dir().unwrap().count()), (space.encoded_len(), 5000, 0));

        space.drop_shortest_events(limit);
        let path = new_run(&space, logs.path(), limit).unwrap();
        assert!(path.ends_with(".._a_b.xplane.pb") && path.metadata().unwrap().len() <= limit);
    }
}
