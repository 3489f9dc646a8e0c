//! The `tracewright` command and its Python contenders, each timed as a process of its own.

use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use wait4::Wait4;

use crate::measure::{Measurements, measurements, millis_since, reported};
use crate::workloads::{SPANS_A_STEP, Workload};

#[derive(Clone, Copy)]
pub enum Tool {
    Summary,
    /// It is measured right after a summary of the same file.
    Report,
    /// To this format.
    Convert(&'static str),
    /// A function of `python/contenders.py`.
    Python(&'static str),
}

pub struct Tools {
    pub command: PathBuf,
    pub python: PathBuf,
    /// Holds the captures, which all rounds share.
    pub scratch: tempfile::TempDir,
}

impl Tools {
    pub fn measure(&self, tool: Tool, workload: Workload, spans: u64) -> Result<Measurements> {
        let (file, scratch) = (self.file(workload, spans)?, tempfile::tempdir()?);
        let (output, mut command) = (scratch.path().join("output"), Command::new(&self.command));
        match tool {
            Tool::Summary => command.arg("summary").arg(&file).stdout(File::create(&output)?),
            Tool::Report => command.arg("report").arg(&file).arg("-o").arg(&output).stderr(Stdio::null()),
            Tool::Convert(format) => command.arg("convert").arg(&file).args(["--to", format, "-o"]).arg(&output),
            Tool::Python(contender) => {
                let mut python = Command::new(&self.python);
                python.env("JAX_PLATFORMS", "cpu").env("NO_GCE_CHECK", "true");
                python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/contenders.py"));
                return reported(python.arg(contender).arg(&file).arg(spans.to_string()));
            }
        };
        let summary = matches!(tool, Tool::Report).then(|| self.measure(Tool::Summary, workload, spans)).transpose()?;
        let start = Instant::now();
        let usage = command.spawn()?.wait4()?;
        let millis = millis_since(start);
        ensure!(usage.status.success(), "{command:?}: {}", usage.status);
        verify(tool, &output, spans)?;
        let bytes = file.metadata()?.len() as f64;
        let mut measured = measurements([
            ("ms", millis),
            ("file MB", bytes / 1e6),
            ("peak memory, × file", usage.rusage.maxrss as f64 / bytes),
        ]);
        if let Some(summary) = summary {
            measured.extend(measurements([
                ("summary ms", summary["ms"]),
                ("page MB", output.metadata()?.len() as f64 / 1e6),
            ]));
        }
        Ok(measured)
    }

    fn file(&self, workload: Workload, spans: u64) -> Result<PathBuf> {
        let log_dir = self.scratch.path().join(format!("{}-{spans}", name_of(workload)));
        if !log_dir.exists() {
            capture(workload, spans / SPANS_A_STEP, &log_dir)?;
        }
        let only_entry = |folder: &Path| anyhow::Ok(fs::read_dir(folder)?.next().context("nothing was saved")??.path());
        only_entry(&only_entry(&log_dir.join("plugins/profile"))?)
    }
}

fn name_of(workload: Workload) -> String {
    workload.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// In another process, since a child's peak memory starts from its parent's.
fn capture(workload: Workload, steps: u64, log_dir: &Path) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    let status = command.args(["capture", &name_of(workload), &steps.to_string()]).arg(log_dir).status()?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}

fn verify(tool: Tool, output: &Path, spans: u64) -> Result<()> {
    let mut lines = BufReader::new(File::open(output)?).lines().map_while(Result::ok);
    let is_whole = match tool {
        Tool::Summary => lines.any(|line| line.starts_with(&format!("events: {spans} kept"))),
        Tool::Report => lines.any(|line| line.contains(&format!("events: {spans} kept"))),
        Tool::Convert("chrome") => {
            lines.filter(|line| matches!(line.get(..9), Some(r#"{"ph":"X""# | r#"{"ph":"i""#))).count() as u64 == spans
        }
        // Two packets for each span, of at least 16 bytes.
        _ => output.metadata()?.len() > 32 * spans,
    };
    ensure!(is_whole, "not all {spans} events are in the output");
    Ok(())
}
