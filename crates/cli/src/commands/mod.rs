pub mod capture;
pub mod compare;
pub mod completions;
pub mod convert;
pub mod diff;
pub mod incidents;
pub mod listen;
pub mod recover;
pub mod report;
pub mod slowest;
pub mod snapshot;
pub mod summary;

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

const PATH_HELP: &str = "An .xplane.pb file, a Chrome trace or an Arm capture file, gzipped or not, or a folder of runs \
                         (its newest). Several are one run, and another profiler's trace is joined to ours";

/// The run that a command reads.
#[derive(clap::Args)]
struct RunFlags {
    #[arg(value_name = "PATH", required = true, help = PATH_HELP, value_parser = local_path())]
    paths: Vec<PathBuf>,
    /// Show each library, process and trace by itself, instead of adding them up
    #[arg(long)]
    apart: bool,
}

/// An entry of a list in JSON.
#[derive(serde::Serialize)]
struct OnHost<'a, T> {
    host: &'a str,
    #[serde(flatten)]
    entry: &'a T,
}

/// Joins one list of each host's result.
fn by_host<'a, R: 'a, T>(hosts: impl Iterator<Item = (&'a String, &'a R)>, list: fn(&R) -> &[T]) -> Vec<OnHost<'a, T>> {
    hosts.flat_map(|(host, result)| list(result).iter().map(move |entry| OnHost { host, entry })).collect()
}

/// Reads a path with `~` as the home folder, and refuses a URL.
fn local_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| tracewright_session::internal::local_path(&path))
}
