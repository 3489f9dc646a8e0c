//! The tool's part in Arm NN's profiling protocol.

#[cfg(target_os = "linux")]
mod client;
#[cfg(target_os = "linux")]
mod server;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tracewright_arm_pipe::DEFAULT_SOCKET_NAME;

#[cfg(target_os = "linux")]
use self::server::capture;
use crate::capturing::{check_writable, positive_duration, save};

#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
#[command(after_help = "Start this first, then the program: Arm NN connects only when its runtime is created. \
    Ctrl-C ends the capture and saves it.\n\n\
    Example:\n  \
    tracewright listen --duration 10s -o logs")]
pub struct Arguments {
    /// The abstract socket to listen on
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SOCKET_NAME)]
    socket: String,
    /// Capture for this long once a program has connected, and wait as long for one [default: until all have left]
    #[arg(long, value_parser = positive_duration)]
    duration: Option<Duration>,
    /// How often counters are sampled, from 10ms to 1s
    #[arg(long, value_parser = period, default_value = "10ms")]
    period: Duration,
    /// Take only counters, and turn the timeline off
    #[arg(long)]
    no_timeline: bool,
    /// The log folder to save a new run in
    #[arg(short, long, value_name = "DIR", value_parser = super::local_path())]
    output: PathBuf,
}

fn period(text: &str) -> Result<Duration> {
    let period = Some(positive_duration(text)?).filter(|&period| period <= Duration::from_secs(1));
    period.context("it must be at most 1s, since an Arm NN program waits that long to exit")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_writable(&arguments.output)?;
    save(&capture(arguments)?, &arguments.output)
}

#[cfg(not(target_os = "linux"))]
fn capture(_: &Arguments) -> Result<Vec<tracewright_xplane::Space>> {
    anyhow::bail!("Arm's socket exists only on Linux; have the program write a capture file instead")
}
