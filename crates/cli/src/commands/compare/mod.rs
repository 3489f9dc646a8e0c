//! Runs two programs in lockstep, pair after pair, and judges them as `diff` does.

#[cfg(unix)]
mod group;
#[cfg(unix)]
mod orphans;
#[cfg(unix)]
mod pair;
#[cfg(unix)]
mod plan;
#[cfg(unix)]
mod program;
#[cfg(unix)]
mod series;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use tracewright_analysis::internal::differences_of_commands;

use crate::judgement::{self, GateFlags, Outputs};
use crate::nearest;
use crate::selection::RowFlags;
use crate::sharing::Readers;

const MAX_TIME: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
#[command(after_help = "Each program calls tracewright::init(), and has steps: `step!`, or the `tracing` spans that \
    --root names. The two take turns step by step, so both meet the same noise.\n\n\
    Example:\n  \
    tracewright compare 'old/bench --tokens 64' 'new/bench --tokens 64' --fail-above 3 --min-share 1")]
#[cfg_attr(not(unix), allow(dead_code))]
pub struct Arguments {
    /// The shell command that runs the program before the change
    base: String,
    /// The command that runs it after the change
    new: String,
    /// Stop after this long, unless the answer is decisive sooner
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = time)]
    time: Duration,
    /// Keep the runs in DIR/base and DIR/new
    #[arg(short, long, value_name = "DIR", value_parser = super::local_path())]
    output: Option<PathBuf>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    rows: RowFlags,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let gate = arguments.gate.gate();
    let mut diff = series::run(arguments, &gate)?;
    // A page and Markdown have only what tells the commands apart, since those may hold secrets.
    let [base, new] =
        differences_of_commands([&arguments.base, &arguments.new], arguments.outputs.readers() == Readers::Trusted);
    diff.set_sources(base, new);
    judgement::report(
        &diff,
        &nearest::judge(&gate, &diff).context(BOTH_PROGRAMS)?,
        &arguments.outputs,
        "Two programs in lockstep",
        &[],
    )
}

/// What an error of the gate is about.
const BOTH_PROGRAMS: &str = "the two programs";

#[cfg(not(unix))]
mod series {
    pub(super) fn run(
        _: &super::Arguments,
        _: &tracewright_analysis::diff::Gate,
    ) -> anyhow::Result<tracewright_analysis::Diff> {
        anyhow::bail!("compare needs Unix; save runs with TRACEWRIGHT_DIR, and use diff")
    }
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero() && *time <= MAX_TIME);
    time.ok_or("expected a duration of up to a day, such as 30s or 2m")
}
