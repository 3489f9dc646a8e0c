//! What the commands that save runs share.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tracewright_process::internal::Inert;
use tracewright_remote::CaptureError;
use tracewright_xplane::Space;

use crate::terminal;

pub fn positive_duration(text: &str) -> Result<Duration> {
    Some(humantime::parse_duration(text)?).filter(|duration| !duration.is_zero()).context("it must be more than zero")
}

/// Call this first, rather than when there is a capture to lose.
pub fn check_writable(log_dir: &Path) -> Result<()> {
    tracewright_session::internal::check_writable(log_dir)
        .with_context(|| format!("no profile can be saved in {}", log_dir.display()))
}

/// Each address once, in the order given.
pub fn distinct(addresses: &[String]) -> Vec<&str> {
    let mut seen = HashSet::new();
    addresses
        .iter()
        .map(|address| address.trim())
        .filter(|address| !address.is_empty() && seen.insert(*address))
        .collect()
}

/// Reports the hosts that failed, and saves the others as one run. It is an error if any failed.
pub fn save_those_that_answered(
    addresses: &[&str],
    outcomes: Vec<Result<Space, CaptureError>>,
    log_dir: &Path,
) -> Result<()> {
    let mut hosts = Vec::new();
    for (address, outcome) in addresses.iter().zip(outcomes) {
        match outcome {
            Ok(space) => hosts.push(space),
            Err(error) => terminal::tell(&format!("error: {address}: {error}")),
        }
    }
    ensure!(!hosts.is_empty(), "no host gave a profile, so nothing was saved");
    for space in &mut hosts {
        _ = space.drop_shortest_events(Space::MAX_FILE_BYTES);
    }
    save(&hosts, log_dir)?;
    ensure!(hosts.len() == addresses.len(), "the run has only {} of the {} hosts", hosts.len(), addresses.len());
    Ok(())
}

/// Saves one run, and prints its files.
pub fn save(hosts: &[Space], log_dir: &Path) -> Result<()> {
    for (space, file) in hosts.iter().zip(tracewright_session::save_run(hosts, log_dir)?) {
        let host = space.host_name().unwrap_or_default();
        let notes = space.errors().iter().chain(space.warnings());
        for note in notes {
            terminal::tell(&format!("{}: {host}: {note}", terminal::label_of(note)));
        }
        terminal::print(&Inert(&file.display().to_string()).to_string())?;
    }
    Ok(())
}

/// A second Ctrl-C gives up the capture.
pub fn ending_on_signals() -> Result<Arc<AtomicBool>> {
    let (is_ending, was_interrupted) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    flag::register_conditional_default(SIGINT, was_interrupted.clone())?;
    flag::register(SIGINT, was_interrupted)?;
    for signal in ending_signals() {
        flag::register(signal, is_ending.clone())?;
    }
    Ok(is_ending)
}

/// The signals that ask a command to end.
pub fn ending_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM].into_iter().chain(hang_up())
}

/// Unless `nohup` has turned it off.
#[cfg(target_os = "linux")]
fn hang_up() -> Option<i32> {
    use signal_hook::consts::SIGHUP;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_none_or(|signals| signals & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP)
}

#[cfg(not(target_os = "linux"))]
fn hang_up() -> Option<i32> {
    None
}
