//! Generates servers that know why their slow request was slow, and scores what `tracewright slowest` says of them.
//!
//! ```text
//! servers run SEED FOLDER                     one server, which leaves its profile and truth.json in FOLDER
//! servers score FIRST COUNT FOLDER COMMAND    so many from the seed FIRST on; those already in FOLDER do not run again
//! ```

#[cfg(target_os = "linux")]
mod cgroup;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod plan;
#[cfg(target_os = "linux")]
mod score;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod trial;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        #[cfg(target_os = "linux")]
        ["run", seed, folder] => trial::run(&plan::Plan::of(seed.parse()?), folder.as_ref()),
        #[cfg(target_os = "linux")]
        ["score", first, count, folder, command] => {
            score::run(first.parse()?, count.parse()?, folder.as_ref(), command.as_ref())
        }
        _ => anyhow::bail!("usage, on Linux: servers run SEED FOLDER, or servers score FIRST COUNT FOLDER COMMAND"),
    }
}
