//! Checks against other people's tools and files.

use std::fs;
use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{cuda, python};

/// It comes from conda-forge, since PyPI's build needs gigabytes of CUDA's libraries.
const PYTORCH: &str = "2.13.0";

#[derive(clap::Args)]
pub struct Inputs {
    /// The folder of real files, which holds xspace/, others/ and arm-pipe/
    #[arg(long)]
    data: PathBuf,
    /// A folder with all-MiniLM-L6-v2 for the BERT demo. Without it, `interop` leaves the demo out and `release-check` downloads it
    #[arg(long)]
    model: Option<PathBuf>,
}

impl Inputs {
    pub fn has_model(&self) -> bool {
        self.model.is_some()
    }
}

/// Building candle for the BERT demo takes longer than all the rest. PyTorch comes with that demo, since it is as large.
pub fn run(shell: &Shell, inputs: &Inputs, with_bert: bool) -> Result<()> {
    let data = absolute(&inputs.data)?;
    let [foreign, others, arm] = ["xspace", "others", "arm-pipe"].map(|name| data.join(name));
    for folder in [&foreign, &others, &arm] {
        ensure!(
            folder.is_dir(),
            "{} is not a folder: --data must name the one that holds xspace/, others/ and arm-pipe/",
            folder.display()
        );
    }
    let armnn_program = build_armnn_program(shell)?;
    let (nvidia, nsys) = (cuda::libraries(shell)?, cuda::nsys(shell)?);
    let python = python::environment(shell, "interop", "tests/interop/requirements.txt")?;
    let profiles = shell.current_dir().join("target/interop");
    shell.remove_path(&profiles)?;

    // One build, since each choice of packages has features of its own and would build the crates again.
    let packages =
        ["", "-cli", "-cuda-check", "-demo-python", "-tests"].map(|name| format!("--package=tracewright{name}"));
    let programs = [
        "--bin=tracewright",
        "--bin=read-foreign",
        "--bin=read-arm",
        "--bin=write-profiles",
        "--bin=init-program",
        "--bin=fleet-program",
        "--bin=family-program",
        "--bin=ring-program",
        "--bin=sampled-program",
        "--bin=nvtx-program",
        "--bin=cuda-check",
        "--lib",
        "--examples",
    ];
    cmd!(shell, "cargo build --quiet --release --target-dir target {packages...} {programs...}").run()?;
    let built = shell.current_dir().join("target/release");
    cmd!(shell, "{built}/read-foreign {foreign}").run()?;
    cmd!(shell, "{built}/read-arm {arm}").run()?;
    cmd!(shell, "{built}/write-profiles {profiles}").run()?;
    for example in ["quickstart", "device_queue"] {
        cmd!(shell, "{built}/examples/{example} {profiles}/{example}").run()?;
    }
    for case in ["pool", "leak"] {
        let program = cmd!(shell, "{built}/sampled-program {case}").env("TRACEWRIGHT_SAMPLE_HZ", "199");
        program.env("TRACEWRIGHT_DIR", profiles.join(case)).run()?;
    }
    let [command, example, server] =
        ["tracewright", "examples/runtime", "examples/server"].map(|name| built.join(name));
    if with_bert {
        let model = inputs.model.as_ref().map(absolute).transpose()?;
        let model = model.iter().flat_map(|folder| ["--model".as_ref(), folder.as_os_str()]);
        cmd!(shell, "cargo run --quiet --release -p tracewright-demo-bert -- --logdir {profiles}/bert --timed-pairs 20 {model...}").run()?;
    }
    let selection: &[&str] = if with_bert { &[] } else { &["-k", "not bert and not release"] };
    let torch = shell.current_dir().join(format!("target/tools/pytorch-{PYTORCH}"));
    if with_bert && !torch.join("bin/python").exists() {
        let packages = ["python=3.11".into(), "numpy".into(), format!("pytorch-cpu={PYTORCH}")];
        cmd!(shell, "micromamba create --yes --quiet --prefix {torch} --channel conda-forge {packages...}").run()?;
    }

    // Arm NN connects only to gatord's socket name, JAX and XProf listen on every interface, and a browser must
    // reach nothing, so their tests get a network namespace of their own.
    let alone = ["unshare", "--map-root-user", "--net"];
    for (prefix, tests) in [(&[][..], "not own_network"), (&alone, "own_network")] {
        cmd!(
            shell,
            "env {prefix...} {python} -m pytest -q -p no:cacheprovider tests/interop -m {tests} {selection...} --profiles={profiles}
             --foreign={foreign} --others={others} --arm={arm} --command={command} --example={example}
             --server-example={server} --ring-program={built}/ring-program --init-program={built}/init-program
             --armnn-program={armnn_program} --nvtx-program={built}/nvtx-program --nsys={nsys}
             --cuda-check={built}/cuda-check --nvidia={nvidia} --fleet-program={built}/fleet-program
             --family-program={built}/family-program --extension={built}/libtracewright_demo_python.so
             --torch-python={torch}/bin/python"
        )
        .env("JAX_PLATFORMS", "cpu")
        .env("NO_GCE_CHECK", "true")
        .env("OUTER_NETWORK_NAMESPACE", fs::read_link("/proc/self/ns/net")?)
        .run()?;
    }
    Ok(())
}

fn build_armnn_program(shell: &Shell) -> Result<PathBuf> {
    let program = shell.current_dir().join("target/armnn-program");
    cmd!(shell, "g++ -std=c++17 -Wall -Wextra -Werror tests/interop/armnn_program.cc -o {program} -larmnn")
        .run()
        .and_then(|()| cmd!(shell, "promtool --version").ignore_stdout().ignore_stderr().run())
        .and_then(|()| cmd!(shell, "go version").ignore_stdout().run())
        .and_then(|()| cmd!(shell, "chromium --version").ignore_stdout().ignore_stderr().run())
        .context(
            "this needs Debian's chromium, g++, golang-go, libarmnn-dev, libarmnn-cpuref-backend22 and prometheus",
        )?;
    Ok(program)
}
