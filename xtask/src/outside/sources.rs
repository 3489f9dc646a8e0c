//! The working tree in the forms that users get it in, so that it is today's files that are checked.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

/// What Cargo gives a package that has no version, because it is not published.
const UNPUBLISHED: &str = "0.0.0";

pub fn git_url(checkout: &Shell, repository: &Path) -> Result<String> {
    let author = ["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"];
    cmd!(checkout, "git init --quiet {repository}").run()?;
    let git = || cmd!(checkout, "git --git-dir={repository}/.git --work-tree=. {author...}");
    git().args(["add", "--all"]).run()?;
    git().args(["commit", "--quiet", "--no-gpg-sign", "--message=snapshot"]).run()?;
    Ok(format!("file://{}", repository.display()))
}

/// Makes them stand in for the registry's, for all that is under `folder`. Returns the facade's version, and the
/// command's folder.
pub fn unpack_packages(checkout: &Shell, folder: &Path) -> Result<(String, PathBuf)> {
    // Verifying would build candle and the other profilers too. The caller builds what is published.
    cmd!(checkout, "cargo package --quiet --workspace --allow-dirty --no-verify --target-dir {folder}").run()?;
    let (mut patches, mut facade, mut command) = (String::from("[patch.crates-io]\n"), None, None);
    for archive in checkout.read_dir(folder.join("package"))? {
        let file = archive.file_name().unwrap_or_default().to_string_lossy();
        let Some(package) = file.strip_suffix(".crate").filter(|stem| !stem.ends_with(UNPUBLISHED)) else { continue };
        cmd!(checkout, "tar --extract --gzip --file {archive} --directory {folder}").quiet().run()?;
        let ((name, version), path) = (package.rsplit_once('-').context("no version")?, folder.join(package));
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            let is_included = checkout.read_file(path.join(licence)).ok() == Some(checkout.read_file(licence)?);
            ensure!(is_included, "{name} is packaged without {licence}: link it into the crate's folder");
        }
        match name {
            "tracewright" => facade = Some(version.to_owned()),
            "tracewright-cli" => command = Some(path.clone()),
            _ => {}
        }
        writeln!(patches, "{name} = {{ path = {path:?} }}")?;
    }
    checkout.write_file(folder.join(".cargo/config.toml"), patches)?;
    facade.zip(command).context("the facade or the command was not packaged")
}
