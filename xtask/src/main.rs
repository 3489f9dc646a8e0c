//! `cargo xtask`: code generation, and the checks that need more than `cargo test`.

mod bench;
mod codegen;
mod cuda;
mod install;
mod interop;
mod outside;
mod promises;
mod python;
mod release_check;
mod samples;

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the Rust types for the files in proto/
    Codegen {
        /// Write nothing, and fail if the committed types are stale
        #[arg(long)]
        check: bool,
    },
    /// Run the controller's property tests with many cases
    Proptest {
        /// Cases for each property
        #[arg(long, default_value_t = 100_000)]
        cases: u32,
        /// The same seed gives the same cases
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Model-check the recorder's hand-off
    Loom,
    /// Check our files with JAX, XProf and Perfetto, and the product with Arm NN and Prometheus
    Interop(interop::Inputs),
    /// Build and run the released commit's examples and samples against today's crates
    Promises,
    /// Run the slow checks that CI leaves out
    ReleaseCheck(release_check::Options),
    /// Use the crates, their packages and the command from outside the checkout, as a newcomer would
    Outside,
    /// Build the folder of programs that confirm the CUDA tracer on a machine with a GPU
    CudaCheck,
    /// Time Tracewright beside the clock, other profilers and other readers
    Bench(bench::Options),
}

fn main() -> Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match task {
        Task::Codegen { check } => codegen::run(&shell, check),
        Task::Proptest { cases, seed } => {
            Ok(cmd!(shell, "cargo test --release -p tracewright-controller --test model")
                .env("PROPTEST_CASES", cases.to_string())
                .env("PROPTEST_RNG_SEED", seed.to_string())
                .run()?)
        }
        // A folder of its own, because the flag rebuilds everything.
        Task::Loom => Ok(cmd!(shell, "cargo test --release -p tracewright-ring --test loom --target-dir target/loom")
            .env("RUSTFLAGS", "--cfg tracewright_loom")
            .run()?),
        Task::Interop(inputs) => interop::run(&shell, &inputs, inputs.has_model()),
        Task::Promises => promises::run(&shell),
        Task::ReleaseCheck(options) => release_check::run(&shell, &options),
        Task::Outside => outside::run(&shell),
        Task::CudaCheck => {
            let folder = cuda::build_check(&shell)?;
            println!("Copy {} to a machine with a GPU, and run ./cuda-check and pytorch.py there.", folder.display());
            Ok(())
        }
        Task::Bench(options) => bench::run(&shell, &options),
    }
}
