//! What a profile says of its program, in a child process, since that comes from the environment.

use std::process::Command;

use tracewright::Summary;
use tracewright::analysis::Program;
use tracewright_tests::{read, saved_files};

fn described(variables: &[(&str, &str)]) -> Result<Program, String> {
    summarised(variables).map(|summary| summary.program.unwrap())
}

/// Standard error, if nothing was saved.
fn summarised(variables: &[(&str, &str)]) -> Result<Summary, String> {
    let logs = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_init-program"));
    command.arg("--token=it's secret").env_clear().env("TRACEWRIGHT_DIR", logs.path()).envs(variables.iter().copied());
    let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
    let file = saved_files(logs.path()).pop().ok_or(stderr)?;
    let has_secret = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("secret");
    let summary = Summary::of(&read(&file));
    assert_eq!(has_secret, summary.program.as_ref().unwrap().command_line.is_some());
    Ok(summary)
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
fn labels_come_from_the_environment_and_wrong_ones_are_left_out() {
    let labels = described(&[("TRACEWRIGHT_LABELS", "commit=3f2a, flags = a=b,")]).unwrap().labels;
    assert_eq!(labels, [("commit".into(), "3f2a".into()), ("flags".into(), "a=b".into())].into());
    let summary = summarised(&[("TRACEWRIGHT_LABELS", "3f2a,model=bert")]).unwrap();
    assert_eq!(summary.program.unwrap().labels, [("model".into(), "bert".into())].into());
    assert!(summary.health.warnings.concat().contains("such as commit=3f2a"));
}

#[test]
fn a_rank_comes_from_our_variables_or_else_from_the_innermost_launcher() {
    let slurm = [("SLURM_PROCID", "1"), ("SLURM_NTASKS", "2"), ("SLURM_JOB_ID", "77")];
    let under_slurm = |variables: &[(&str, &str)]| {
        let rank = summarised(&[&slurm, variables].concat()).unwrap().rank?;
        Some(format!("{} {} {:?}", rank.job?, rank.rank, rank.world_size))
    };
    assert_eq!(under_slurm(&[]).unwrap(), "77 1 Some(2)");
    assert_eq!(
        under_slurm(&[("RANK", "9"), ("WORLD_SIZE", "16"), ("TORCHELASTIC_RUN_ID", "none")]).unwrap(),
        "77 9 Some(16)"
    );
    assert_eq!(under_slurm(&[("OMPI_COMM_WORLD_RANK", "3"), ("OMPI_COMM_WORLD_SIZE", "4")]).unwrap(), "77 3 Some(4)");
    assert_eq!(under_slurm(&[("TRACEWRIGHT_JOB", "tp"), ("TRACEWRIGHT_RANK", "5")]).unwrap(), "tp 5 None");
    assert_eq!(under_slurm(&[("TRACEWRIGHT_RANK", "none")]), None);
    assert_eq!(under_slurm(&[("RANK", "0"), ("WORLD_SIZE", "1")]), None);
    assert!(
        summarised(&[("TRACEWRIGHT_RANK", "first")]).unwrap().health.warnings.concat().contains("give a number from 0")
    );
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
