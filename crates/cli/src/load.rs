//! Reading a run's files.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use tracewright_analysis::internal::{Family, Member, alone, is_ours, title_of};
use tracewright_arm_import::{ImportError, MAX_STREAM_BYTES};
use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ServerDecoder, ServerPacket};
use tracewright_import::internal::{MAX_BYTES, is_json};
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::family::IS_APART;
use tracewright_session::internal::{Recovered, into_space};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{add_fact, check_start};

use crate::discover::{self, Host, HostFile, Run};
use crate::input::Input;
use crate::memory;
use crate::progress::Progress;
use crate::sharing::Readers;

const PIECE_BYTES: usize = 1 << 20;

pub fn space(file: &Path, progress: &Progress) -> Result<Space> {
    let name = file.display().to_string();
    memory::blame(&name);
    read(file, &name, progress).context(name)
}

fn read(file: &Path, name: &str, progress: &Progress) -> Result<Space> {
    if let Some(ring) = discover::recording(file) {
        return Ok(into_space(Recovered::view(&ring)?.profile));
    }
    let file = File::open(file)?;
    let bytes = file.metadata()?.len();
    let input = Input::open(progress.reading(name, bytes, &file))?;
    let space =
        if input.is_gzipped { decode(input, None).context("inside its gzip")? } else { decode(input, Some(&file))? };
    // A file that is cut between two planes is still protobuf. A capture that was really empty says when it ran.
    let is_whole = space.started().is_some() || !space.warnings().is_empty() || !space.errors().is_empty();
    ensure!(is_whole || has_events(&space), "it holds no events, so it may have been cut short");
    progress.analysing(name);
    Ok(space)
}

/// `file` has the same bytes as the input, if any file has.
fn decode(Input { start, mut content, .. }: Input<'_>, file: Option<&File>) -> Result<Space> {
    let bytes = file.map(File::metadata).transpose()?.map_or(0, |metadata| metadata.len());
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
    match file {
        #[cfg(unix)]
        Some(file) if bytes > PIECE_BYTES as u64 => {
            check_start(&mut content, &mut Vec::new())?;
            Ok(Space::decode(read_on_all_cores(file, bytes as usize)?)?)
        }
        _ => Ok(Space::read_from(content)?),
    }
}

/// Most of the time of a read goes to page faults, which the cores can take side by side.
#[cfg(unix)]
fn read_on_all_cores(file: &File, bytes: usize) -> io::Result<Vec<u8>> {
    use std::os::unix::fs::FileExt;

    let mut content = vec![0; bytes];
    let pieces = content.chunks_mut(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES));
    parallel::map(bytes / 16, pieces, |(piece, offset)| file.read_exact_at(piece, offset))
        .into_iter()
        .collect::<io::Result<()>>()?;
    Ok(content)
}

pub fn has_events(space: &Space) -> bool {
    space.planes().iter().flat_map(|plane| plane.lines()).any(|line| line.events().next().is_some())
}

/// A host's files, each with its process and its place in time. A file that cannot be read or placed is left out with a
/// note, unless it is the only one or was named.
pub fn family(host: &Host, progress: &Progress) -> Result<Family> {
    let (mut ours, mut others, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    progress.reading_files(host.files.len());
    let read = |file: &HostFile| {
        // The bar counts files, so the reading of one must not move it.
        let member = member(&file.path, &Progress::hidden());
        progress.count_file();
        member
    };
    for (file, member) in host.files.iter().zip(parallel::map(usize::MAX, &host.files, read)) {
        match member {
            Ok(member) if is_ours(&member.space) => ours.push(member),
            Ok(member) => others.push((member, file)),
            Err(error) if file.is_named => return Err(error),
            Err(error) => failures.push(error),
        }
    }
    if ours.is_empty() {
        return Err(failures
            .pop()
            .unwrap_or_else(|| anyhow!("{} has no profile of ours to join traces to", host.name)));
    }
    let mut family = Family::of(ours);
    for (member, file) in others {
        match family.add_trace(member).with_context(|| file.path.display().to_string()) {
            Err(error) if file.is_named => return Err(error),
            joined => failures.extend(joined.err()),
        }
    }
    failures.iter().for_each(|error| progress.tell(&format!("left out: {error:#}")));
    Ok(family)
}

fn member(file: &Path, progress: &Progress) -> Result<Member> {
    Ok(Member {
        file_name: file.file_name().unwrap_or_default().to_string_lossy().into(),
        space: space(file, progress)?,
    })
}

/// A host's files as one profile.
pub fn host(host: &Host, progress: &Progress) -> Result<Space> {
    match &host.files[..] {
        [only] => Ok(alone(space(&only.path, progress)?)),
        _ => family(host, progress)?.into_one().context("its files are too large to join; read them with --apart"),
    }
}

/// A result for each host, or for each file if they are to be kept `apart`, with one of those in memory at a time. One of
/// which nothing is selected is left out with a note, unless that is all of them.
pub fn each_host<T>(
    run: &Run,
    apart: bool,
    readers: Readers,
    progress: &Progress,
    analyse: impl Fn(&Space) -> Result<T, String>,
) -> Result<Vec<(String, T)>> {
    let (mut results, mut left_out) = (Vec::new(), Vec::new());
    let mut take = |name: String, source: &Path, space: Space| match analyse(&readers.view(space)) {
        Ok(result) => results.push((name, result)),
        Err(error) => left_out.push(format!("{}: {error}", source.display())),
    };
    for each in &run.hosts {
        if !apart || each.files.len() == 1 {
            let source = if each.files.len() == 1 { &each.files[0].path } else { &run.path };
            take(each.name.clone(), source, host(each, progress)?);
            continue;
        }
        for file in &each.files {
            let mut member = member(&file.path, progress)?;
            let title = title_of(&member);
            add_fact(&mut member.space, IS_APART, true.to_string());
            take(if run.hosts.len() > 1 { format!("{}, {title}", each.name) } else { title }, &file.path, member.space);
        }
    }
    ensure!(!results.is_empty(), "{}", left_out[0]);
    for why in &left_out {
        progress.tell(&format!("left out: {why}"));
    }
    Ok(results)
}
