//! Times Tracewright beside the clock, other profilers and other readers. Run `cargo xtask bench`.
//!
//! Each case runs in a fresh process, so that a first capture really is one. A
//! round runs every case once, and the figures are means over the rounds.

mod allocator;
mod arm;
mod beside_logs;
mod bridge;
mod cases;
mod command;
mod flight;
mod headline;
mod measure;
mod ours;
mod peers;
mod report;
mod ring;
mod ring_file;
mod sampled_profile;
mod server;
mod span_seconds;
mod stacks;
mod stalls;
mod statistics;
mod statistics_peers;
mod step;
mod totals;
mod workloads;

use std::env;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;

use crate::cases::{CASES, Case, Part, Runner};
use crate::command::Tools;
use crate::measure::{Job, Measurements, reported};
use crate::report::Results;
use crate::workloads::Workload;

#[derive(Parser)]
enum Task {
    /// Run every case, and print the means
    Rounds(Rounds),
    /// Run one case of spans or counters here and print its measurements, as under a profiler
    Case { name: String },
    /// Save one run of a program
    Capture { workload: Workload, steps: u64, log_dir: PathBuf },
}

#[derive(clap::Args)]
struct Rounds {
    /// How often each case runs
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    count: u32,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// The program built from tensorflow/contender.cc
    #[arg(long)]
    tensorflow: Option<PathBuf>,
    /// The tracewright binary
    #[arg(long)]
    command: PathBuf,
    /// An interpreter that has JAX and XProf
    #[arg(long)]
    python: PathBuf,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Rounds(rounds) => run_rounds(rounds),
        Task::Case { name } => run_here(&name),
        Task::Capture { workload, steps, log_dir } => workloads::capture(workload, steps, &log_dir),
    }
}

fn run_rounds(Rounds { count, only, tensorflow, command, python }: Rounds) -> Result<()> {
    let tools = Tools { command, python, scratch: tempfile::tempdir()? };
    let can_run = |case: &&Case| !matches!(case.runner, Runner::TensorFlow(_)) || tensorflow.is_some();
    let mut cases: Vec<_> =
        CASES.iter().filter(can_run).filter(|case| only.is_empty() || only.contains(&case.part())).collect();
    let mut results = Results::default();
    for round in 1..=count {
        eprintln!("round {round} of {count}");
        for case in &cases {
            results.add(case.name, run_in_child(case, tensorflow.as_deref(), &tools).context(case.name)?);
        }
        // So that no case always comes after the same one.
        cases.sort_by_key(|case| BuildHasherDefault::<DefaultHasher>::default().hash_one((round, case.name)));
    }
    results.print();
    println!();
    headline::print(&results);
    Ok(())
}

fn run_here(name: &str) -> Result<()> {
    let case = CASES.iter().find(|case| case.name == name);
    let Some(&Case { runner: Runner::Rust(_, run), spans, .. }) = case else {
        anyhow::bail!("no Rust case is called {name:?}")
    };
    let scratch = tempfile::tempdir()?;
    println!("{}", serde_json::to_string(&run(&Job { spans, scratch: scratch.path() })?)?);
    Ok(())
}

fn run_in_child(case: &Case, tensorflow: Option<&Path>, tools: &Tools) -> Result<Measurements> {
    match case.runner {
        Runner::Rust(..) => reported(Command::new(env::current_exe()?).args(["case", case.name])),
        Runner::TensorFlow(name) => {
            let (program, scratch) = (tensorflow.context("no contender was built")?, tempfile::tempdir()?);
            reported(Command::new(program).args([name, &case.spans.to_string()]).arg(scratch.path()))
        }
        Runner::Reader(tool, workload) => tools.measure(tool, workload, case.spans),
    }
}
