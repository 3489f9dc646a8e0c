use std::path::PathBuf;

use anyhow::Result;

use crate::format::Format;
use crate::progress::Progress;
use crate::{discover, incidents, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tracewright incidents logs\n  \
    tracewright incidents host-a/logs host-b/logs --markdown")]
pub struct Arguments {
    /// Folders of a flight recorder's snapshots and recovered rings, from any number of hosts, or single profiles
    #[arg(value_name = "PATH", required = true, value_parser = super::local_path())]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(Arguments { paths, format }: &Arguments) -> Result<()> {
    let progress = Progress::start();
    let overview = incidents::overview(&discover::all_profiles(paths, &progress)?, format.readers(), &progress)?;
    drop(progress);
    if format.json { terminal::print_json(&overview) } else { terminal::print(&overview.to_text(format.style())) }
}
