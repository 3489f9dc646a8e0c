//! Plants slowdowns in a real model's pass, and counts how often `compare` and `diff` find them, on a quiet machine
//! and beside a neighbour. Run `cargo xtask bench --only regressions`.

mod neighbour;
mod score;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hf_hub::HFClientSync;

use crate::score::Score;

const RUNS_A_SIDE: usize = 7;

/// A binary to set against `passes-base`, and the gate to try it at.
struct Change {
    binary: &'static str,
    fail_above: &'static str,
}

const CHANGES: [Change; 3] = [
    Change { binary: "passes-plus-20", fail_above: "10" },
    Change { binary: "passes-plus-5", fail_above: "2" },
    Change { binary: "passes-same", fail_above: "2" },
];

#[derive(Parser)]
struct Options {
    /// How often each change is tried, by each command and on each machine
    trials: u64,
    /// The tracewright binary
    #[arg(long)]
    command: PathBuf,
    /// A folder with all-MiniLM-L6-v2's model.safetensors, instead of downloading it
    #[arg(long)]
    model: Option<PathBuf>,
    /// Try only this command
    #[arg(long, value_parser = ["compare", "diff"])]
    only: Option<String>,
    /// How many passes a run has
    #[arg(long, default_value_t = 12)]
    passes: u32,
}

struct Bench {
    command: PathBuf,
    weights: PathBuf,
    passes: String,
    /// By command, machine and binary.
    scores: BTreeMap<(&'static str, &'static str, &'static str), Score>,
}

fn main() -> Result<()> {
    let Options { trials, command, model, only, passes } = Options::parse();
    let download = || {
        let hub = HFClientSync::new()?;
        hub.model("sentence-transformers", "all-MiniLM-L6-v2").download_file().filename("model.safetensors").send()
    };
    let weights = model.map_or_else(download, |folder| Ok(folder.join("model.safetensors")));
    let weights = weights.context("cannot download the model; pass --model FOLDER to use a local copy")?;
    let mut bench = Bench { command, weights, passes: passes.to_string(), scores: BTreeMap::new() };
    for trial in 1..=trials {
        eprintln!("trial {trial} of {trials}");
        bench.trial("quiet", only.as_deref())?;
        neighbour::beside(trial, || bench.trial("neighbour", only.as_deref()))?;
        if trial % 10 == 0 || trial == trials {
            bench.print();
        }
    }
    Ok(())
}

impl Bench {
    fn print(&self) {
        println!(
            "| command | machine | new binary | {} |\n|---|---|---|{}",
            Score::TITLES.join(" | "),
            "--:|".repeat(Score::TITLES.len())
        );
        for ((command, machine, binary), score) in &self.scores {
            println!("| {command} | {machine} | {binary} | {} |", score.cells().join(" | "));
        }
    }

    fn trial(&mut self, machine: &'static str, only: Option<&str>) -> Result<()> {
        if only != Some("diff") {
            for change in &CHANGES {
                let [base, new] = ["passes-base", change.binary].map(|binary| self.shell_command(binary));
                self.judge("compare", machine, change, &[base?, new?, "--time=10s".into()])?;
            }
        }
        if only != Some("compare") {
            let scratch = tempfile::tempdir()?;
            let log_dir = |binary: &str| scratch.path().join(binary).display().to_string();
            for _ in 0..RUNS_A_SIDE {
                for binary in ["passes-base"].into_iter().chain(CHANGES.iter().map(|change| change.binary)) {
                    self.save_run(binary, log_dir(binary).as_ref())?;
                }
            }
            for change in &CHANGES {
                self.judge("diff", machine, change, &[log_dir("passes-base"), log_dir(change.binary)])?;
            }
        }
        Ok(())
    }

    fn shell_command(&self, binary: &str) -> Result<String> {
        let program = env::current_exe()?.with_file_name(binary);
        Ok(shlex::try_join([&*program.to_string_lossy(), &*self.weights.to_string_lossy(), &self.passes])?)
    }

    fn save_run(&self, binary: &str, log_dir: &Path) -> Result<()> {
        let mut program = Command::new(env::current_exe()?.with_file_name(binary));
        let output = program.arg(&self.weights).arg(&self.passes).env("TRACEWRIGHT_DIR", log_dir).output()?;
        ensure!(output.status.success(), "{program:?}: {output:?}");
        Ok(())
    }

    fn judge(
        &mut self,
        verb: &'static str,
        machine: &'static str,
        change: &Change,
        arguments: &[String],
    ) -> Result<()> {
        let (mut command, began) = (Command::new(&self.command), Instant::now());
        let output = command.arg(verb).args(arguments).args(["--fail-above", change.fail_above, "--json"]).output()?;
        let diff = serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?}: {output:?}"))?;
        let score = self.scores.entry((verb, machine, change.binary)).or_default();
        score.add(&diff, change.binary != "passes-same", output.status.code() == Some(1), began.elapsed())
    }
}
