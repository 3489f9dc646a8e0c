//! What a profile says of its program, in a child process, since that comes from the environment.

use std::process::Command;

use tracewright::Summary;
use tracewright::analysis::Program;
use tracewright_tests::{read, saved_files};

/// Standard error, if nothing was saved.
fn described(variables: &[(&str, &str)]) -> Result<Program, String> {
    let logs = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_init-program"));
    command.arg("--token=it's secret").env_clear().env("TRACEWRIGHT_DIR", logs.path()).envs(variables.iter().copied());
    let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
    let file = saved_files(logs.path()).pop().ok_or(stderr)?;
    let has_secret = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("secret");
    let program = Summary::of(&read(&file)).program.unwrap();
    assert_eq!(has_secret, program.command_line.is_some());
    Ok(program)
}

#[test]
fn a_profile_names_its_program_and_machine_and_keeps_the_command_line_only_on_request() {
    let program = described(&[]).unwrap();
    assert_eq!(
        (&*program.name, program.is_debug_build, program.command_line),
        ("init-program", cfg!(debug_assertions), None)
    );
    assert_eq!(program.cores, Some(std::thread::available_parallelism().unwrap().get() as u32));
    assert_eq!(program.cpu_model.is_some(), cfg!(target_os = "linux"));
    let line = described(&[("TRACEWRIGHT_COMMAND_LINE", "1")]).unwrap().command_line.unwrap();
    assert!(line.ends_with(r#" "--token=it's secret""#), "{line}");
}

#[test]
fn labels_come_from_the_environment_and_wrong_ones_are_refused() {
    let labels = described(&[("TRACEWRIGHT_LABELS", "commit=3f2a, flags = a=b,")]).unwrap().labels;
    assert_eq!(labels, [("commit".into(), "3f2a".into()), ("flags".into(), "a=b".into())].into());
    assert!(described(&[("TRACEWRIGHT_LABELS", "3f2a")]).unwrap_err().contains("such as commit=3f2a"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_recovered_profile_has_the_description_too() {
    let rings = tracewright_tests::ring_folder();
    let mut command = Command::new(env!("CARGO_BIN_EXE_init-program"));
    command.arg("panic").env_clear().env("TRACEWRIGHT_RING", rings.path()).env("TRACEWRIGHT_LABELS", "model=bert");
    assert!(!command.output().unwrap().status.success());
    let program = tracewright_tests::recover_only_ring(rings.path()).profile.summary().program.unwrap();
    assert_eq!((&*program.name, &*program.labels["model"]), ("init-program", "bert"));
}
