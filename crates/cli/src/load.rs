//! Reading a run's files.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tracewright_analysis::SelectionError;
use tracewright_arm_import::{ImportError, MAX_STREAM_BYTES};
use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ServerDecoder, ServerPacket};
use tracewright_import::internal::{MAX_BYTES, is_json};
use tracewright_xplane::Space;

use crate::discover::Run;
use crate::input::Input;
use crate::memory;
use crate::progress::Progress;
use crate::sharing::Readers;

pub fn space(file: &Path, progress: &Progress) -> Result<Space> {
    let name = file.display().to_string();
    memory::blame(&name);
    read(file, &name, progress).context(name)
}

fn read(file: &Path, name: &str, progress: &Progress) -> Result<Space> {
    let file = File::open(file)?;
    let bytes = file.metadata()?.len();
    let input = Input::open(progress.reading(name, bytes, file))?;
    let space = if input.is_gzipped { decode(input, 0).context("inside its gzip")? } else { decode(input, bytes)? };
    // A file that is cut between two planes is still protobuf. A capture that was really empty says when it ran.
    let is_whole = space.started().is_some() || !space.warnings().is_empty() || !space.errors().is_empty();
    ensure!(is_whole || has_events(&space), "it holds no events, so it may have been cut short");
    progress.analysing(name);
    Ok(space)
}

/// `bytes` is the content's size, or 0 if that is not known.
fn decode(Input { start, content, .. }: Input<'_>, bytes: u64) -> Result<Space> {
    if is_json(&start) {
        ensure!(bytes <= MAX_BYTES, tracewright_import::ImportError::TooLong);
        return Ok(tracewright_import::read(content)?);
    }
    ensure!(
        bytes <= Space::MAX_READ_BYTES,
        "it has {bytes} bytes, and an XSpace has at most {}",
        Space::MAX_READ_BYTES
    );
    let signature = &start[..start.len().min(ClientDecoder::SIGNATURE_BYTES)];
    if ClientDecoder::recognises(signature) {
        ensure!(bytes <= MAX_STREAM_BYTES, ImportError::TooLong);
        return tracewright_arm_import::read(content).context("as an Arm capture file");
    }
    let mut commands = ServerDecoder::new(ByteOrder::Little);
    commands.push(signature);
    ensure!(
        commands.next_packet() != Ok(Some(ServerPacket::ConnectionAck)),
        "this is Arm's incoming capture file, which holds only a tool's commands; name the outgoing one"
    );
    Ok(Space::read_from(content)?)
}

pub fn has_events(space: &Space) -> bool {
    space.planes().iter().flat_map(|plane| plane.lines()).any(|line| line.events().next().is_some())
}

/// A result for each host, with one file in memory at a time. A host of which
/// nothing is selected is left out with a note, unless that is all of them.
pub fn each_host<T>(
    run: &Run,
    readers: Readers,
    progress: &Progress,
    analyse: impl Fn(&Space) -> Result<T, SelectionError>,
) -> Result<Vec<(String, T)>> {
    let (mut results, mut left_out) = (Vec::new(), Vec::new());
    for (host, file) in &run.files {
        match analyse(&readers.view(space(file, progress)?)) {
            Ok(result) => results.push((host.clone(), result)),
            Err(error @ SelectionError::NoSteps) => left_out.push(format!("{}: {error} (--root NAME)", file.display())),
            Err(error) => left_out.push(format!("{}: {error}", file.display())),
        }
    }
    ensure!(!results.is_empty(), "{}", left_out[0]);
    left_out.iter().for_each(|why| progress.tell(&format!("left out: {why}")));
    Ok(results)
}
