//! The README's server, run as its reader would run it.

#![cfg(unix)]

use std::fs::{self, File};
use std::process::Command;

use tracewright::analysis::Slowest;
use tracewright::analysis::slowest::SlowestOptions;
use tracewright_tests::run::{awaited_in, http};
use tracewright_tests::{names, read, saved_files};

#[test]
fn the_readmes_server_keeps_its_logs_and_saves_its_requests() {
    let (_, program) = include_str!("../src/bin/readme-server.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../README.md").contains(&format!("```rust,no_run\n{program}```")));

    let folder = tempfile::tempdir().unwrap();
    let (output, logs) = (folder.path().join("output"), folder.path().join("logs"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_readme-server"));
    command.arg("127.0.0.1:0").env("TRACEWRIGHT_DIR", &logs).stdout(File::create(&output).unwrap());
    let mut server = command.spawn().unwrap();
    let address = awaited_in(&output, "listening on ");
    for _ in 0..10 {
        assert!(http(&address, "POST /embed HTTP/1.1", "two words").unwrap().ends_with("2 words\n"));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", server.id())]).status().unwrap().success());
    assert!(server.wait().unwrap().success());

    assert_eq!(fs::read_to_string(output).unwrap().matches("embedded").count(), 10);
    let space = read(&saved_files(&logs)[0]);
    assert_eq!(names(&space).into_iter().filter(|&name| name == "forward").count(), 10);
    let mut options = SlowestOptions::default();
    options.root = Some("request".into());
    let slowest = Slowest::with_options(&space, &options).unwrap().slowest.remove(0);
    assert!(slowest.duration_ps >= 1_000_000_000 && slowest.arguments == [("bytes".into(), "9".into())], "{slowest:?}");
}

#[test]
fn the_manuals_python_extension_is_the_one_that_the_tests_import() {
    let (_, module) = include_str!("../../crates/demo-python/src/tokenizer.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../docs/python.md").contains(&format!("```rust,ignore\n{module}```")));
}
