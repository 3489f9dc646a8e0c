//! Builds the benchmark and its contenders, and runs it.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::promises::RELEASED;
use crate::{cuda, install, python};

#[derive(clap::Args)]
pub struct Options {
    /// Also time TensorFlow's TraceMe (downloads the tensorflow-cpu wheel; needs g++)
    #[arg(long)]
    tensorflow: bool,
    /// How often each contender runs
    #[arg(long, default_value_t = 10)]
    rounds: u32,
    /// Run only these parts. The parts from `causes` on run only when one is named alone, since they are slow or need a model
    #[arg(long, value_delimiter = ',', value_parser = ["recording", "reading", "counters", "flight", "ring-file", "samples", "histograms", "totals", "server", "gvisor", "report", "causes", "servers", "functions", "regressions", "traces", "analysis", "cuda"])]
    only: Vec<String>,
    /// For `causes`, `functions` and `regressions`: a folder with SmolLM2-135M-Instruct, or for `regressions` all-MiniLM-L6-v2, instead of downloading it
    #[arg(long)]
    model: Option<PathBuf>,
    /// For `servers`: the first of its 300 seeds
    #[arg(long, default_value_t = 20_000)]
    seed: u64,
    /// For `traces` and `analysis`: the folder of real files, which holds others/
    #[arg(long, required_if_eq_any([("only", "traces"), ("only", "analysis")]))]
    data: Option<PathBuf>,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let alone = if let [part] = &options.only[..] { Some(part.as_str()) } else { None };
    if let Some(part @ ("causes" | "functions" | "regressions")) = alone {
        return run_on_demo(shell, part, options);
    }
    if alone == Some("servers") {
        let (command, seed) = (install::command(shell)?, options.seed.to_string());
        shell.remove_path("target/servers")?;
        let servers =
            cmd!(shell, "cargo run --quiet --release --target-dir target -p tracewright-tests --bin servers --");
        return Ok(servers.args(["score", &seed, "300", "target/servers"]).arg(command).run()?);
    }
    if alone == Some("cuda") {
        return cuda::bench(shell);
    }
    let contender = options.tensorflow.then(|| build_tensorflow_contender(shell)).transpose()?;
    let contender = contender.iter().flat_map(|program| ["--tensorflow".as_ref(), program.as_os_str()]);
    let (rounds, only) = (options.rounds.to_string(), options.only.iter().flat_map(|part| ["--only", part]));
    let python = python::environment(shell, "interop", "tests/interop/requirements.txt")?;
    let command = install::command(shell)?;
    let kineto = std::path::absolute(options.data.clone().unwrap_or(".".into()))?
        .join("others/kineto_distributed_rank0.json.gz");
    if alone == Some("traces") {
        return Ok(cmd!(shell, "{python} crates/bench/python/traces.py measure {command} {kineto} {rounds}").run()?);
    }
    cmd!(shell, "cargo build --quiet --release --target-dir target -p tracewright-bench").run()?;
    let bench = "target/release/tracewright-bench";
    if alone == Some("analysis") {
        let released = released_command(shell)?;
        return Ok(cmd!(
            shell,
            "{python} -B crates/bench/python/analysis.py measure {command} {released} {bench} {kineto} {rounds}"
        )
        .run()?);
    }
    cmd!(shell, "{bench} rounds {rounds} --command {command} --python {python} {only...} {contender...}").run()?;
    Ok(())
}

/// The `tracewright` binary of the released commit.
fn released_command(shell: &Shell) -> Result<PathBuf> {
    let (root, checkout) = (shell.current_dir().join("target/released"), shell.current_dir());
    cmd!(
        shell,
        "cargo install --quiet --locked --git file://{checkout} --rev {RELEASED} --root {root} tracewright-cli"
    )
    .run()?;
    Ok(root.join("bin/tracewright"))
}

fn run_on_demo(shell: &Shell, part: &str, options: &Options) -> Result<()> {
    let (rounds, command) = (options.rounds.to_string(), install::command(shell)?);
    let model = options.model.as_ref().map(std::path::absolute).transpose()?;
    let model = model.iter().flat_map(|folder| ["--model".as_ref(), folder.as_os_str()]);
    if part == "regressions" {
        cmd!(shell, "cargo build --quiet --release --target-dir target -p tracewright-demo-bert").run()?;
        return Ok(cmd!(shell, "target/release/regressions {rounds} --command {command} {model...}").run()?);
    }
    cmd!(shell, "cargo build --quiet --release --target-dir target -p tracewright-demo-llm").run()?;
    if part == "functions" {
        let server = "target/release/tracewright-demo-llm";
        return Ok(cmd!(shell, "python3 crates/bench/python/functions.py {command} {server} {model...}").run()?);
    }
    shell.remove_path("target/causes")?;
    cmd!(shell, "target/release/causes {rounds} --command {command} --keep target/causes {model...}").run()?;
    Ok(())
}

fn build_tensorflow_contender(shell: &Shell) -> Result<PathBuf> {
    let python = python::environment(shell, "tensorflow", "crates/bench/tensorflow/requirements.txt")?;
    let locate = "import sysconfig; print(sysconfig.get_path('platlib'))";
    let wheel = PathBuf::from(cmd!(shell, "{python} -c {locate}").read()?).join("tensorflow");
    let program = shell.current_dir().join("target/tensorflow-contender");
    cmd!(
        shell,
        "g++ -std=c++17 -O3 -DNDEBUG -pthread crates/bench/tensorflow/contender.cc -o {program} -isystem {wheel}/include
         {wheel}/libtensorflow_cc.so.2 {wheel}/libtensorflow_framework.so.2 -Wl,-rpath,{wheel}"
    )
    .run()?;
    Ok(program)
}
