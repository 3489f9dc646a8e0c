use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, RunSummary, Summary};

use crate::discover::Run;
use crate::judgement::{self, GateFlags, Outputs};
use crate::progress::Progress;
use crate::selection::RowFlags;
use crate::sharing::{Readers, paths_apart};
use crate::{discover, load, nearest};

#[derive(clap::Args)]
#[command(after_help = "Save five or more runs a side, taking turns. With one run a side the noise is unknown, \
    every row is inconclusive, and --fail-above fails on none. On a noisy machine, `compare` finds far smaller changes.\n\n\
    Example:\n  \
    tracewright diff base new --warmup 1 --fail-above 10")]
pub struct Arguments {
    /// The runs before the change: a folder, whose runs or traces are repeats, or one run's folder or file
    #[arg(value_parser = super::local_path())]
    base: PathBuf,
    /// The runs after it
    #[arg(value_parser = super::local_path())]
    new: PathBuf,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    rows: RowFlags,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (options, progress) = (arguments.rows.options(), Progress::start());
    let (mut runs, new_runs) =
        (discover::runs(&arguments.base, &progress)?, discover::runs(&arguments.new, &progress)?);
    let readers = arguments.outputs.readers();
    let side = |runs| side(runs, &options, readers, &progress);
    let mut diff = Diff::between(&side(&runs)?, &side(&new_runs)?);
    let [base, new] = paths_apart([&arguments.base, &arguments.new]);
    let sides = format!("{base} and {new}");
    diff.set_sources(base, new);
    runs.extend(new_runs);
    drop(progress);
    let gate = arguments.gate.gate();
    judgement::report(&diff, &nearest::judge(&gate, &diff).context(sides.clone())?, &arguments.outputs, &sides, &runs)
}

fn side(runs: &[Run], options: &SummaryOptions, readers: Readers, progress: &Progress) -> Result<Vec<RunSummary>> {
    let summarise = |run| {
        let summary = RunSummary::new(load::each_host(run, false, readers, progress, |space| {
            Summary::with_options(space, options).map_err(|error| nearest::refusal(error, space, options))
        })?);
        // An empty capture would pass any gate.
        let has_spans = summary.hosts.iter().any(|host| !host.summary.planes.is_empty());
        ensure!(has_spans, "{}: it holds no spans to compare", run.path.display());
        Ok(summary)
    };
    runs.iter().map(summarise).collect()
}
