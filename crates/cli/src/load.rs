//! Reading a run's files.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;
use tracewright_analysis::SelectionError;
use tracewright_xplane::Space;

use crate::discover::Run;
use crate::progress::Progress;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub fn space(file: &Path, progress: &Progress) -> Result<Space> {
    let name = file.display().to_string();
    read(file, &name, progress).context(name)
}

fn read(file: &Path, name: &str, progress: &Progress) -> Result<Space> {
    let file = File::open(file)?;
    let bytes = file.metadata()?.len();
    ensure!(
        bytes <= Space::MAX_READ_BYTES,
        "it has {bytes} bytes, and an XSpace has at most {}",
        Space::MAX_READ_BYTES
    );
    let mut input = BufReader::new(progress.reading(name, bytes, file));
    let space = if input.fill_buf()?.starts_with(&GZIP_MAGIC) {
        Space::read_from(MultiGzDecoder::new(input)).context("inside its gzip")?
    } else {
        Space::read_from(input)?
    };
    // A file that is cut between two planes is still protobuf. A capture that was really empty says when it ran.
    let is_whole = space.started().is_some() || !space.warnings().is_empty() || !space.errors().is_empty();
    ensure!(is_whole || has_events(&space), "it holds no events, so it may have been cut short");
    progress.analysing(name);
    Ok(space)
}

pub fn has_events(space: &Space) -> bool {
    space.planes().iter().flat_map(|plane| plane.lines()).any(|line| line.events().next().is_some())
}

/// A result for each host, with one file in memory at a time. A host of which
/// nothing is selected is left out with a note, unless that is all of them.
pub fn each_host<T>(
    run: &Run,
    progress: &Progress,
    analyse: impl Fn(&Space) -> Result<T, SelectionError>,
) -> Result<Vec<(String, T)>> {
    let (mut results, mut left_out) = (Vec::new(), Vec::new());
    for (host, file) in &run.files {
        match analyse(&space(file, progress)?) {
            Ok(result) => results.push((host.clone(), result)),
            Err(error @ SelectionError::NoSteps) => left_out.push(format!("{}: {error} (--root NAME)", file.display())),
            Err(error) => left_out.push(format!("{}: {error}", file.display())),
        }
    }
    ensure!(!results.is_empty(), "{}", left_out[0]);
    left_out.iter().for_each(|why| progress.tell(&format!("left out: {why}")));
    Ok(results)
}
