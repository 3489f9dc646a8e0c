use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tracewright_analysis::internal::prose;
use tracewright_analysis::slowest::OpenSpan;
use tracewright_analysis::summary::LastMoments;
use tracewright_process::internal::Inert;
use tracewright_ring_file::internal::{DeadRing, ReadError, is_named_like_a_ring, starts_like_a_ring};
use tracewright_session::internal::Recovered;

use crate::capturing::check_writable;
use crate::format::Format;
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "A program keeps its ring in a file if it was started with TRACEWRIGHT_RING. A ring is removed \
    once it is saved, and a running process's ring is left alone. If a file cannot be recovered, it stays, the others \
    are saved and the exit status is 2.\n\n\
    Example:\n  \
    tracewright recover /dev/shm/myapp -o logs"
)]
pub struct Arguments {
    /// The folder that TRACEWRIGHT_RING named, or one ring file
    #[arg(value_parser = super::local_path())]
    folder: PathBuf,
    /// The log folder to save a new run in for each ring
    #[arg(short, long, value_name = "DIR", value_parser = super::local_path())]
    output: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Json<'a> {
    recovered: &'a [Saved],
}

#[derive(Serialize)]
struct Saved {
    /// The profile that the ring became.
    path: String,
    /// When the process ended, in RFC 3339.
    ended: String,
    open_spans: Vec<OpenSpan>,
}

pub fn run(Arguments { folder, output, format }: &Arguments) -> Result<()> {
    let files = ring_files(folder).with_context(|| folder.display().to_string())?;
    check_writable(output)?;
    let (mut saved, mut failed) = (Vec::new(), 0);
    for file in &files {
        match recover(file, output, format, &mut saved) {
            Ok(()) => {}
            Err(error) if error.downcast_ref::<ReadError>().is_some_and(|error| !error.is_fault()) => {
                terminal::tell(&format!("note: {} is left alone: {error}", file.display()));
            }
            Err(error) => {
                terminal::tell(&format!("error: {}: {error:#}", file.display()));
                failed += 1;
            }
        }
    }
    if format.json {
        terminal::print_json(&Json { recovered: &saved })?;
    }
    ensure!(failed == 0, "{failed} of the {} ring files stay where they are", files.len());
    if saved.is_empty() && !format.json {
        format.say(&format!("{} has no ring of a dead process.", format.readers().path(folder)))?;
    }
    Ok(())
}

/// Oldest first.
fn ring_files(path: &Path) -> Result<Vec<PathBuf>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_dir() {
        ensure!(metadata.is_file(), "this is neither a folder nor a ring file");
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        // A file may go at any moment, with its process or by another's recovery.
        let entry = entry?;
        if let Some(metadata) = entry.metadata().ok().filter(fs::Metadata::is_file) {
            files.push((metadata.modified().ok(), entry.path()));
        }
    }
    files.sort();
    let has_files = !files.is_empty();
    files.retain(|(_, file)| is_named_like_a_ring(file) || starts_like_a_ring(file));
    ensure!(
        !has_files || !files.is_empty(),
        "none of its files is a ring; name the folder that TRACEWRIGHT_RING named"
    );
    Ok(files.into_iter().map(|(_, file)| file).collect())
}

/// Prints what the process was doing, unless the format is JSON.
fn recover(file: &Path, log_dir: &Path, format: &Format, saved: &mut Vec<Saved>) -> Result<()> {
    let ring = DeadRing::claim(file)?;
    let mut recovered = Recovered::read(&ring)?;
    let file_saved = recovered.save(log_dir)?;
    let path = file_saved.display().to_string();
    let removed = ring.remove();

    let ended = humantime::format_rfc3339_millis(recovered.ended).to_string();
    for gap in &recovered.gaps {
        terminal::tell(&format!("warning: {}: {gap}", file.display()));
    }
    let moments = LastMoments::of(&format.readers().view(recovered.profile.space().clone()));
    let is_first = saved.is_empty();
    saved.push(Saved { path: path.clone(), ended: ended.clone(), open_spans: moments.open_spans.clone() });
    if !format.json {
        let title = prose(format.style(), &format!("{} ended at about {ended}; recovered as", recovered.who()));
        // In text the path has a line of its own and is never wrapped, so that it can be copied.
        let path = if format.markdown {
            prose(format.style(), &format.readers().path(file_saved.parent().unwrap_or(&file_saved)))
        } else {
            Inert(&path).to_string()
        };
        let gap = if is_first { "" } else { "\n" };
        terminal::print(&format!("{gap}{title}\n{path}\n\n{}", moments.to_text(format.style())))?;
    }
    removed.context("it has been saved, but cannot be removed")
}
