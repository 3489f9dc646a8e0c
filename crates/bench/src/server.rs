//! What the manual's set-up for production costs. The program `served` runs with and without it, in turns.

use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tracewright::xplane::Space;

use crate::measure::{Job, Measurements, reported};

const PAIRS: usize = 2;
const VARIABLES: [(&str, &str); 4] = [
    ("TRACEWRIGHT_SLOW", "request=250ms"),
    ("TRACEWRIGHT_METRICS", "127.0.0.1:0"),
    ("TRACEWRIGHT_LISTEN", "127.0.0.1:0"),
    ("TRACEWRIGHT_SAMPLE_HZ", "199"),
];

pub fn everything_on(job: &Job<'_>) -> Result<Measurements> {
    let mut measured = Measurements::new();
    for is_on in [false, true, true, false].into_iter().cycle().take(2 * PAIRS) {
        for (name, value) in run(job, is_on)? {
            let side = if is_on { "on" } else { "off" };
            *measured.entry(format!("{side}, {name}")).or_default() += value / PAIRS as f64;
        }
    }
    for name in ["request µs", "request's CPU µs"] {
        let ratio = measured[&format!("on, {name}")] / measured[&format!("off, {name}")];
        measured.insert(format!("{name}, % more"), 100.0 * (ratio - 1.0));
    }
    Ok(measured)
}

fn run(job: &Job<'_>, is_on: bool) -> Result<Measurements> {
    let mut program = Command::new(env::current_exe()?.with_file_name("served"));
    program.arg(job.spans.to_string());
    if !is_on {
        return reported(&mut program);
    }
    let (rings, logs) = (tempfile::tempdir_in("/dev/shm")?, tempfile::tempdir_in(job.scratch)?);
    let measured =
        reported(program.envs(VARIABLES).env("TRACEWRIGHT_RING", rings.path()).env("TRACEWRIGHT_DIR", logs.path()))?;

    let run = logs.path().join("plugins/profile").read_dir()?.next().context("no snapshot was saved")??;
    let file = run.path().read_dir()?.next().context("the snapshot has no file")??;
    let space = Space::decode(std::fs::read(file.path())?)?;
    ensure!(space.lost_events() == 0 && space.overwritten_events() > job.spans, "spans were lost, or not recorded");
    for plane in ["Stack Samples", "Heap Samples", "Thread Vitals"] {
        ensure!(space.planes().iter().any(|known| known.name() == plane), "the snapshot has no {plane}");
    }
    Ok(measured)
}
