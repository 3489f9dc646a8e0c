//! Asks a run's files when they were made, by which rank and how bad their incidents are, without reading their events.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tracewright_analysis::Rank;
use tracewright_import::internal::{Depth, is_json};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{ENVIRONMENT_PLANE, is_snapshot, lasted_nanos, skim, worst_incident_nanos};

use super::Run;
use crate::input::Input;
use crate::progress::Progress;

/// A file that cannot be read says nothing here, and gets its error if its run is chosen.
pub fn profiles(run: &mut Run, progress: &Progress) {
    let mut spaces = Vec::new();
    for (_, file) in &run.files {
        progress.skimming(&file.display().to_string());
        if let Ok([Some(space)]) = planes(file, [ENVIRONMENT_PLANE]) {
            let worst = worst_incident_nanos(&space).map(|nanos| (nanos, file.clone()));
            run.worst_incident = run.worst_incident.take().max(worst);
            spaces.push(space);
        }
    }
    // Snapshots of one ring may all start at the same moment, so they go by when they were taken.
    let time = |space: &Space| {
        let is_from_ring = is_snapshot(space) || space.is_recovered() || run.is_from_ring();
        space.started()?.checked_add(Duration::from_nanos(if is_from_ring {
            lasted_nanos(space).unwrap_or(0)
        } else {
            0
        }))
    };
    run.time = spaces.iter().filter_map(time).min();
    run.rank = if run.files.len() == 1 { spaces.first().and_then(Rank::of) } else { None };
}

/// For each name, a profile with only that plane, if the file has it. The names are in the order of the file's planes.
pub fn planes<const N: usize>(path: &Path, names: [&str; N]) -> Result<[Option<Space>; N]> {
    let (mut found, mut content) = ([const { None }; N], None);
    for (name, found) in names.into_iter().zip(&mut found) {
        // The search for a plane goes on from the one before it. If the file lacks that one, it starts again.
        let mut rest = content.take().map_or_else(|| Content::open(path), Ok)?;
        *found = skim(&mut rest, name, |rest, bytes| rest.skip(bytes))?;
        if found.is_some() {
            content = Some(rest);
        }
    }
    Ok(found)
}

/// A profile's bytes, with the quickest way to pass over some.
enum Content {
    /// With the file's size.
    Plain(BufReader<File>, u64),
    Gzipped(Box<dyn Read>),
}

impl Content {
    fn open(path: &Path) -> Result<Self> {
        let input = Input::open(regular_file(path)?)?;
        if input.is_gzipped {
            return Ok(Self::Gzipped(input.content));
        }
        Ok(Self::Plain(BufReader::new(File::open(path)?), path.metadata()?.len()))
    }

    fn skip(&mut self, bytes: u64) -> io::Result<()> {
        let is_whole = match self {
            Self::Plain(file, size) => {
                let left = size.saturating_sub(file.stream_position()?);
                file.seek_relative(bytes.min(left) as i64)?;
                bytes <= left
            }
            Self::Gzipped(content) => io::copy(&mut content.take(bytes), &mut io::sink())? == bytes,
        };
        if is_whole { Ok(()) } else { Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short")) }
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file, _) => file.read(buffer),
            Self::Gzipped(content) => content.read(buffer),
        }
    }
}

pub fn holds_json(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| Input::open(file).is_ok_and(|input| is_json(&input.start)))
}

pub fn trace(run: &mut Run, depth: Depth, progress: &Progress) -> Result<()> {
    let space = tracewright_import::internal::skim(open(&run.path, progress)?.content, depth)?;
    (run.time, run.rank) = (space.started(), Rank::of(&space));
    Ok(())
}

fn open(path: &Path, progress: &Progress) -> Result<Input<'static>> {
    let file = regular_file(path)?;
    Input::open(progress.reading(&path.display().to_string(), file.metadata()?.len(), file))
}

/// Reading a pipe would take the bytes that its real reading needs.
fn regular_file(path: &Path) -> Result<File> {
    anyhow::ensure!(path.metadata()?.is_file(), "it is no regular file");
    Ok(File::open(path)?)
}
