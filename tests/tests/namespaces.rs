//! What needs a container of its own: being its first process, and a small disk. They need `unshare` and the right
//! to make user namespaces, so `cargo test` lists them as ignored, and CI runs them.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tracewright_tests::{files_in, names, read, ring_folder, saved_files};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ending-program");

/// Starts the program as a container's first process, and sends it the signal.
fn signal_first_process(ending: &str, choice: &str, signal: i32, logs: &Path) -> Child {
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--pid", "--fork", "--kill-child", PROGRAM, ending]);
    unshare.env("TRACEWRIGHT_DIR", logs).env("TRACEWRIGHT_SIGNALS", choice);
    let mut unshare = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(unshare.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");

    let parent = format!("PPid:\t{}\n", unshare.id());
    let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<i32>().ok());
    let mut children =
        ids.filter(|id| fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|status| status.contains(&parent)));
    // SAFETY: the process is the child of this test's own child, which is still waiting for it.
    unsafe { libc::kill(children.next().unwrap(), signal) };
    unshare
}

#[test]
#[ignore = "needs user namespaces"]
fn the_first_process_of_a_container_saves_on_a_signal_and_exits_only_by_choice() {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        for (ending, choice) in [("wait", "1"), ("opt-in", "")] {
            let logs = tempfile::tempdir().unwrap();
            let mut unshare = signal_first_process(ending, choice, signal, logs.path());
            // Its input stays open, so that only the signal can end it.
            let _input = unshare.stdin.take();
            assert_eq!(unshare.wait().unwrap().code(), Some(128 + signal));
            assert!(names(&read(&saved_files(logs.path())[0])).contains(&"open"));
        }
        let logs = tempfile::tempdir().unwrap();
        assert_eq!(signal_first_process("wait", "", signal, logs.path()).wait().unwrap().code(), Some(0));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_full_disk_the_newest_of_equal_snapshots_wins() {
    let (disk, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let script = r#"mount -t tmpfs -o size=1m tmpfs "$1" && cd "$1" && "$0" snapshots && cp -r plugins "$2""#;
    let mut unshare = Command::new("unshare");
    let output = unshare
        .args(["--map-root-user", "--mount", "sh", "-c", script, PROGRAM])
        .args([disk.path(), copy.path()])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "true\n".repeat(7),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    // The last is larger than the whole disk, so it has pushed out the others and lost its shortest spans.
    let [last] = &saved_files(copy.path())[..] else { panic!("{:?}", saved_files(copy.path())) };
    let last = read(last);
    assert!(last.lost_events() > 0 && names(&last).len() as u64 + last.lost_events() == 225_000);
}

/// Runs `script` in a small tmpfs, with the ring program as `$0`. Returns its output and its standard error.
fn on_small_disk(size: &str, script: &str, variables: &[(&str, &Path)]) -> (String, String) {
    let disk = tempfile::tempdir().unwrap();
    let script = format!("mount -t tmpfs -o size={size} tmpfs \"$1\" && cd \"$1\" || exit\n{script}");
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_ring-program")]);
    unshare.arg(disk.path()).env("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1").envs(variables.iter().copied());
    let output = unshare.output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// The disk has a crash and three snapshots that the program asked for, and another program takes all the room.
#[test]
#[ignore = "needs user namespaces"]
fn on_a_disk_that_is_kept_full_a_run_only_takes_the_place_of_one_that_is_worth_no_more() {
    let (rings, copy) = (ring_folder(), tempfile::tempdir().unwrap());
    let script = r#"export TRACEWRIGHT_DIR=.
        "$0" abort; for n in 1 2 3; do "$0" watchdog > /dev/null; rm -r "plugins/profile/$(ls plugins/profile | tail -1)"; done
        cat /dev/zero > filler 2> /dev/null
        while [ ! -e "$COPY/done" ]; do cat /dev/zero >> filler 2> /dev/null; done &
        for way in "" return watchdog panic; do [ -z "$way" ] || "$0" $way > /dev/null; echo $(ls -A plugins/profile); done
        cp -r plugins "$COPY"; touch "$COPY/done"; wait"#;
    let (stdout, stderr) = on_small_disk("1m", script, &[("TRACEWRIGHT_RING", rings.path()), ("COPY", copy.path())]);
    let listings: Vec<Vec<_>> = stdout.lines().map(|line| line.split(' ').collect()).collect();
    let [before, after_return, after_trigger, after_panic] = &listings[..] else { panic!("{stdout}{stderr}") };
    assert!(before.len() == 4 && before[0].ends_with("_recovered") && after_return == before, "{stdout}{stderr}");
    assert_eq!(after_trigger[..3], [before[0], before[2], before[3]], "{stdout}{stderr}");
    assert_eq!(after_panic[..3], [before[0], before[3], after_trigger[3]], "{stdout}{stderr}");
    for removed in &before[1..3] {
        assert!(stderr.contains(&format!("removed {removed} (a snapshot) from ")), "{stderr}");
    }
    let files = saved_files(copy.path());
    assert!(files.len() == 4 && names(&read(&files[3])).contains(&"decode") && files_in(rings.path()).is_empty());
}

/// The tmpfs has room for three rings. Each line of the script's output lists them.
#[test]
#[ignore = "needs user namespaces"]
fn on_a_small_tmpfs_every_crash_gets_a_ring_and_the_first_stays() {
    let script = r#"for n in 1 2 3 4 5 6; do TRACEWRIGHT_RING=. "$0" abort; echo $(ls); done"#;
    let (stdout, stderr) = on_small_disk("4m", "TRACEWRIGHT_RING=. \"$0\" abort; wc -c < $(ls)", &[]);
    let ring_bytes: u64 = stdout.trim().parse().unwrap_or_else(|_| panic!("{stderr}"));
    let (stdout, stderr) = on_small_disk(&(ring_bytes * 7 / 2).to_string(), script, &[]);
    let (first, last) = (stdout.lines().next().unwrap(), stdout.lines().last().unwrap());
    assert!(last.contains(first) && last.split(' ').count() == 3, "{stdout}");
    assert_eq!((stderr.matches("to make room").count(), stderr.matches("no ring file").count()), (3, 0), "{stderr}");
}

/// Each line of the script's output is the number of rings in a tmpfs that has room for one.
#[test]
#[ignore = "needs user namespaces"]
fn a_full_tmpfs_gets_an_ordinary_ring_unless_a_dead_ring_can_make_way() {
    let (rings, logs) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let script = r#"mount -t tmpfs -o size=3m tmpfs "$TRACEWRIGHT_RING" || exit
        for log_dir in "" "" "$1"; do TRACEWRIGHT_DIR=$log_dir "$0" abort; ls -A "$TRACEWRIGHT_RING" | wc -l; done"#;
    let mut unshare = Command::new("unshare");
    unshare
        .args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_ring-program")])
        .arg(logs.path());
    let output =
        unshare.env("TRACEWRIGHT_RING", rings.path()).env("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "1\n1\n1\n", "{stderr}");
    assert_eq!(stderr.matches("No space left on device").count(), 1, "{stderr}");
    assert!(read(&saved_files(logs.path())[0]).is_recovered(), "{stderr}");
}

#[test]
#[ignore = "needs user namespaces"]
fn the_ring_of_a_dead_first_process_is_recovered_by_the_next_with_the_same_id() {
    let (rings, logs) = (ring_folder(), tempfile::tempdir().unwrap());
    for way in ["_exit", "return"] {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--pid", "--fork", env!("CARGO_BIN_EXE_ring-program"), way]);
        unshare.env("TRACEWRIGHT_RING", rings.path()).env("TRACEWRIGHT_DIR", logs.path()).output().unwrap();
    }
    assert!(read(&saved_files(logs.path())[0]).warnings()[0].contains("ring-program (process 1)"));
    assert!(files_in(rings.path()).is_empty());
}
