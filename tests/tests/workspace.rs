//! The rules of the workspace's layout, checked against what Cargo reports.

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
    ("traceme", &["annotation-stack", "process", "record"]),
    ("controller", &["process", "record", "xplane"]),
    ("analysis", &["record", "xplane"]),
    ("arm-pipe", &["counters", "guid"]),
    ("prometheus", &["counters", "process", "stats-export"]),
    ("tracing", &["process", "record", "traceme"]),
    ("counter-tracks", &["controller", "counters", "process", "record", "stats-export", "traceme", "xplane"]),
    ("arm-import", &["arm-pipe", "record", "xplane"]),
    ("service", &["arm-pipe", "counters", "guid", "process"]),
    (
        "session",
        &["analysis", "annotation-stack", "controller", "counter-tracks", "process", "record", "traceme", "xplane"],
    ),
    ("remote", &["process", "record", "session", "traceme", "xplane"]),
    ("setup", &["controller", "counter-tracks", "process", "remote", "session", "tracing"]),
    ("tracewright", ALL_LIBRARIES),
    ("cli", &["xplane", "analysis", "arm-pipe", "arm-import", "session", "remote"]),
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
fn each_library_has_an_example_that_runs_on_its_front_page() {
    for package in published() {
        for library in package["targets"].as_array().unwrap().iter().filter(|target| target["kind"][0] == "lib") {
            let source = std::fs::read_to_string(library["src_path"].as_str().unwrap()).unwrap();
            let first_fence = source.lines().find(|line| line.starts_with("//! ```"));
            assert_eq!(first_fence, Some("//! ```"), "{}", package["name"]);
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
