//! Generated code is committed, so that no user needs `protoc` or a build script.

use anyhow::{Result, ensure};
use xshell::Shell;

const SOURCE: &str = "xplane.proto";
const TARGET: &str = "crates/xplane/src/proto.rs";

pub fn run(shell: &Shell, check: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let descriptors = protox::compile([SOURCE], [shell.current_dir().join("proto")])?;
    // Ordered maps make the same profile encode to the same bytes.
    prost_build::Config::new().btree_map(["."]).out_dir(scratch.path()).compile_fds(descriptors)?;
    let types = shell.read_file(scratch.path().join("tensorflow.profiler.rs"))?;
    let generated = format!("// Written by `cargo xtask codegen` from proto/{SOURCE}. Do not edit.\n{types}");

    if check {
        let is_fresh = shell.read_file(TARGET).is_ok_and(|committed| committed.lines().eq(generated.lines()));
        ensure!(is_fresh, "{TARGET} is stale: run `cargo xtask codegen` and commit the result");
    } else {
        shell.write_file(TARGET, generated)?;
    }
    Ok(())
}
