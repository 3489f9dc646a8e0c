//! The project as a newcomer meets it: from fresh crates outside the checkout, with no lock file.

mod sources;

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::samples;

const STANDALONE: [&str; 6] = ["annotation-stack", "traceme", "controller", "counters", "guid", "stats-export"];
const ASYNC_RUNTIMES: [&str; 4] = ["tokio", "async-std", "async-executor", "smol"];

pub fn run(checkout: &Shell) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let outside = Shell::new()?;
    outside.change_dir(folder.path());
    outside.set_var("CARGO_TARGET_DIR", folder.path().join("target"));

    let url = sources::git_url(checkout, &folder.path().join("repository"))?;
    let (dependencies, program) = samples::of_readme(&checkout.read_file("README.md")?, &url)?;
    let by_git = new_crate(&outside, "by-git", &dependencies, ("main.rs", &program))?;
    let facade_alone = format!("[dependencies]\ntracewright = {{ git = {url:?} }}\n");
    report_cost(&new_crate(&outside, "facade-alone", &facade_alone, ("lib.rs", ""))?)?;
    let without_analysis = facade_alone.replace(" }", ", default-features = false }");
    cmd!(outside, "rm -r target").quiet().run()?;
    report_cost(&new_crate(&outside, "without-analysis", &without_analysis, ("lib.rs", ""))?)?;
    run_program(&by_git)?;

    for name in STANDALONE {
        let page = samples::front_page(&checkout.read_file(format!("crates/{name}/src/lib.rs"))?);
        let dependency = format!("[dependencies]\ntracewright-{name} = {{ git = {url:?} }}\n");
        let alone = new_crate(&outside, &format!("{name}-alone"), &dependency, ("lib.rs", &page))?;
        let report = cmd!(alone, "cargo test --quiet --doc").read()?;
        ensure!(report.contains("ok. 1 passed; 0 failed; 0 ignored"), "{name}'s example did not run:\n{report}");
    }
    let installed = folder.path().join("installed");
    cmd!(outside, "cargo install --quiet --debug --git {url} tracewright-cli --root {installed}").run()?;
    check_command(&by_git, &installed)?;

    let packaged = outside.create_dir("packaged")?;
    let features = facade_features(checkout)?;
    let (version, command) = sources::unpack_packages(checkout, &packaged)?;
    let dependency =
        dependencies.replace(&format!("git = {url:?}"), &format!("version = \"={version}\", features = {features:?}"));
    let by_version = new_crate(&outside, "packaged/by-version", &dependency, ("main.rs", &program))?;
    run_program(&by_version)?;
    cmd!(by_version, "cargo install --quiet --debug --force --path {command} --root {installed}").run()?;
    check_command(&by_version, &installed)
}

fn facade_features(checkout: &Shell) -> Result<Vec<String>> {
    let listed = cmd!(checkout, "cargo tree --package tracewright --all-features --edges normal --depth 0 --format")
        .arg("{f}")
        .read()?;
    Ok(listed.split(',').map(String::from).collect())
}

/// A shell in the new crate's folder.
fn new_crate(outside: &Shell, path: &str, dependencies: &str, (file, source): (&str, &str)) -> Result<Shell> {
    let shell = outside.clone();
    shell.change_dir(outside.create_dir(path)?);
    let name = path.replace('/', "-");
    shell.write_file("Cargo.toml", format!("[package]\nname = {name:?}\nedition = \"2024\"\n\n{dependencies}"))?;
    shell.write_file(PathBuf::from("src").join(file), source)?;
    Ok(shell)
}

/// Call this first, while nothing has been built.
fn report_cost(user: &Shell) -> Result<()> {
    cmd!(user, "cargo fetch --quiet").run()?;
    let tree = cmd!(user, "cargo tree --edges normal,build --prefix none --package tracewright").read()?;
    let crates: BTreeSet<_> = tree.lines().skip(1).map(|line| line.split(' ').take(2).collect::<Vec<_>>()).collect();
    for runtime in ASYNC_RUNTIMES {
        ensure!(crates.iter().all(|name| name[0] != runtime), "the facade's default features bring in {runtime}");
    }
    let ours = crates.iter().filter(|name| name[0].starts_with("tracewright")).count();
    let name = user.current_dir().file_name().unwrap_or_default().to_string_lossy().into_owned();
    println!("{name} brings in {} crates: {ours} of ours and {} others", crates.len(), crates.len() - ours);
    for profile in ["dev", "release"] {
        let began = Instant::now();
        cmd!(user, "cargo build --quiet --profile {profile}").quiet().run()?;
        println!("a clean {profile} build takes {:.0?}", began.elapsed());
    }
    Ok(())
}

/// Sends the README's server ten requests, and then Ctrl-C.
fn run_program(user: &Shell) -> Result<()> {
    cmd!(user, "cargo build --quiet").run()?;
    // `cargo run` becomes the program, so the signal reaches that.
    let mut command = Command::from(cmd!(user, "cargo run --quiet -- 127.0.0.1:0").env("TRACEWRIGHT_DIR", "logs"));
    let mut server = command.stdout(Stdio::piped()).spawn()?;
    let mut logs = BufReader::new(server.stdout.take().context("no pipe")?).lines();
    let first_line = logs.next().context("the server did not start")??;
    let (_, address) = first_line.split_once("listening on ").context("the server's first line has no address")?;
    let answered = (0..10).try_for_each(|_| {
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(b"POST /embed HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi")?;
        io::read_to_string(stream).map(drop)
    });
    let interrupt = format!("kill -INT {}", server.id());
    cmd!(user, "sh -c {interrupt}").quiet().run()?;
    ensure!(server.wait()?.success() && logs.count() == 10, "the server failed, or lost log lines");
    Ok(answered?)
}

/// On the profile that the README's program has saved.
fn check_command(user: &Shell, installed: &Path) -> Result<()> {
    for (arguments, expected) in [
        (&["summary", "logs"][..], " kept, 0 lost"),
        (&["slowest", "logs", "--root", "request"], "bytes = 2"),
        (&["report", "logs", "-o", "-"], "<code>request</code> ran 10 times"),
    ] {
        let answer = cmd!(user, "{installed}/bin/tracewright {arguments...}").read()?;
        ensure!(answer.contains(expected), "the command printed:\n{answer}");
    }
    Ok(())
}
