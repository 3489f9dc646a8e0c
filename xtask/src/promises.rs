//! Checks that programs which were written for the released commit still build and run.
//!
//! It makes one crate that depends on today's crates, and puts in it that commit's examples and the samples of its
//! manual and front pages.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::samples;

/// The commit whose interface is promised.
pub const RELEASED: &str = "e3373e2";
const FACADE_FEATURES: &str = r#"["arm", "flamegraph", "layer", "metrics", "prometheus", "remote", "serde", "stacks"]"#;
/// What the examples and samples use besides Tracewright.
const OTHER_DEPENDENCIES: &str = r#"
clap = { version = "4", features = ["derive"] }
crossbeam-channel = "0.5"
humantime = "2"
shlex = "1"
tempfile = "3"
tracing = "0.1"
tracing-subscriber = { version = "0.3", default-features = false, features = ["env-filter", "fmt", "registry", "std"] }
"#;

pub fn run(checkout: &Shell) -> Result<()> {
    let root = checkout.current_dir();
    let files = cmd!(checkout, "git ls-tree -r --name-only {RELEASED}")
        .read()
        .with_context(|| format!("this needs the commit {RELEASED}; fetch the whole history"))?;
    let released = |file: &str| cmd!(checkout, "git show {RELEASED}:{file}").read();
    let user = checkout.clone();
    checkout.remove_path("target/promises")?;
    user.change_dir(checkout.create_dir("target/promises")?);

    let mut manifest =
        String::from("[package]\nname = \"promises\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n");
    let mut library = String::new();
    for (index, file) in files.lines().enumerate() {
        if let Some(example) = file.strip_prefix("crates/tracewright/examples/") {
            user.write_file(Path::new("examples").join(example), released(file)?)?;
        } else if file == "README.md" || file.starts_with("docs/") && file.ends_with(".md") {
            user.write_file(file, released(file)?)?;
            writeln!(library, "#[cfg(doctest)]\n#[doc = include_str!(\"../{file}\")]\nmod page_{index} {{}}")?;
        } else if let Some(name) = file.strip_prefix("crates/").and_then(|rest| rest.strip_suffix("/src/lib.rs")) {
            let path = root.join("crates").join(name);
            match name {
                "tracewright" => {
                    writeln!(manifest, "tracewright = {{ path = {path:?}, features = {FACADE_FEATURES} }}")?
                }
                _ => writeln!(manifest, "tracewright-{name} = {{ path = {path:?} }}")?,
            }
            writeln!(
                library,
                "#[cfg(doctest)]\nmod front_page_{index} {{\n{}}}",
                samples::front_page(&released(file)?)
            )?;
        }
    }
    user.write_file("Cargo.toml", manifest + OTHER_DEPENDENCIES)?;
    user.write_file("src/lib.rs", library)?;
    checkout.copy_file("Cargo.lock", user.current_dir())?;

    user.set_var("CARGO_TARGET_DIR", root.join("target"));
    cmd!(user, "cargo test --quiet").run()?;
    Ok(())
}
