//! Checks against other people's tools and files.

use std::path::{PathBuf, absolute};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{install, python};

#[derive(clap::Args)]
pub struct Options {
    /// The folder of real files, which holds xspace/
    #[arg(long)]
    data: PathBuf,
    /// A folder with all-MiniLM-L6-v2, instead of downloading it
    #[arg(long)]
    model: Option<PathBuf>,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let foreign = absolute(&options.data)?.join("xspace");
    ensure!(foreign.is_dir(), "{} is not a folder: --data must name the folder that holds xspace/", foreign.display());
    let python = python::environment(shell, "interop", "tests/interop/requirements.txt")?;
    let profiles = shell.current_dir().join("target/interop");
    shell.remove_path(&profiles)?;

    let rust = ["run", "--quiet", "--release", "-p"];
    cmd!(shell, "cargo {rust...} tracewright-tests --bin read-foreign -- {foreign}").run()?;
    cmd!(shell, "cargo {rust...} tracewright-tests --bin write-profiles -- {profiles}").run()?;
    for example in ["quickstart", "device_queue"] {
        cmd!(shell, "cargo {rust...} tracewright --example {example} -- {profiles}/{example}").run()?;
    }
    let model = options.model.as_ref().map(absolute).transpose()?;
    let model = model.iter().flat_map(|folder| ["--model".as_ref(), folder.as_os_str()]);
    cmd!(shell, "cargo {rust...} tracewright-demo-bert -- --logdir {profiles}/bert --timed-pairs 20 {model...}")
        .run()?;

    let (command, from_git) = (install::from_checkout(shell)?, install::from_git(shell)?);
    cmd!(
        shell,
        "{python} -m pytest -q -p no:cacheprovider tests/interop --profiles={profiles} --foreign={foreign}
         --command={command} --command-from-git={from_git}"
    )
    .env("JAX_PLATFORMS", "cpu")
    .env("NO_GCE_CHECK", "true")
    .run()?;
    Ok(())
}
