//! The flags and the output that `diff` and `compare` share.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;
use tracewright_analysis::diff::{DiffRow, Gate, Outcome, Whole};
use tracewright_analysis::internal::{comparison_findings, comparison_text};
use tracewright_analysis::{Diff, Finding};
use tracewright_report::page_of_comparison;

use crate::discover::Run;
use crate::format::Format;
use crate::sharing::Readers;
use crate::{output, terminal};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("failing").multiple(true)))]
pub struct GateFlags {
    /// Exit with status 1 if the program or any row is slower by more than this, and beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent, group = "failing")]
    fail_above: Option<f64>,
    /// Exit with status 1 if a row's noise could hide a change above --fail-above, or else above 5%
    #[arg(long, group = "failing")]
    require_verdict: bool,
    /// Fail only on rows with this name, or whose path ends so, as 'mlp > linear'. Repeat it for more
    #[arg(long = "gate", value_name = "NAME", requires = "failing")]
    names: Vec<String>,
    /// Fail only on rows that take at least this much of the time, with their children
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "failing")]
    min_share: Option<f64>,
}

impl GateFlags {
    pub fn gate(&self) -> Gate {
        let mut gate = Gate::default();
        gate.fail_above = self.fail_above;
        gate.names = self.names.clone();
        gate.min_share_percent = self.min_share.unwrap_or(0.0);
        gate.requires_verdict = self.require_verdict;
        gate
    }
}

#[derive(clap::Args)]
pub struct Outputs {
    /// Show 50 rows of each change and 15 others, and not only what fits a screen
    #[arg(long)]
    full: bool,
    /// Show the first N rows of each verdict; a gate still judges all [default: all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    format: Format,
    /// Also write a page to share, with each row's change and its interval
    #[arg(long, value_name = "FILE", value_parser = page_path)]
    html: Option<PathBuf>,
}

impl Outputs {
    /// One analysis serves the page and what is printed.
    pub fn readers(&self) -> Readers {
        self.format.sharing.readers(self.format.markdown || self.html.is_some())
    }
}

#[derive(Serialize)]
struct Json<'a> {
    findings: Vec<Finding>,
    #[serde(flatten)]
    diff: Diff,
    regressions: &'a [&'a DiffRow],
    undecided: &'a [&'a DiffRow],
    slower_whole: &'a [&'a Whole],
}

/// Prints the comparison, and gives the exit status. `sides` says what was compared, and `inputs` are its files.
pub fn report(diff: &Diff, outcome: &Outcome<'_>, outputs: &Outputs, sides: &str, inputs: &[Run]) -> Result<ExitCode> {
    let (format, top) = (&outputs.format, outputs.top);
    if format.json {
        terminal::print_json(&Json {
            findings: comparison_findings(diff, outcome),
            diff: top_rows(diff, top.unwrap_or(usize::MAX)),
            regressions: &outcome.regressions,
            undecided: &outcome.undecided,
            slower_whole: &outcome.slower_whole,
        })?;
    } else {
        terminal::print(&comparison_text(diff, outcome, top, format.style_of_result(outputs.full || top.is_some())))?;
    }
    if let Some(path) = &outputs.html {
        output::write_page(path, inputs, &page_of_comparison(sides, diff, outcome))?;
    }
    Ok(ExitCode::from(u8::from(outcome.fails())))
}

fn top_rows(diff: &Diff, top: usize) -> Diff {
    let by_verdict = diff.rows.chunk_by(|a, b| a.verdict == b.verdict);
    let mut shown = diff.clone();
    shown.rows = by_verdict.flat_map(|rows| rows.iter().take(top)).cloned().collect();
    shown
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    number.filter(|percent| (0.0..f64::INFINITY).contains(percent)).ok_or("expected a number from 0 up, such as 10")
}

/// A comparison can take long, so a page that could not be written afterwards is refused first.
fn page_path(text: &str) -> Result<PathBuf> {
    ensure!(text != output::STANDARD_OUTPUT, "standard output has the comparison's text, so name a file");
    let path = tracewright_session::internal::local_path(Path::new(text))?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    ensure!(!path.is_dir(), "that is a folder; name a file in it");
    Ok(path)
}
