//! Virtual environments with pinned packages, kept under target/.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

/// The interpreter of an environment that holds exactly `requirements`, a file
/// in which every package is pinned.
pub fn environment(shell: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = shell.current_dir().join("target/python").join(name);
    let (python, receipt) = (folder.join("bin/python"), folder.join("installed.txt"));
    let wanted = shell.read_file(requirements)?;
    if shell.read_file(&receipt).ok().as_ref() != Some(&wanted) {
        cmd!(shell, "python3 -m venv --clear {folder}").run()?;
        cmd!(shell, "{python} -m pip install --quiet --no-deps --requirement {requirements}").run()?;
        shell.write_file(receipt, wanted)?;
    }
    Ok(python)
}
