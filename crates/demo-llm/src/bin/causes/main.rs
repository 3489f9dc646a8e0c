//! Plants faults in the server under load, and scores what `tracewright slowest` says of each. It also measures what
//! recording costs. Run `cargo xtask bench --only causes`.

#[path = "../../../../../tests/src/bin/servers/cgroup.rs"]
mod cgroup;
mod costs;
mod load;
mod server;
mod trials;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::server::Server;

#[derive(Parser)]
struct Options {
    /// How often each fault is planted
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The tracewright binary
    #[arg(long)]
    command: PathBuf,
    /// A folder with the model's files, instead of downloading them
    #[arg(long)]
    model: Option<PathBuf>,
    /// Where to keep the snapshot that each trial was scored on
    #[arg(long)]
    keep: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    // Declared first, so that it is removed after the server has ended.
    let cgroup = cgroup::Cgroup::create();
    let server = Server::start(options.model.as_deref())?;
    let cgroup = cgroup
        .as_ref()
        .map_err(|error| format!("{error:#}"))
        .and_then(|cgroup| cgroup.take_in(server.id()).map(|()| cgroup).map_err(|error| format!("{error:#}")));
    trials::run(&server, cgroup, &options)?;
    costs::of_recording(&server, 6 * options.rounds)?;
    drop(server);
    costs::of_vitals()
}
