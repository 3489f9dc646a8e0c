//! The checks that are slow and seldom change. CI leaves them out, so run this before a release.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{interop, outside};

/// The targets' standard libraries must be of the compiler's own version, so all three come from conda-forge.
const CROSS_RUST: &str = "1.94.0";
const MACOS: &str = "aarch64-apple-darwin";
const AARCH64: &str = "aarch64-unknown-linux-gnu";
/// These are linked into each program, since tests start some with an empty environment. Call sites and the like are
/// leaked on purpose, some tests ask for more memory than there is, and some must die of their own SIGSEGV. The bridge
/// tells a future's span by its not being on the stack, so locals must stay there.
const SANITIZER_OPTIONS: &str = r#"
    #[unsafe(no_mangle)]
    extern "C" fn __asan_default_options() -> *const u8 {
        "detect_leaks=0:allocator_may_return_null=1:handle_segv=0:detect_stack_use_after_return=0\0".as_ptr()
    }"#;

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
    /// Run the tests of the crates with `unsafe` under AddressSanitizer
    Sanitizer,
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
    /// Record a billion spans into the default ring, and check what is known of them
    Billion,
    /// Take a million stack samples amid allocation, panics, new threads, forks and `dlopen`
    Storm,
    /// Run the checks against other tools, with PyTorch among the hosts and the BERT demo among the profiles
    Bert,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let all = <Part as clap::ValueEnum>::value_variants();
    for part in all.iter().filter(|part| options.only.is_empty() || options.only.contains(part)) {
        println!("\n== {part:?}");
        match part {
            Part::Sanitizer => test_under_sanitizer(shell),
            Part::Alone => build_each_alone(shell),
            Part::Outside => outside::run(shell),
            Part::Portable => test_portable(shell),
            Part::Platforms => check_platforms(shell),
            Part::Memory => test_memory(shell),
            Part::Billion => test_billion(shell),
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

fn test_under_sanitizer(shell: &Shell) -> Result<()> {
    let host = cmd!(shell, "rustc --print host-tuple").read()?;
    let options = shell.current_dir().join("target/sanitizer-options.o");
    cmd!(shell, "rustc --edition 2024 --crate-type lib --emit obj -O -o {options} -").stdin(SANITIZER_OPTIONS).run()?;
    let sanitized = shell.clone();
    // The stable toolchain has the sanitizer's runtime, and only its flag is unstable.
    sanitized.set_var("RUSTC_BOOTSTRAP", "1");
    sanitized.set_var("CARGO_ENCODED_RUSTFLAGS", format!("-Zsanitizer=address\x1f-Clink-arg={}", options.display()));
    sanitized.set_var("CARGO_TARGET_DIR", "target/sanitizer");
    let unfit = [
        // These measure resident memory, to which the sanitizer adds its own.
        "--skip=memory_stays_within_the_budget",
        "--skip=a_leak_comes_first_beside",
        // Its forked children can inherit a lock of the sanitizer's allocator. The part `storm` runs it.
        "--skip=samples_amid_allocation",
        // These run builds of their own.
        "--skip=a_logger_gets_the_same_lines",
        "--skip=a_panic_that_aborts_saves",
    ];
    let test = |targets: &[String]| {
        cmd!(sanitized, "cargo test --quiet --no-fail-fast --target {host} {targets...} --").args(unfit).run()
    };
    let own = ["process", "traceme", "ring", "tracing", "setup", "stacks", "heap"];
    test(&[&own.map(|name| format!("--package=tracewright-{name}"))[..], &["--tests".into()]].concat())?;
    // Most tests of those crates need a session, and so are among the tests that cross crates.
    let crossing = ["bridge", "async_spans", "subscribers", "guest", "endings", "fork", "heap", "ring_file", "stacks"];
    test(&[&crossing.map(|name| format!("--test={name}"))[..], &["--package=tracewright-tests".into()]].concat())?;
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
    cmd!(portable, "cargo test --quiet --tests -p tracewright-traceme -p tracewright-ring -p tracewright-xplane -p tracewright-service")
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
    cmd!(cross, "{cargo} test --quiet --locked --release --target {AARCH64} --no-fail-fast --tests -p tracewright-record -p tracewright-traceme -p tracewright-ring").run()?;
    Ok(())
}

fn test_billion(shell: &Shell) -> Result<()> {
    Ok(cmd!(shell, "cargo test --quiet --release -p tracewright-tests --test whole_run -- --ignored --nocapture")
        .run()?)
}

fn test_storm(shell: &Shell) -> Result<()> {
    let test = cmd!(shell, "cargo test --quiet --release -p tracewright-tests --test stacks");
    Ok(test.env("STORM_TEST_SAMPLES", "1000000").run()?)
}

fn test_memory(shell: &Shell) -> Result<()> {
    let test = cmd!(shell, "cargo test --quiet --release -p tracewright-tests --test memory -- --nocapture");
    Ok(test.env("MEMORY_TEST_BUDGET_MIB", "256").run()?)
}
