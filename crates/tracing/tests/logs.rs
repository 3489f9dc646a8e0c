//! Profiling changes nobody's logs. A feature of `tracing` holds for a whole build, so each gets a build of its own.

use std::path::Path;
use std::process::Command;

fn logs(feature: &str, argument: &str) -> Vec<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--package", "tracewright-tracing", "--example", "logs", "--features", feature]);
    cargo
        .args(["--config", "profile.dev.debug=false", "--target-dir"])
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("logs"));
    let output = cargo.args(["--", argument]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

/// One test, since the builds share a folder.
#[test]
fn a_logger_gets_the_same_lines_with_the_bridge_as_without() {
    for (feature, lines) in [("", 2), ("tracing/log", 39)] {
        let without = logs(feature, "alone");
        assert_eq!((without.len(), &without), (lines, &logs(feature, "bridge")), "{feature}");
        assert_eq!(without, logs(feature, "standby"), "{feature}");
    }
    // There `tracing` writes the lines itself, and words those about spans differently under any subscriber.
    let count =
        |argument| logs("tracing/log-always", argument).iter().filter(|line| line.contains("query 3 failed")).count();
    assert_eq!([count("alone"), count("bridge")], [3, 3]);
}
