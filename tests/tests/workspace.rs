//! The rules of the workspace's layout, checked against what Cargo reports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

const ALL_LIBRARIES: &[&str] = &["*"];

/// Each published crate, and those of ours that it may use. A crate may use only ones above it here.
const LAYERS: &[(&str, &[&str])] = &[
    ("annotation-stack", &[]),
    ("guid", &[]),
    ("process", &[]),
    ("record", &[]),
    ("counters", &["process"]),
    ("stats-export", &["process"]),
    ("xplane", &["process", "record"]),
    ("ring-file", &["process", "record"]),
    ("traceme", &["annotation-stack", "process", "record"]),
    ("totals", &["process", "record", "traceme"]),
    ("ring", &["process", "record", "traceme"]),
    ("sampler", &["process", "record", "ring", "traceme"]),
    ("controller", &["process", "record", "xplane"]),
    ("model", &["process", "record", "xplane"]),
    ("analysis", &["model", "process", "record", "xplane"]),
    ("import", &["process", "record", "xplane"]),
    ("arm-pipe", &["counters", "guid"]),
    ("prometheus", &["counters", "process", "record", "ring", "stats-export", "totals", "traceme"]),
    ("tracing", &["process", "record", "totals", "traceme"]),
    ("report", &["analysis", "xplane"]),
    ("vitals", &["process", "record", "sampler", "traceme"]),
    ("heap", &["process", "record", "sampler", "traceme"]),
    ("cupti", &["annotation-stack", "process", "record", "sampler", "traceme"]),
    ("stacks", &["process", "record", "sampler", "traceme"]),
    (
        "counter-tracks",
        &["controller", "counters", "process", "record", "sampler", "stats-export", "traceme", "xplane"],
    ),
    ("arm-import", &["arm-pipe", "record", "xplane"]),
    ("service", &["arm-pipe", "counters", "guid", "process"]),
    (
        "session",
        &[
            "analysis",
            "annotation-stack",
            "controller",
            "counter-tracks",
            "cupti",
            "heap",
            "process",
            "record",
            "ring",
            "ring-file",
            "sampler",
            "stacks",
            "totals",
            "traceme",
            "vitals",
            "xplane",
        ],
    ),
    ("remote", &["process", "record", "session", "traceme", "xplane"]),
    (
        "setup",
        &[
            "controller",
            "counter-tracks",
            "process",
            "prometheus",
            "record",
            "remote",
            "session",
            "totals",
            "traceme",
            "tracing",
        ],
    ),
    ("tracewright", ALL_LIBRARIES),
    (
        "cli",
        &[
            "xplane",
            "analysis",
            "arm-pipe",
            "arm-import",
            "import",
            "model",
            "record",
            "process",
            "ring-file",
            "session",
            "remote",
            "report",
        ],
    ),
];

fn cargo(arguments: &str) -> String {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn published() -> Vec<Value> {
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    metadata["packages"].as_array().unwrap().iter().filter(|package| package["publish"].is_null()).cloned().collect()
}

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap().trim_start_matches("tracewright-")
}

#[test]
fn arrows_point_down_the_layers() {
    let packages = published();
    assert_eq!(packages.len(), LAYERS.len());
    for package in &packages {
        let name = short_name(package);
        let layer =
            LAYERS.iter().position(|(known, _)| *known == name).unwrap_or_else(|| panic!("{name} has no layer"));
        for dependency in package["dependencies"].as_array().unwrap().iter().filter(|used| used["path"].is_string()) {
            let used = short_name(dependency);
            let is_lower = LAYERS[..layer].iter().any(|(lower, _)| *lower == used);
            let is_listed = LAYERS[layer].1 == ALL_LIBRARIES || LAYERS[layer].1.contains(&used);
            assert!(is_lower && (is_listed || dependency["kind"] == "dev"), "{name} may not use {used}");
        }
    }
}

#[test]
fn no_published_crate_has_a_build_script() {
    for package in published() {
        let has_script =
            package["targets"].as_array().unwrap().iter().any(|target| target["kind"][0] == "custom-build");
        assert!(!has_script, "{}", package["name"]);
    }
}

#[test]
fn each_library_with_public_items_has_an_example_that_runs_on_its_front_page() {
    for package in published() {
        for library in package["targets"].as_array().unwrap().iter().filter(|target| target["kind"][0] == "lib") {
            let source = std::fs::read_to_string(library["src_path"].as_str().unwrap()).unwrap();
            let first_fence = source.lines().find(|line| line.starts_with("//! ```"));
            let has_items =
                source.lines().any(|line| line.starts_with("pub ") && !line.starts_with("pub mod internal"));
            assert_eq!(first_fence, has_items.then_some("//! ```"), "{}", package["name"]);
        }
    }
}

#[test]
fn being_instrumented_brings_no_protobuf_runtime_or_proc_macro() {
    let tree = cargo("tree --package tracewright-traceme --edges normal,build");
    assert!(tree.contains("tracewright-annotation-stack"));
    for heavy in ["proc-macro", "prost", "tokio"] {
        assert!(!tree.contains(heavy), "{tree}");
    }
}

/// The packages in a tree, without its root.
fn packages_of(tree_arguments: &str) -> BTreeSet<String> {
    let tree = cargo(&format!("tree --prefix none {tree_arguments}"));
    tree.lines()
        .skip(1)
        .map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "))
        .filter(|line| !line.is_empty())
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn the_facade_and_the_first_command_stay_small() {
    let of_facade = packages_of("--package tracewright --edges normal,build");
    let from_outside = of_facade.iter().filter(|package| !package.starts_with("tracewright")).count();
    assert!(from_outside <= 42, "{of_facade:?}");

    assert!(
        include_str!("../../README.md").contains("```sh\ncargo run --release -p tracewright --example quickstart ")
    );
    let of_quickstart = packages_of("--package tracewright --edges normal,build,dev");
    assert!(of_quickstart.len() < 70, "{of_quickstart:?}");
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn sources_of(package: &Value) -> Vec<PathBuf> {
    sources(&Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src"))
}

/// A value without a place would be dropped inside `exit`, where the allocator may be locked.
#[test]
fn every_value_that_waits_for_its_threads_end_has_a_place() {
    let files = published().into_iter().flat_map(|package| sources_of(&package));
    let count: usize =
        files.map(|file| std::fs::read_to_string(file).unwrap().matches("UntilExit::new(").count()).sum();
    assert!(include_str!("../../crates/process/src/thread_exit.rs").contains(&format!("PLACES: usize = {count};")));
}

/// A crate shares with its siblings through one module, `internal`. Only what macros expand to may be hidden besides,
/// and the two kinds of `Value` that go into a record and never come out.
#[test]
fn hidden_items_are_in_one_module_of_each_crate() {
    let mut hidden = 0;
    for package in published() {
        for file in sources_of(&package) {
            let source = std::fs::read_to_string(&file).unwrap();
            assert!(short_name(&package) == "traceme" || !source.contains("__private"), "{}", file.display());
            for item in source.split("#[doc(hidden)]\n").skip(1) {
                let allowed = ["pub mod internal", "#[macro_export]", "#[path = \"expansion.rs\"]"];
                let members = ["    #[inline(always)]\n    fn __integers(", "    Integers(", "    Absent,"];
                assert!(allowed.iter().chain(&members).any(|start| item.starts_with(start)), "{}", file.display());
                hidden += 1;
            }
        }
    }
    assert!(hidden > 0);
}
