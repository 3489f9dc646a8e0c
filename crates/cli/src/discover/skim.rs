//! Asks a run's files when they were made, by which process and rank, and how bad their incidents are, without reading their events.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracewright_analysis::Rank;
use tracewright_analysis::internal::is_ours;
use tracewright_import::internal::{Depth, is_json};
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::family::{
    ALWAYS, ANCESTORS, FORKED_FROM, LIBRARY, LIBRARY_ID, MAY_END_UNSAVED, RECORDING, RING, WORKS_FOR,
};
use tracewright_record::internal::keys::program::{BOOT, PROCESS};
use tracewright_ring_file::internal::RingView;
use tracewright_xplane::internal::{
    ENVIRONMENT_PLANE, LastSnapshot, fact, is_snapshot, last_snapshot, lasted_nanos, process_id, skim, tally,
    worst_incident_nanos,
};
use tracewright_xplane::{Space, SpaceBuilder};

use super::run::{About, HostFile, Kinship, Run};
use crate::input::Input;
use crate::progress::Progress;

/// JAX says on this plane which process it was.
const PLANE_OF_JAX: &str = "/host:metadata";

/// Asks each file that has not been asked. One that cannot be read says nothing here, and gets its error if its run is chosen.
pub fn all(runs: &mut [Run], progress: &Progress) {
    let files = runs.iter_mut().flat_map(|run| &mut run.hosts).flat_map(|host| &mut host.files);
    let unasked: Vec<_> = files.filter(|file| file.about.ran.is_none() && file.about.process_id.is_none()).collect();
    parallel::map(usize::MAX, unasked, |file| {
        progress.skimming(&file.path.display().to_string());
        if let Some(ring) = recording(&file.path) {
            file.about = about_recording(&ring);
        } else if holds_json(&file.path) {
            let _ = trace(file, Depth::Format, progress);
        } else if let Ok([Some(space)]) = planes(&file.path, [ENVIRONMENT_PLANE]) {
            file.about = about(&space);
            if !file.about.is_ours
                && let Ok([Some(of_jax)]) = planes(&file.path, [PLANE_OF_JAX])
            {
                file.about.process_id = process_id(&of_jax);
            }
        }
    });
}

/// The file, if it is a ring that holds a profile however its process ends, and so needs no `recover`.
pub fn recording(path: &Path) -> Option<RingView> {
    let is_ring = path.extension().is_some_and(|extension| extension == "ring") && path.is_file();
    is_ring.then(|| RingView::open(path).ok())?.filter(|ring| ring.owner().fact(MAY_END_UNSAVED) == Some(ALWAYS))
}

fn about_recording(ring: &RingView) -> About {
    let (owner, mut builder) = (ring.owner(), SpaceBuilder::new(Instant::now()));
    let facts = tally(&mut builder);
    facts.program.clone_from(&owner.description);
    if owner.fact(RECORDING) == Some(RING) {
        (facts.is_snapshot, facts.last_snapshot) = (true, Some(LastSnapshot::AtEnd));
    }
    let lasted_ns = ring.read().map_or(0, |contents| contents.window.stop.nanos.saturating_sub(owner.start.nanos));
    let ended = owner.started.checked_add(Duration::from_nanos(lasted_ns)).unwrap_or(owner.started);
    about(&builder.finish_imported(Some(owner.started..ended)))
}

fn about(space: &Space) -> About {
    let lasted = Duration::from_nanos(lasted_nanos(space).unwrap_or(0));
    About {
        is_ours: is_ours(space),
        ran: space.started().and_then(|started| Some(started..started.checked_add(lasted)?)),
        is_from_ring: is_snapshot(space) || space.is_recovered(),
        rank: Rank::of(space),
        worst_incident: worst_incident_nanos(space),
        process_id: process_id(space),
        library: library(space),
        kinship: kinship(space).filter(|_| !is_snapshot(space) || last_snapshot(space).is_some()),
    }
}

/// What tells the library that recorded a profile from the others of its process.
pub fn library(space: &Space) -> Option<String> {
    fact(space, LIBRARY_ID).or_else(|| fact(space, LIBRARY))
}

fn kinship(space: &Space) -> Option<Kinship> {
    let (recording, boot) = (fact(space, RECORDING)?, fact(space, BOOT)?);
    let processes = |key| {
        Vec::from_iter(fact(space, key).unwrap_or_default().split_whitespace().map(|name| format!("{boot} {name}")))
    };
    Some(Kinship {
        recording,
        process: processes(PROCESS).pop()?,
        library: library(space),
        ancestors: processes(ANCESTORS),
        works_for: processes(WORKS_FOR),
        is_forked: fact(space, FORKED_FROM).is_some(),
    })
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

pub fn trace(file: &mut HostFile, depth: Depth, progress: &Progress) -> Result<()> {
    file.about = about(&tracewright_import::internal::skim(open(&file.path, progress)?.content, depth)?);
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
