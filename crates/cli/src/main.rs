//! The `tracewright` command.

mod capturing;
mod commands;
mod discover;
mod format;
mod incidents;
mod input;
mod judgement;
mod load;
mod memory;
mod nearest;
mod output;
mod parquet;
mod progress;
mod selection;
mod sharing;
mod terminal;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::commands::{
    capture, compare, completions, convert, diff, listen, recover, report, slowest, snapshot, summary,
};

/// Answers from profiles: Tracewright's, PyTorch's, JAX's, TensorFlow's, ONNX Runtime's, tracing-chrome's and Arm NN's.
#[derive(Parser)]
#[command(name = "tracewright", version, max_term_width = 120)]
#[command(
    after_help = "The exit status is 0 for success, 1 for a gate that diff or compare failed, and 2 for any error.\n\n\
    Examples:\n  \
    TRACEWRIGHT_DIR=logs ./program\n  \
    tracewright summary logs"
)]
enum Command {
    /// Say where the time went
    Summary(summary::Arguments),
    /// Say why the slowest steps or requests were slow
    Slowest(slowest::Arguments),
    /// Group the slow requests, hangs and crashes in folders of snapshots
    Incidents(commands::incidents::Arguments),
    /// Write a page to share, with findings and charts
    Report(report::Arguments),
    /// Say what a change made slower or faster, from saved runs
    Diff(diff::Arguments),
    /// Run two programs in lockstep, and say what the second does slower or faster
    Compare(compare::Arguments),
    /// Write a profile in another viewer's format, or as tables for SQL
    Convert(convert::Arguments),
    /// Capture running programs, Tracewright's or JAX's, at the same moment
    Capture(capture::Arguments),
    /// Fetch the recent past from running programs' flight recorders
    Snapshot(snapshot::Arguments),
    /// Save the rings of programs that crashed or were killed, and say what they were doing
    Recover(recover::Arguments),
    /// Capture programs that speak Arm NN's profiling protocol
    Listen(listen::Arguments),
    /// Print a script with which a shell completes these commands and their flags
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    memory::ALLOCATOR.return_large_blocks();
    let outcome = match Command::parse() {
        Command::Summary(arguments) => summary::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Slowest(arguments) => slowest::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Incidents(arguments) => commands::incidents::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Report(arguments) => report::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Capture(arguments) => capture::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Snapshot(arguments) => snapshot::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Recover(arguments) => recover::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Listen(arguments) => listen::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Completions(arguments) => completions::run(&arguments, Command::command()).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        terminal::tell(&format!("error: {error:#}"));
        ExitCode::from(2)
    })
}
