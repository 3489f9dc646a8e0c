//! Plants each fault, and scores the first verdict on the first snapshot that it triggers.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Options;
use crate::cgroup::Cgroup;
use crate::load::{ANSWER_TOKENS, Load};
use crate::server::{Process, Server};

/// A request is slow at this many times the typical one's time, and a fault lasts for that many.
const SLOW_FROM: f64 = 2.5;
const FAULT_LASTS: f64 = 4.0;
const ORDINARY_REQUESTS_BETWEEN_FAULTS: usize = 8;
const LONG_PROMPT_SENTENCES: usize = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    HeldLock,
    NoisyNeighbour,
    CpuQuota,
    LongPrompt,
    AllocationStorm,
    SlowAwait,
    Queueing,
}

const FAULTS: [(Fault, &str); 7] = [
    (Fault::HeldLock, "waiting"),
    (Fault::NoisyNeighbour, "descheduled"),
    (Fault::CpuQuota, "throttled"),
    (Fault::LongPrompt, "computing"),
    (Fault::AllocationStorm, "faulting_pages"),
    (Fault::SlowAwait, "waiting"),
    (Fault::Queueing, "waiting"),
];

#[derive(Clone, Copy, Default)]
struct Score {
    right: u32,
    undecided: u32,
    wrong: u32,
    /// Trials in which the fault triggered no snapshot.
    missed: u32,
    holder_named: u32,
}

struct Trials<'a> {
    server: &'a Server,
    cgroup: Option<&'a Cgroup>,
    typical: Duration,
}

/// `cgroup` holds the server, or says why none could be made.
pub fn run(server: &Server, cgroup: Result<&Cgroup, String>, options: &Options) -> Result<()> {
    fs::create_dir_all(&options.keep)?;
    let can_plant = |&&(fault, _): &&(Fault, _)| fault != Fault::CpuQuota || cgroup.is_ok();
    let mut scores: Vec<_> = FAULTS.iter().filter(can_plant).map(|&fault| (fault, Score::default())).collect();
    Load::during(server, |load| {
        load.wait_for(4)?;
        let trials = Trials { server, cgroup: cgroup.as_ref().ok().copied(), typical: load.wait_for(16)? };
        eprintln!("a typical request takes {:.0?}", trials.typical);
        server.record(Some(trials.typical.mul_f64(SLOW_FROM)))?;
        for round in 0..options.rounds {
            for ((fault, cause), score) in &mut scores {
                load.wait_for(ORDINARY_REQUESTS_BETWEEN_FAULTS)?;
                let Some((snapshot, blocker)) = trials.plant(*fault, round)? else {
                    score.missed += 1;
                    continue;
                };
                let kept = options.keep.join(format!("{fault:?}-{round}.xplane.pb"));
                fs::copy(snapshot, &kept)?;
                let verdict = first_verdict(&options.command, &kept)?;
                eprintln!("{fault:?} {round}: {}: {}", verdict["cause"], verdict["evidence"]);
                score.add(&verdict, cause, blocker);
            }
        }
        Ok(())
    })?;
    print(&scores, options.rounds);
    cgroup.inspect_err(|why| println!("The CPU quota was not planted: {why}.")).ok();
    Ok(())
}

