//! What the manual's set-up for production costs. The program `served` runs with and without it, in turns.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use tracewright::xplane::Space;

use crate::measure::{Job, Measurements, measurements, reported};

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

/// gVisor's own work for the program shows only from outside the sandbox.
pub fn idle_under_gvisor(job: &Job<'_>) -> Result<Measurements> {
    const IDLE_TIME: Duration = Duration::from_secs(10);
    let percent = |is_on: bool| -> Result<f64> {
        let (logs, mut sandbox) = (tempfile::tempdir_in(job.scratch)?, Command::new("runsc"));
        sandbox.args(["--network=none", "do", "--quiet", "--force-overlay=false"]);
        sandbox.arg(env::current_exe()?.with_file_name("served")).arg("0").stdin(Stdio::piped()).stdout(Stdio::piped());
        if is_on {
            sandbox
                .envs([VARIABLES[0]])
                .env("TRACEWRIGHT_RING", logs.path().join("rings"))
                .env("TRACEWRIGHT_DIR", logs.path());
        }
        let mut sandbox =
            sandbox.stderr(Stdio::null()).spawn().context("this part needs gVisor's `runsc`, and root")?;
        BufReader::new(sandbox.stdout.as_mut().context("no output")?).read_line(&mut String::new())?;
        let before = cpu_nanos_of_tree(sandbox.id())?;
        thread::sleep(IDLE_TIME);
        let used = cpu_nanos_of_tree(sandbox.id())?.saturating_sub(before);
        ensure!(sandbox.wait()?.success(), "the program failed under gVisor");
        ensure!(logs.path().join("plugins").exists() == is_on, "no snapshot was saved");
        Ok(100.0 * used as f64 / IDLE_TIME.as_nanos() as f64)
    };
    Ok(measurements([("off, %", percent(false)?), ("on, %", percent(true)?)]))
}

/// The CPU time of the live threads of a process and of its descendants.
fn cpu_nanos_of_tree(process: u32) -> Result<u64> {
    let mut nanos = 0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let folder = thread?.path();
        nanos += fs::read_to_string(folder.join("schedstat"))?.split(' ').next().unwrap_or_default().parse::<u64>()?;
        for child in fs::read_to_string(folder.join("children"))?.split_whitespace() {
            nanos += cpu_nanos_of_tree(child.parse()?)?;
        }
    }
    Ok(nanos)
}
