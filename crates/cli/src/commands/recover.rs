use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tracewright_analysis::internal::{Inert, LastMoments};
use tracewright_ring_file::internal::{DeadRing, ReadError, is_named_like_a_ring, starts_like_a_ring};
use tracewright_session::internal::Recovered;

use crate::capturing::check_writable;
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "A program keeps its ring in a file if it was started with TRACEWRIGHT_RING. A ring is removed \
    once it is saved, and a running process's ring is left alone. If a file cannot be recovered, it stays, the others \
    are saved and the exit status is 2."
)]
pub struct Arguments {
    /// The folder that TRACEWRIGHT_RING named, or one ring file
    #[arg(value_parser = super::local_path())]
    folder: PathBuf,
    /// The log folder to save a new run in for each ring
    #[arg(short, long, value_name = "DIR", value_parser = super::local_path())]
    output: PathBuf,
}

pub fn run(Arguments { folder, output }: &Arguments) -> Result<()> {
    let files = ring_files(folder).with_context(|| folder.display().to_string())?;
    check_writable(output)?;
    let (mut saved, mut failed) = (0, 0);
    for file in &files {
        match recover(file, output, saved == 0) {
            Ok(()) => saved += 1,
            Err(error) if error.downcast_ref::<ReadError>().is_some_and(|error| !error.is_fault()) => {
                terminal::tell(&format!("note: {} is left alone: {error}", file.display()));
            }
            Err(error) => {
                terminal::tell(&format!("error: {}: {error:#}", file.display()));
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of the {} ring files stay where they are", files.len());
    if saved == 0 {
        terminal::print(&terminal::prose(&format!("{} has no ring of a dead process.", folder.display())))?;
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

fn recover(file: &Path, log_dir: &Path, is_first: bool) -> Result<()> {
    let ring = DeadRing::claim(file)?;
    let mut recovered = Recovered::read(&ring)?;
    let saved = recovered.save(log_dir)?;
    let removed = ring.remove();

    let ended = humantime::format_rfc3339_millis(recovered.ended);
    let title = terminal::prose(&format!("{} ended at about {ended}; recovered as", recovered.who()));
    let path = Inert(&saved.display().to_string()).to_string();
    terminal::print(&format!("{}{title}\n{path}", if is_first { "" } else { "\n" }))?;
    recovered.gaps.iter().for_each(|gap| terminal::tell(&format!("warning: {}: {gap}", file.display())));
    terminal::print(&format!("\n{}", LastMoments::of(recovered.profile.space()).to_text(terminal::style())))?;
    removed.context("it has been saved, but cannot be removed")
}
