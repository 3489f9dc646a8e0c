//! Asks a run's files when they were made and by which rank, without reading their events.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tracewright_analysis::Rank;
use tracewright_import::internal::{Depth, is_json};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{ENVIRONMENT_PLANE, lasted_nanos, skim};

use super::Run;
use crate::input::Input;
use crate::progress::Progress;

/// A file that cannot be read says nothing here, and gets its error if its run is chosen.
pub fn profiles(run: &mut Run, progress: &Progress) {
    let spaces: Vec<_> = run.files.iter().filter_map(|(_, file)| environment(file, progress).ok()?).collect();
    // Snapshots of one ring may all start at the same moment, so they go by when they were taken.
    let lasted =
        |space: &Space| Duration::from_nanos(if run.is_from_ring() { lasted_nanos(space).unwrap_or(0) } else { 0 });
    run.time = spaces.iter().filter_map(|space| space.started()?.checked_add(lasted(space))).min();
    run.rank = if run.files.len() == 1 { spaces.first().and_then(Rank::of) } else { None };
}

fn environment(path: &Path, progress: &Progress) -> Result<Option<Space>> {
    let input = open(path, progress)?;
    let space = if input.is_gzipped {
        skim(input.content, ENVIRONMENT_PLANE, |content, bytes| {
            io::copy(&mut content.take(bytes), &mut io::sink()).map(drop)
        })
    } else {
        skim(BufReader::new(File::open(path)?), ENVIRONMENT_PLANE, |file, bytes| {
            file.seek_relative(bytes.try_into().unwrap_or(i64::MAX))
        })
    };
    Ok(space?)
}

pub fn holds_json(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| Input::open(file).is_ok_and(|input| is_json(&input.start)))
}

pub fn trace(run: &mut Run, depth: Depth, progress: &Progress) -> Result<()> {
    let space = tracewright_import::internal::skim(open(&run.path, progress)?.content, depth)?;
    (run.time, run.rank) = (space.started(), Rank::of(&space));
    Ok(())
}

/// Reading a pipe would take the bytes that its real reading needs.
fn open(path: &Path, progress: &Progress) -> Result<Input<'static>> {
    anyhow::ensure!(path.is_file(), "it is no regular file");
    let file = File::open(path)?;
    Input::open(progress.reading(&path.display().to_string(), file.metadata()?.len(), file))
}
