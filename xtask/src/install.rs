use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

/// The `tracewright` binary, installed from the checkout.
pub fn command(shell: &Shell) -> Result<PathBuf> {
    let root = shell.current_dir().join("target/installed");
    cmd!(shell, "cargo install --quiet --force --locked --path crates/cli --root {root}").run()?;
    Ok(root.join("bin/tracewright"))
}
