//! The tool's part in Arm NN's profiling protocol.

#[cfg(target_os = "linux")]
mod client;
#[cfg(target_os = "linux")]
mod server;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tracewright_arm_pipe::DEFAULT_SOCKET_NAME;
use tracewright_xplane::Space;

#[cfg(target_os = "linux")]
use self::server::capture;
use crate::terminal;

#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
#[command(after_help = "Start this first, then the program: Arm NN connects only when its runtime is created. \
    Ctrl-C ends the capture and saves it.")]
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
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

fn positive_duration(text: &str) -> Result<Duration> {
    Some(humantime::parse_duration(text)?).filter(|duration| !duration.is_zero()).context("it must be more than zero")
}

fn period(text: &str) -> Result<Duration> {
    let period = Some(positive_duration(text)?).filter(|&period| period <= Duration::from_secs(1));
    period.context("it must be at most 1s, since an Arm NN program waits that long to exit")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = &arguments.output;
    // Now, rather than when there is a capture to lose.
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .with_context(|| format!("no profile can be saved in {}", folder.display()))?;
    let hosts: Vec<Space> = capture(arguments)?;
    for (space, file) in hosts.iter().zip(tracewright_session::save_run(&hosts, folder)?) {
        let host = space.host_name().unwrap_or_default();
        space.warnings().iter().for_each(|warning| terminal::tell(&format!("warning: {host}: {warning}")));
        terminal::print(&tracewright_analysis::Inert(&file.display().to_string()).to_string())?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn capture(_: &Arguments) -> Result<Vec<Space>> {
    anyhow::bail!("Arm's socket exists only on Linux; have the program write a capture file instead")
}
