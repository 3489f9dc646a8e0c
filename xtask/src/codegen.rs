//! Generated code is committed, so that no user needs `protoc` or a build script.

use anyhow::{Result, ensure};
use xshell::Shell;

/// Each file in proto/, its package, and where its code goes.
const FILES: [(&str, &str, &str); 3] = [
    ("xplane.proto", "tensorflow.profiler", "crates/xplane/src/proto.rs"),
    ("whole_run.proto", "tracewright.whole_run", "crates/xplane/src/whole_run/proto.rs"),
    ("profiler_service.proto", "tensorflow", "crates/remote/src/proto.rs"),
];

pub fn run(shell: &Shell, check: bool) -> Result<()> {
    for (source, package, target) in FILES {
        let scratch = tempfile::tempdir()?;
        let descriptors = protox::compile([source], [shell.current_dir().join("proto")])?;
        let mut config = prost_build::Config::new();
        // Ordered maps make the same profile encode to the same bytes.
        config
            .btree_map(["."])
            .service_generator(tonic_prost_build::configure().build_transport(false).service_generator());
        config.out_dir(scratch.path()).compile_fds(descriptors)?;
        let code = shell.read_file(scratch.path().join(format!("{package}.rs")))?;
        let generated = format!("// Written by `cargo xtask codegen` from proto/{source}. Do not edit.\n{code}");

        if check {
            let is_fresh = shell.read_file(target).is_ok_and(|committed| committed.lines().eq(generated.lines()));
            ensure!(is_fresh, "{target} is stale: run `cargo xtask codegen` and commit the result");
        } else {
            shell.write_file(target, generated)?;
        }
    }
    Ok(())
}
