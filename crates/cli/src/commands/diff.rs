use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;
use tracewright_analysis::diff::{DiffRow, Verdict};
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, RunSummary, Summary};

use crate::progress::Progress;
use crate::selection::Selection;
use crate::{discover, load, terminal};

#[derive(clap::Args)]
#[command(after_help = "Save five or more runs a side, taking turns. With one run a side the noise is unknown, \
    every row is inconclusive, and --fail-above fails on none.")]
pub struct Arguments {
    /// The runs before the change: a log folder, whose runs are repeats, or one run's folder or file
    #[arg(value_parser = super::local_path())]
    base: PathBuf,
    /// The runs after it
    #[arg(value_parser = super::local_path())]
    new: PathBuf,
    /// Exit with status 1 if any row is slower by more than this, and beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    diff: &'a Diff,
    /// The rows that `--fail-above` fails on.
    regressions: &'a [&'a DiffRow],
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (options, progress) = (arguments.selection.options(), Progress::start());
    let diff = Diff::between(&side(&arguments.base, &options, &progress)?, &side(&arguments.new, &options, &progress)?);
    drop(progress);
    let (base, new) = (arguments.base.display(), arguments.new.display());
    let can_judge = arguments.fail_above.is_none() || diff.rows.iter().any(|row| row.mean.is_some());
    ensure!(can_judge, "{base} and {new} have no row in common, so there is nothing to pass or fail");
    let regressions: Vec<_> = arguments.fail_above.iter().flat_map(|&percent| diff.regressions(percent)).collect();
    if arguments.json {
        terminal::print_json(&Json { diff: &diff, regressions: &regressions })?;
    } else {
        terminal::print(&diff.to_text(terminal::style()))?;
        if let Some(percent) = arguments.fail_above {
            terminal::print(&terminal::prose(&gate(&diff, &regressions, percent)))?;
        }
    }
    Ok(ExitCode::from(u8::from(!regressions.is_empty())))
}

fn side(path: &Path, options: &SummaryOptions, progress: &Progress) -> Result<Vec<RunSummary>> {
    let summarise = |run| {
        let summary = RunSummary::new(load::each_host(run, progress, |space| Summary::with_options(space, options))?);
        // An empty capture would pass any gate.
        let has_spans = summary.hosts.iter().any(|host| !host.summary.planes.is_empty());
        ensure!(has_spans, "{}: it holds no spans to compare", run.path.display());
        Ok(summary)
    };
    discover::runs(path)?.iter().map(summarise).collect()
}

fn gate(diff: &Diff, regressions: &[&DiffRow], percent: f64) -> String {
    if let [first, ..] = regressions {
        return format!(
            "failed: rows slower by more than {percent}%: {}. The first is {}",
            regressions.len(),
            first.path
        );
    }
    let means = diff.rows.iter().filter(|row| row.verdict != Verdict::Unchanged).filter_map(|row| row.mean);
    match means.filter(|mean| mean.interval_percent.is_none_or(|(_, high)| high > percent)).count() {
        0 => format!("passed: no matched row is slower by more than {percent}%."),
        rows => format!("not failed, but inconclusive: rows whose noise could hide more than {percent}%: {rows}."),
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    number.filter(|percent| (0.0..f64::INFINITY).contains(percent)).ok_or("expected a number from 0 up, such as 10")
}
