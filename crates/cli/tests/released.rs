//! The command keeps the released flags and JSON keys, and opens what released commits saved.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use flate2::read::GzDecoder;
use serde_json::Value as Json;

fn tests_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

fn run(folder: &Path, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_tracewright")).args(arguments.split(' ')).current_dir(folder).output().unwrap()
}

/// Objects may have gained keys. Everything else must be as it was.
fn assert_keeps(now: &Json, released: &Json, place: &str) {
    match (now, released) {
        (Json::Object(now), Json::Object(released)) => {
            for (key, released) in released {
                let place = format!("{place}.{key}");
                assert_keeps(now.get(key).unwrap_or_else(|| panic!("{place} is gone")), released, &place);
            }
        }
        (Json::Array(now), Json::Array(released)) => {
            assert_eq!(now.len(), released.len(), "the length of {place}");
            for (index, (now, released)) in now.iter().zip(released).enumerate() {
                assert_keeps(now, released, &format!("{place}[{index}]"));
            }
        }
        // The last digits of a logarithm differ between systems.
        (Json::Number(now), Json::Number(released)) if released.is_f64() => {
            let (now, released) = (now.as_f64().unwrap(), released.as_f64().unwrap());
            assert!((now - released).abs() <= released.abs() * 1e-9, "{place} is {now}, and was {released}");
        }
        _ => assert_eq!(now, released, "{place}"),
    }
}

#[test]
fn released_files_open_with_the_same_figures() {
    let (released, folder) = (tests_folder().join("released"), tempfile::tempdir().unwrap());
    let profiles =
        ["session", "snapshot", "counters", "device", "sampled", "hang"].map(|name| format!("{name}.xplane.pb"));
    for file in profiles.iter().map(String::as_str).chain(["arm-capture.bin"]) {
        let mut content = Vec::new();
        GzDecoder::new(fs::File::open(released.join(format!("{file}.gz"))).unwrap()).read_to_end(&mut content).unwrap();
        fs::write(folder.path().join(file), content).unwrap();

        let output = run(folder.path(), &format!("summary {file} --by name --json"));
        let expected = fs::read(released.join(format!("{}.summary.json", file.split('.').next().unwrap()))).unwrap();
        assert_keeps(
            &serde_json::from_slice(&output.stdout).unwrap(),
            &serde_json::from_slice(&expected).unwrap(),
            file,
        );
    }
}

#[test]
fn released_command_lines_give_the_same_status_and_json() {
    let cases = fs::read_to_string(tests_folder().join("released/commands.jsonl")).unwrap();
    assert_eq!(cases.lines().count(), 26);
    for case in cases.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()) {
        let arguments = case["arguments"].as_str().unwrap();
        let Output { status, stdout, stderr } = run(&tests_folder(), arguments);
        assert_eq!(Json::from(status.code()), case["status"], "{arguments}: {}", String::from_utf8_lossy(&stderr));
        if let Some(released) = case.get("json") {
            assert_keeps(&serde_json::from_slice(&stdout).unwrap(), released, arguments);
        }
    }
}
