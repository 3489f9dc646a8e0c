//! The program that confirms the tracer on a GPU, and NVIDIA's libraries and tools for the checks without one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// NVIDIA's wheels of headers and libraries, by the folder that they go in. CUPTI 13.2 crashes without a driver.
const WHEELS: [(&str, &[&str]); 3] = [
    ("12", &["nvidia-cuda-cupti-cu12==12.9.79", "nvidia-cuda-runtime-cu12==12.9.79"]),
    ("13", &["nvidia-cuda-cupti==13.0.85", "nvidia-cuda-runtime==13.0.96", "nvidia-cuda-crt==13.0.88"]),
    ("13.2", &["nvidia-cuda-cupti==13.2.86", "nvidia-cuda-runtime==13.2.86"]),
];
/// conda-forge has `nsys` inside this package.
const NSIGHT_COMPUTE: &str = "2026.1.0";

/// Builds the folder to copy to a machine with a GPU.
pub fn build_check(shell: &Shell) -> Result<PathBuf> {
    let folder = shell.current_dir().join("target/cuda-check");
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;
    cmd!(shell, "cargo build --quiet --release --target-dir target -p tracewright-cuda-check -p tracewright-cli")
        .run()?;
    for built in ["cuda-check", "libtracewright_cuda_check.so", "tracewright"] {
        shell.copy_file(Path::new("target/release").join(built), &folder)?;
    }
    shell.copy_file("crates/cuda-check/pytorch.py", &folder)?;
    Ok(folder)
}

/// Returns a folder that has one for each of [`WHEELS`], with `include` and `lib`. Those of 12 and 13 also have
/// `stand-in`, with the stand-in under each library's name.
pub fn libraries(shell: &Shell) -> Result<PathBuf> {
    let root = shell.current_dir().join("target/nvidia");
    for (version, wheels) in WHEELS {
        install(shell, &root.join(version), wheels)?;
    }
    for version in ["12", "13"] {
        let folder = root.join(version).join("stand-in");
        shell.remove_path(&folder)?;
        shell.create_dir(&folder)?;
        // CUDA 12 has its folder `crt` only in the compiler's wheel, and that of 13 will do.
        cmd!(
            shell,
            "g++ -std=c++17 -O2 -Wall -Wextra -Werror -shared -fPIC -pthread tests/interop/cuda_stand_in.cc
             -isystem {root}/{version}/include -idirafter {root}/13/include -o {folder}/libcuda.so.1"
        )
        .run()?;
        for name in ["libcupti", "libcudart"] {
            cmd!(shell, "ln -s libcuda.so.1 {folder}/{name}.so.{version}").run()?;
        }
    }
    Ok(root)
}

fn install(shell: &Shell, folder: &Path, wheels: &[&str]) -> Result<()> {
    let (receipt, wanted) = (folder.join("installed.txt"), wheels.join("\n"));
    if shell.read_file(&receipt).ok().as_ref() == Some(&wanted) {
        return Ok(());
    }
    shell.remove_path(folder)?;
    shell.create_dir(folder)?;
    let unpacked = shell.create_temp_dir()?;
    let unpacked = unpacked.path();
    cmd!(shell, "python3 -m pip install --quiet --no-deps --no-compile --target {unpacked} {wheels...}").run()?;
    for package in shell.read_dir(unpacked.join("nvidia"))?.iter().filter(|package| package.is_dir()) {
        cmd!(shell, "cp -r {package}/. {folder}").run()?;
    }
    Ok(shell.write_file(receipt, wanted)?)
}

/// The `nsys` that `NSYS` names, or else conda-forge's.
pub fn nsys(shell: &Shell) -> Result<PathBuf> {
    if let Some(nsys) = shell.var_os("NSYS") {
        return Ok(nsys.into());
    }
    let prefix = shell.current_dir().join("target/tools").join(format!("nsight-compute-{NSIGHT_COMPUTE}"));
    let nsys = prefix.join(format!("nsight-compute-{NSIGHT_COMPUTE}/host/target-linux-x64/nsys"));
    if !nsys.exists() {
        cmd!(
            shell,
            "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge nsight-compute={NSIGHT_COMPUTE}"
        )
        .run()
        .context("this needs micromamba, or the path of Nsight Systems' `nsys` in NSYS")?;
    }
    Ok(nsys)
}

/// Times our share of a launch on the stand-in, and a span under `nsys`.
pub fn bench(shell: &Shell) -> Result<()> {
    let (check, libraries, nsys) = (build_check(shell)?, libraries(shell)?, nsys(shell)?);
    cmd!(shell, "cargo build --quiet --release --target-dir target -p tracewright-tests --bin nvtx-program").run()?;
    cmd!(shell, "{check}/cuda-check --only cost").env("LD_LIBRARY_PATH", libraries.join("13/stand-in")).run()?;
    let scratch = shell.create_temp_dir()?;
    let report = scratch.path().join("report");
    // A report holds the environment of the program.
    let profile = cmd!(shell, "{nsys} profile -t nvtx -s none -o {report} target/release/nvtx-program cost");
    let output = profile.env_clear().read()?;
    println!("Under nsys: {}", output.lines().find(|line| line.starts_with("A span")).context(output.clone())?);
    Ok(())
}
