//! Times Tracewright beside the clock and other profilers. Run `cargo xtask bench`.
//!
//! Each case runs in a fresh process, so that a first capture really is one. A
//! round runs every case once, and the figures are means over the rounds.

mod cases;
mod measure;
mod ours;
mod peers;
mod report;

use std::env;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::cases::{CASES, Case, Runner};
use crate::measure::{Job, Measurements};
use crate::report::Results;

#[derive(Parser)]
struct Options {
    /// How often each case runs
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(2..))]
    rounds: u32,
    /// The program built from tensorflow/contender.cc
    #[arg(long)]
    tensorflow: Option<PathBuf>,
    /// Run this one case here and print its measurements, as under a profiler
    #[arg(long)]
    case: Option<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(name) = &options.case {
        return run_here(name);
    }
    let mut cases: Vec<_> =
        CASES.iter().filter(|case| matches!(case.runner, Runner::Rust(_)) || options.tensorflow.is_some()).collect();
    let mut results = Results::default();
    for round in 1..=options.rounds {
        eprintln!("round {round} of {}", options.rounds);
        for case in &cases {
            results.add(case.name, run_in_child(case, options.tensorflow.as_deref()).context(case.name)?);
        }
        // So that no case always comes after the same one.
        cases.sort_by_key(|case| BuildHasherDefault::<DefaultHasher>::default().hash_one((round, case.name)));
    }
    results.print();
    Ok(())
}

fn run_here(name: &str) -> Result<()> {
    let case = CASES.iter().find(|case| case.name == name);
    let Some(&Case { runner: Runner::Rust(run), spans, .. }) = case else {
        anyhow::bail!("no Rust case is called {name:?}")
    };
    let scratch = tempfile::tempdir()?;
    println!("{}", serde_json::to_string(&run(&Job { spans, scratch: scratch.path() })?)?);
    Ok(())
}

fn run_in_child(case: &Case, tensorflow: Option<&Path>) -> Result<Measurements> {
    let output = match case.runner {
        Runner::Rust(_) => Command::new(env::current_exe()?).args(["--case", case.name]).output()?,
        Runner::TensorFlow(name) => {
            let (program, scratch) = (tensorflow.context("no contender was built")?, tempfile::tempdir()?);
            Command::new(program).args([name, &case.spans.to_string()]).arg(scratch.path()).output()?
        }
    };
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
