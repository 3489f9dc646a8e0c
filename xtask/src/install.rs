//! The `tracewright` binary, installed as users install it.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

pub fn from_checkout(shell: &Shell) -> Result<PathBuf> {
    let root = shell.current_dir().join("target/installed/path");
    cmd!(shell, "cargo install --quiet --force --locked --path crates/cli --root {root}").run()?;
    Ok(root.join("bin/tracewright"))
}

/// From a new repository of the working tree, so that it is today's files that are checked.
pub fn from_git(shell: &Shell) -> Result<PathBuf> {
    let (root, repository) = (shell.current_dir().join("target/installed/git"), tempfile::tempdir()?);
    let (repository, author) = (repository.path(), ["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"]);
    cmd!(shell, "git init --quiet {repository}").run()?;
    let git = || cmd!(shell, "git --git-dir={repository}/.git --work-tree=. {author...}");
    git().args(["add", "--all"]).run()?;
    git().args(["commit", "--quiet", "--no-gpg-sign", "--message=snapshot"]).run()?;
    cmd!(shell, "cargo install --quiet --force --debug --git file://{repository} --root {root} tracewright-cli")
        .run()?;
    Ok(root.join("bin/tracewright"))
}
