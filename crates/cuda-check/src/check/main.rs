//! Confirms the tracer on a real GPU, with a verdict for each check. `cargo xtask cuda-check` builds it.

mod cost;
mod endings;
mod gpu;
mod raw;
mod timeline;
mod work;

use std::path::PathBuf;
use std::process::{self, Command, ExitCode};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Parser, Subcommand};

use crate::gpu::Gpu;

/// Returns its figures in words, or what is wrong.
type Check = fn(&Options) -> Result<String>;

const CHECKS: [(&str, Check); 17] = [
    ("streams", work::two_streams),
    ("threads", work::two_threads),
    ("copies", work::copies),
    ("graphs", work::graphs),
    ("whole-graphs", work::whole_graphs),
    ("runtime", work::runtime),
    ("idle", work::after_idling),
    ("unfinished", work::unfinished_work),
    ("stop-in-wait", work::stop_during_wait),
    ("kept", work::kept_request),
    ("kill", endings::kill),
    ("exit", endings::exit),
    ("fork", endings::fork),
    ("subscriber", endings::second_subscriber),
    ("records", raw::record),
    ("cost", cost::of_a_launch),
    ("growth", cost::growth),
];

/// Checks Tracewright's tracer on this machine's first GPU, which nothing else should be using
#[derive(Parser)]
struct Options {
    /// Run only these checks
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(CHECKS.map(|(name, _)| name)))]
    only: Vec<String>,
    /// A folder for CUPTI's raw records, and for the ring of the process that is killed
    #[arg(long)]
    save: Option<PathBuf>,
    /// How long `idle` launches nothing
    #[arg(long, default_value_t = 60)]
    idle_seconds: u64,
    /// How long `growth` launches all that it can
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..))]
    growth_seconds: u64,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    /// Have a CUPTI walk saved records, without a GPU
    Walk { library: PathBuf, recording: PathBuf },
    /// Print the offsets that the tracer reads CUPTI's structures at, as JSON
    Offsets,
    #[command(hide = true)]
    One { check: String },
    #[command(hide = true)]
    Host { ending: endings::Ending },
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    match &options.part {
        None => return run_checks(&options),
        Some(Part::Walk { library, recording }) => raw::walk(library, recording)?,
        Some(Part::Offsets) => println!("{:#}", raw::offsets()),
        Some(Part::Host { ending }) => endings::host(*ending)?,
        Some(Part::One { check }) => {
            let (_, check) = CHECKS.iter().find(|(name, _)| name == check).context("no such check")?;
            // A check that hangs fails.
            let limit = Duration::from_secs(60 + options.idle_seconds.max(options.growth_seconds));
            thread::spawn(move || {
                thread::sleep(limit);
                eprintln!("it has not ended within {limit:?}");
                process::abort();
            });
            println!("{}", check(&options)?);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Each check has a process of its own, since CUPTI leaves its mark on one.
fn run_checks(options: &Options) -> Result<ExitCode> {
    let version = tracewright_cupti::internal::cupti()?.version;
    println!("{}, and CUPTI {version}", Gpu::open()?.describe()?);
    options.save.iter().try_for_each(fs::create_dir_all)?;
    let mut code = ExitCode::SUCCESS;
    for (name, _) in
        CHECKS.iter().filter(|(name, _)| options.only.is_empty() || options.only.iter().any(|only| only == name))
    {
        let output = Command::new(env::current_exe()?).args(env::args_os().skip(1)).args(["one", name]).output()?;
        if output.status.success() {
            print!("pass  {name}: {}", String::from_utf8_lossy(&output.stdout));
        } else {
            println!("FAIL  {name}: {}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}
