//! What the manual's set-up for production costs. The program `served` runs with and without it, in turns.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use tracewright::xplane::Space;

use crate::measure::{Job, Measurements, measurements, reported};

const PAIRS: usize = 4;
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

/// Everything is on. The time begins as the last request ends, so it includes going to sleep.
pub fn idle(job: &Job<'_>) -> Result<Measurements> {
    let (rings, logs) = (tempfile::tempdir_in("/dev/shm")?, tempfile::tempdir_in(job.scratch)?);
    let mut program = Command::new(env::current_exe()?.with_file_name("served"));
    let Used { percent, wake_ups } =
        while_idle(program.envs(VARIABLES).env("TRACEWRIGHT_RING", rings.path()).env("TRACEWRIGHT_DIR", logs.path()))?;
    ensure!(logs.path().join("plugins").exists(), "no snapshot was saved");
    Ok(measurements([("% of a CPU", percent), ("wake-ups a second", wake_ups)]))
}

/// The manual's line for a server, and no variable. gVisor's own work for the program is counted too.
pub fn idle_under_gvisor(job: &Job<'_>) -> Result<Measurements> {
    let (logs, served) = (tempfile::tempdir_in(job.scratch)?, env::current_exe()?.with_file_name("served"));
    let mut sandbox = Command::new("runsc");
    sandbox.args(["--network=none", "do", "--quiet", "--force-overlay=false"]).arg(served);
    let off = while_idle(&mut sandbox).context("this part needs gVisor's `runsc`, and root")?;
    sandbox.envs([VARIABLES[0]]).env("TRACEWRIGHT_RING", "/dev/shm/rings").env("TRACEWRIGHT_DIR", logs.path());
    let on = while_idle(&mut sandbox)?;
    ensure!(logs.path().join("plugins").exists(), "no snapshot was saved");
    Ok(measurements([("off, % of a CPU", off.percent), ("on, % of a CPU", on.percent)]))
}

struct Used {
    percent: f64,
    wake_ups: f64,
}

fn while_idle(program: &mut Command) -> Result<Used> {
    const SECONDS: u64 = 10;
    let mut program = program.arg("0").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    BufReader::new(program.stdout.as_mut().context("no output")?).read_line(&mut String::new())?;
    let before = totals_of_tree(program.id())?;
    thread::sleep(Duration::from_secs(SECONDS));
    let after = totals_of_tree(program.id())?;
    ensure!(program.wait()?.success(), "the program failed");
    let [nanos, runs] = [0, 1].map(|index| after[index].saturating_sub(before[index]) as f64 / SECONDS as f64);
    Ok(Used { percent: nanos / 1e7, wake_ups: runs })
}

/// The CPU time of the live threads of a process and of its descendants, and how often those have been given a CPU.
fn totals_of_tree(process: u32) -> Result<[u64; 2]> {
    let mut totals = [0; 2];
    let mut add = |more: [u64; 2]| totals = [totals[0] + more[0], totals[1] + more[1]];
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let folder = thread?.path();
        let figures = fs::read_to_string(folder.join("schedstat"))?;
        let [nanos, _, runs] = figures.split_whitespace().collect::<Vec<_>>()[..] else { bail!("{figures:?} is odd") };
        add([nanos.parse()?, runs.parse()?]);
        for child in fs::read_to_string(folder.join("children"))?.split_whitespace() {
            add(totals_of_tree(child.parse()?)?);
        }
    }
    Ok(totals)
}
