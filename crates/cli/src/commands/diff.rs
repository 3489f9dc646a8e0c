use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, RunSummary, Summary};

use crate::format::Format;
use crate::judgement::{self, GateFlags};
use crate::progress::Progress;
use crate::selection::Selection;
use crate::{discover, load};

#[derive(clap::Args)]
#[command(after_help = "Save five or more runs a side, taking turns. With one run a side the noise is unknown, \
    every row is inconclusive, and --fail-above fails on none. On a noisy machine, `compare` finds far smaller changes.")]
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
    selection: Selection,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (options, progress) = (arguments.selection.options(), Progress::start());
    let diff = Diff::between(&side(&arguments.base, &options, &progress)?, &side(&arguments.new, &options, &progress)?);
    drop(progress);
    let sides = || format!("{} and {}", arguments.base.display(), arguments.new.display());
    judgement::report(&diff, &arguments.gate.gate().judge(&diff).with_context(sides)?, &arguments.format)
}

fn side(path: &Path, options: &SummaryOptions, progress: &Progress) -> Result<Vec<RunSummary>> {
    let summarise = |run| {
        let summary = RunSummary::new(load::each_host(run, progress, |space| Summary::with_options(space, options))?);
        // An empty capture would pass any gate.
        let has_spans = summary.hosts.iter().any(|host| !host.summary.planes.is_empty());
        ensure!(has_spans, "{}: it holds no spans to compare", run.path.display());
        Ok(summary)
    };
    discover::runs(path, progress)?.iter().map(summarise).collect()
}
