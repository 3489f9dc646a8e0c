//! Reading a run's files.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;
use tracewright_analysis::SelectionError;
use tracewright_arm_import::{ImportError, MAX_STREAM_BYTES};
use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ServerDecoder, ServerPacket};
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
    let (start, input) = peek(progress.reading(name, bytes, file))?;
    let space = if start.starts_with(&GZIP_MAGIC) {
        let (start, input) = peek(MultiGzDecoder::new(BufReader::new(input))).context("inside its gzip")?;
        decode(&start, input, 0).context("inside its gzip")?
    } else {
        decode(&start, input, bytes)?
    };
    // A file that is cut between two planes is still protobuf. A capture that was really empty says when it ran.
    let is_whole = space.started().is_some() || !space.warnings().is_empty() || !space.errors().is_empty();
    ensure!(is_whole || has_events(&space), "it holds no events, so it may have been cut short");
    progress.analysing(name);
    Ok(space)
}

/// The first few bytes, and all of them.
fn peek(mut input: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(ClientDecoder::SIGNATURE_BYTES as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}

/// `bytes` is the input's size, or 0 if that is not known.
fn decode(start: &[u8], input: impl Read, bytes: u64) -> Result<Space> {
    if ClientDecoder::recognises(start) {
        ensure!(bytes <= MAX_STREAM_BYTES, ImportError::TooLong);
        return tracewright_arm_import::read(input).context("as an Arm capture file");
    }
    let mut commands = ServerDecoder::new(ByteOrder::Little);
    commands.push(start);
    ensure!(
        commands.next_packet() != Ok(Some(ServerPacket::ConnectionAck)),
        "this is Arm's incoming capture file, which holds only a tool's commands; name the outgoing one"
    );
    Ok(Space::read_from(input)?)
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
