use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tracewright_remote::Capture;

use crate::capturing::{check_writable, distinct, ending_on_signals, positive_duration, save_those_that_answered};
use crate::progress::Progress;

#[derive(clap::Args)]
#[command(after_help = "A program waits for captures if it was started with TRACEWRIGHT_LISTEN, or has called \
    jax.profiler.start_server. Ctrl-C ends the capture and saves it. If a host fails, the others are saved and the \
    exit status is 2.\n\n\
    Example:\n  \
    tracewright capture 127.0.0.1:9012 --duration 2s -o logs")]
pub struct Arguments {
    /// host:port, or a port of this machine
    #[arg(required = true, value_name = "ADDRESS", value_delimiter = ',')]
    addresses: Vec<String>,
    /// How long to record
    #[arg(long, value_parser = positive_duration, default_value = "2s")]
    duration: Duration,
    /// How long to wait before the start
    #[arg(long, value_parser = humantime::parse_duration, default_value = "0s")]
    delay: Duration,
    /// The highest level of host spans; 0 records none
    #[arg(long, default_value_t = 2)]
    level: u8,
    /// The categories of host spans, such as 0x3; 0 filters nothing
    #[arg(long, value_parser = bits, default_value = "0")]
    mask: u64,
    /// The detail of device work; 0 records none
    #[arg(long, value_name = "LEVEL", default_value_t = 1)]
    device_level: u8,
    /// The log folder to save a new run in
    #[arg(short, long, value_name = "DIR", value_parser = super::local_path())]
    output: PathBuf,
}

fn bits(text: &str) -> Result<u64> {
    Ok(text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))?)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_writable(&arguments.output)?;
    let addresses = distinct(&arguments.addresses);
    let capture = Capture::lasting(arguments.duration).delay(arguments.delay).end_when(ending_on_signals()?);

    let progress = Progress::start();
    progress.capturing(&addresses.join(", "));
    let outcomes =
        capture.level(arguments.level).mask(arguments.mask).device_level(arguments.device_level).run(&addresses);
    drop(progress);
    save_those_that_answered(&addresses, outcomes, &arguments.output)
}
