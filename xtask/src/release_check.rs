//! The checks that are slow and seldom change. CI leaves them out, so run this before a release.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::promises::RELEASED;
use crate::{interop, outside};

const SEMVER_CHECKS: &str = "cargo-semver-checks@0.48.0";
/// These are now re-exported from another crate, which cargo-semver-checks takes for a removal. `cargo xtask promises`
/// resolves their old paths, and tests/tests/moved_types.rs checks their traits.
const MOVED: [&str; 5] = [
    "struct tracewright_prometheus::Listener",
    "struct tracewright_remote::Listener",
    "struct tracewright_traceme::recording::Thread",
    "enum tracewright_traceme::Value",
    "enum tracewright_xplane::Value",
];
/// The targets' standard libraries must be of the compiler's own version, so all three come from conda-forge.
const CROSS_RUST: &str = "1.94.0";
const MACOS: &str = "aarch64-apple-darwin";
const AARCH64: &str = "aarch64-unknown-linux-gnu";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    inputs: interop::Inputs,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Part {
    /// Compare every crate's public API with the released commit's
    Api,
    /// Build each crate with no feature that only a sibling asks for
    Alone,
    /// Use the crates and the command from outside the checkout
    Outside,
    /// Test the clock and the memory that macOS and Windows get
    Portable,
    /// Type-check for macOS, and run the recorder's tests on aarch64 under qemu
    Platforms,
    /// Fill the default memory budget with each kind of content
    Memory,
    /// Take a million stack samples amid allocation, panics, new threads, forks and `dlopen`
    Storm,
    /// Run the checks against other tools, with the BERT demo among the profiles
    Bert,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let all = <Part as clap::ValueEnum>::value_variants();
    for part in all.iter().filter(|part| options.only.is_empty() || options.only.contains(part)) {
        println!("\n== {part:?}");
        match part {
            Part::Api => compare_api(shell),
            Part::Alone => build_each_alone(shell),
            Part::Outside => outside::run(shell),
            Part::Portable => test_portable(shell),
            Part::Platforms => check_platforms(shell),
            Part::Memory => test_memory(shell),
            Part::Storm => test_storm(shell),
            Part::Bert => interop::run(shell, &options.inputs, true),
        }
        .with_context(|| format!("the part {part:?} failed"))?;
    }
    Ok(())
}

/// The folders of the crates that are published.
fn published(shell: &Shell) -> Result<Vec<PathBuf>> {
    let is_published = |folder: &PathBuf| {
        shell.read_file(folder.join("Cargo.toml")).is_ok_and(|manifest| !manifest.contains("\npublish = false"))
    };
    Ok(shell.read_dir("crates")?.into_iter().filter(is_published).collect())
}

fn compare_api(shell: &Shell) -> Result<()> {
    let tools = shell.current_dir().join("target/tools/semver-checks");
    // It runs for seconds and builds for minutes, so it is only lightly optimised.
    cmd!(shell, "cargo install --quiet --locked --root {tools} {SEMVER_CHECKS}")
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1")
        .run()?;
    let released = cmd!(shell, "git ls-tree --name-only {RELEASED}:crates").read()?;
    let names = published(shell)?.into_iter().filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
    let new_crates = names
        .filter(|name| released.lines().all(|old| old != name))
        .map(|name| format!("--exclude=tracewright-{name}"));
    let program = tools.join("bin/cargo-semver-checks");
    let check = cmd!(
        shell,
        "{program} semver-checks --workspace --all-features --baseline-rev {RELEASED} --release-type minor {new_crates...}"
    );
    let output = check.ignore_status().output()?;
    let findings = String::from_utf8(output.stdout)?;
    let progress = String::from_utf8(output.stderr)?;
    println!("{progress}");

    let failures =
        findings.split("Failed in:\n").skip(1).flat_map(|rest| rest.lines().take_while(|line| !line.is_empty()));
    let (moved, broken): (Vec<_>, Vec<_>) = failures
        .partition(|failure| MOVED.iter().any(|item| failure.trim().starts_with(&format!("{item}, previously in"))));
    ensure!(broken.is_empty(), "the released API has changed:\n{findings}");
    ensure!(
        !progress.contains("error:") && (output.status.success() || !moved.is_empty()),
        "the comparison did not finish"
    );
    println!("The only differences are {} items that have moved to another crate.", moved.len());
    Ok(())
}

fn build_each_alone(shell: &Shell) -> Result<()> {
    for folder in published(shell)? {
        cmd!(shell, "cargo check --quiet --manifest-path {folder}/Cargo.toml").run()?;
    }
    Ok(())
}

fn test_portable(shell: &Shell) -> Result<()> {
    let portable = shell.clone();
    portable.set_var("RUSTFLAGS", "--cfg tracewright_portable --deny warnings");
    portable.set_var("CARGO_TARGET_DIR", "target/portable");
    cmd!(portable, "cargo check --quiet --package tracewright --all-features").run()?;
    cmd!(portable, "cargo test --quiet --tests -p tracewright-traceme -p tracewright-xplane -p tracewright-service")
        .run()?;
    Ok(())
}

fn check_platforms(shell: &Shell) -> Result<()> {
    let prefix = shell.current_dir().join(format!("target/tools/cross-{CROSS_RUST}"));
    if !prefix.join("bin/cargo").exists() {
        let packages = ["rust", &format!("rust-std-{MACOS}"), &format!("rust-std-{AARCH64}")]
            .map(|name| format!("{name}={CROSS_RUST}"));
        cmd!(shell, "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge {packages...}").run()?;
    }
    for program in ["aarch64-linux-gnu-gcc", "qemu-aarch64"] {
        cmd!(shell, "{program} --version")
            .ignore_stdout()
            .run()
            .context("this needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user")?;
    }
    let cross = shell.clone();
    cross.set_var("PATH", format!("{}/bin:{}", prefix.display(), shell.var("PATH")?));
    cross.set_var("CARGO_TARGET_DIR", "target/cross");
    cross.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    cross.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    let cargo = prefix.join("bin/cargo");
    cmd!(cross, "{cargo} check --quiet --locked --target {MACOS} -p tracewright -p tracewright-cli --all-features")
        .run()?;
    cmd!(cross, "{cargo} check --quiet --locked --target {AARCH64} -p tracewright-stacks").run()?;
    cmd!(cross, "{cargo} test --quiet --locked --release --target {AARCH64} --no-fail-fast --tests -p tracewright-record -p tracewright-traceme").run()?;
    Ok(())
}

fn test_storm(shell: &Shell) -> Result<()> {
    let test = cmd!(shell, "cargo test --quiet --release -p tracewright-tests --test stacks");
    Ok(test.env("STORM_TEST_SAMPLES", "1000000").run()?)
}

fn test_memory(shell: &Shell) -> Result<()> {
    let test = cmd!(shell, "cargo test --quiet --release -p tracewright-tests --test memory -- --nocapture");
    Ok(test.env("MEMORY_TEST_BUDGET_MIB", "256").run()?)
}
