use std::path::PathBuf;

use anyhow::Result;

use crate::capturing::{check_writable, distinct, save_those_that_answered};
use crate::progress::Progress;

#[derive(clap::Args)]
#[command(after_help = "A program answers if it was started with TRACEWRIGHT_LISTEN, and with TRACEWRIGHT_RING or \
    TRACEWRIGHT_SLOW. Its flight recorder goes on. If a host fails, the others are saved and the exit status is 2.\n\n\
    Example:\n  \
    tracewright snapshot 127.0.0.1:9012 -o logs")]
pub struct Arguments {
    /// host:port, or a port of this machine
    #[arg(required = true, value_name = "ADDRESS", value_delimiter = ',')]
    addresses: Vec<String>,
    /// The log folder to save a new run in
    #[arg(short, long, value_name = "DIR", value_parser = super::local_path())]
    output: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_writable(&arguments.output)?;
    let addresses = distinct(&arguments.addresses);
    let progress = Progress::start();
    progress.capturing(&addresses.join(", "));
    let outcomes = tracewright_remote::internal::snapshots(&addresses);
    drop(progress);
    save_those_that_answered(&addresses, outcomes, &arguments.output)
}
