//! `init` in a child process, since it reads the environment and installs a subscriber.

use std::fs;
use std::path::Path;
use std::process::Command;

use tracewright::xplane::Space;
use tracewright_tests::outline;

struct Run {
    succeeded: bool,
    stdout: String,
    stderr: String,
    /// The events of the profile under `my logs`, if there is one.
    saved: Option<Vec<String>>,
}

fn run(mode: &str, variables: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_init-program"));
    let output = command.arg(mode).env_clear().envs(variables.iter().copied()).current_dir(&folder).output().unwrap();
    let only_entry = |folder: &Path| Some(folder.read_dir().ok()?.next()?.unwrap().path());
    let file = only_entry(&folder.path().join("my logs/plugins/profile")).and_then(|run| only_entry(&run));
    Run {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        saved: file.map(|file| outline(&Space::decode(fs::read(file).unwrap()).unwrap())),
    }
}

const DIR: (&str, &str) = ("TRACEWRIGHT_DIR", "my logs");

#[test]
fn without_a_variable_nothing_is_installed() {
    for variables in [&[][..], &[("TRACEWRIGHT_DIR", "")]] {
        let run = run("", variables);
        assert_eq!((run.succeeded, &*run.stdout, &*run.stderr, run.saved), (true, "subscriber: false\n", "", None));
    }
}

#[test]
fn the_whole_run_is_saved_where_the_program_started() {
    for mode in ["", "own-subscriber-with-layer", "panic"] {
        let run = run(mode, &[DIR]);
        assert_eq!(run.succeeded, mode != "panic");
        assert_eq!(run.saved.unwrap(), ["main: native", "main: bridged"], "{mode}");
        assert!(run.stderr.contains("xprof --logdir '") && run.stderr.ends_with("my logs'\n"), "{}", run.stderr);
    }
}

#[test]
fn what_cannot_be_honoured_is_reported_with_its_remedy() {
    for (mode, variable, remedy) in [
        ("own-subscriber", DIR, "Bridge::new().layer()"),
        ("", ("TRACEWRIGHT_DIR", "file/logs"), "name a writable folder"),
        ("", ("TRACEWRIGHT_LISTEN", "127.0.0.1:9012"), "unset it"),
    ] {
        let run = run(mode, &[variable]);
        assert!(!run.succeeded && run.saved.is_none());
        assert!(run.stderr.contains(variable.0) && run.stderr.contains(remedy), "{}", run.stderr);
    }
}

#[test]
fn disabling_wins_and_says_so() {
    let disabled = run("", &[DIR, ("TRACEWRIGHT_DISABLE", "1")]);
    assert!(disabled.succeeded && disabled.saved.is_none() && disabled.stderr.contains("TRACEWRIGHT_DISABLE"));
    assert!(run("", &[DIR, ("TRACEWRIGHT_DISABLE", "False")]).saved.is_some());
}

#[test]
fn statistics_are_saved_as_counter_tracks() {
    assert_eq!(run("statistics", &[DIR]).saved.unwrap()[0], "_counters_: queue value=3.0");
}