impl Trials<'_> {
    /// The first snapshot after the fault, and the id of the request that the others were queued behind.
    fn plant(&self, fault: Fault, round: u32) -> Result<Option<(PathBuf, Option<u64>)>> {
        // A folder that is full of worse incidents would take no snapshot of this one.
        for earlier in self.server.snapshots() {
            fs::remove_dir_all(earlier.parent().context("a snapshot has no folder")?)?;
        }
        let lasts = self.typical.mul_f64(FAULT_LASTS);
        let (millis, mut blocker) = (lasts.as_millis() as u64, None);
        match fault {
            Fault::HeldLock => {
                self.server.plant(&json!({"fault": "lock", "millis": millis, "computes": round % 2 == 1}))?
            }
            Fault::AllocationStorm => self.server.plant(&json!({"fault": "storm", "millis": millis}))?,
            Fault::SlowAwait => self.server.plant(&json!({"fault": "await", "millis": millis}))?,
            Fault::NoisyNeighbour => self.run_neighbours(2 * lasts)?,
            Fault::CpuQuota => {
                let cgroup = self.cgroup.context("no cgroup")?;
                cgroup.limit(Some(0.3))?;
                thread::sleep(2 * lasts);
                cgroup.limit(None)?;
            }
            // With one token to give, it ends before the requests that it has held up.
            Fault::LongPrompt => _ = self.server.generate(LONG_PROMPT_SENTENCES, 1)?,
            // With more to give, it ends after them.
            Fault::Queueing => blocker = Some(self.server.generate(LONG_PROMPT_SENTENCES, 4 * ANSWER_TOKENS)?.request),
        }
        let deadline = Instant::now() + 3 * lasts;
        while self.server.snapshots().is_empty() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(50));
        }
        Ok(self.server.snapshots().into_iter().next().map(|snapshot| (snapshot, blocker)))
    }

    /// Other programs spin on every CPU. They join the server's cgroup, since the kernel is fair between cgroups first.
    fn run_neighbours(&self, time: Duration) -> Result<()> {
        let spin = |_| Command::new("sh").args(["-c", "while :; do :; done"]).spawn().map(Process);
        let neighbours = (0..3 * thread::available_parallelism()?.get()).map(spin).collect::<Result<Vec<_>, _>>()?;
        if let Some(cgroup) = self.cgroup {
            neighbours.iter().try_for_each(|neighbour| cgroup.take_in(neighbour.0.id()))?;
        }
        thread::sleep(time);
        Ok(())
    }
}

fn first_verdict(command: &Path, snapshot: &Path) -> Result<Value> {
    let output = Command::new(command).args(["slowest", "--json"]).arg(snapshot).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice::<Value>(&output.stdout)?["slowest"][0].take())
}

impl Score {
    fn add(&mut self, verdict: &Value, cause: &str, blocker: Option<u64>) {
        let suspects = verdict["waited_for"].as_array().map_or(&[][..], Vec::as_slice);
        let is_blocker = |suspect: &Value| {
            let id = json!(["request", blocker.unwrap_or_default().to_string()]);
            suspect["arguments"].as_array().is_some_and(|arguments| arguments.contains(&id))
        };
        match verdict["cause"].as_str() {
            None | Some("off_cpu") => self.undecided += 1,
            Some(given) if given != cause => self.wrong += 1,
            Some(_) if blocker.is_some() && !suspects.iter().any(is_blocker) => self.undecided += 1,
            Some(_) => self.right += 1,
        }
        self.holder_named += u32::from(suspects.first().is_some_and(|suspect| suspect["name"] == "swap adapter"));
    }
}

fn print(scores: &[((Fault, &str), Score)], rounds: u32) {
    println!("| fault | cause | right | undecided | wrong | no snapshot |\n|---|---|--:|--:|--:|--:|");
    for ((fault, cause), Score { right, undecided, wrong, missed, .. }) in scores {
        println!("| {fault:?} | {cause} | {right} | {undecided} | {wrong} | {missed} |");
    }
    let percent = |count: fn(&Score) -> u32, trials: usize| {
        100.0 * f64::from(scores.iter().take(trials).map(|(_, score)| count(score)).sum::<u32>())
            / f64::from(rounds)
            / trials as f64
    };
    println!("\nright: {:.1}% (target: at least 90%)", percent(|score| score.right, scores.len()));
    println!("wrong: {:.1}% (target: at most 2%)", percent(|score| score.wrong, scores.len()));
    println!("the lock's holder named first: {:.0}% (target: at least 90%)", percent(|score| score.holder_named, 1));
}
