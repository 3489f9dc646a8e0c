//! `capture` and `snapshot`, with this process as the program. `cargo xtask interop` does the same with JAX.

use std::fs;
use std::net::TcpListener;
use std::process::{Command, Output};
use std::sync::Mutex;

use tempfile::tempdir;
use tracewright_remote::CaptureService;
use tracewright_session::FlightRecorder;
use tracewright_traceme::instant;

/// The span that one test records must not land in another's empty capture.
static TURN: Mutex<()> = Mutex::new(());

fn capture(arguments: &[&str]) -> (Output, String) {
    run("capture", arguments)
}

fn run(command: &str, arguments: &[&str]) -> (Output, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_tracewright")).arg(command).args(arguments).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, stderr)
}

#[test]
fn a_dead_host_is_reported_and_the_living_one_is_saved() {
    let _turn = TURN.lock();
    let (logs, listener) = (tempdir().unwrap(), CaptureService::new().listen(0).unwrap());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let [living, dead] = [listener.address(), silent.local_addr().unwrap()].map(|address| address.to_string());
    let flags = ["--duration", "10ms", "--mask", "0x3", "-o", logs.path().to_str().unwrap()];

    for (addresses, status) in [(format!("{living},{living}"), 0), (format!("{dead},{living}"), 2)] {
        let (output, stderr) = capture(&[&[&*addresses][..], &flags].concat());
        let file = String::from_utf8(output.stdout).unwrap();
        assert_eq!((output.status.code(), file.lines().count()), (Some(status), 1), "{stderr}");
        assert!(
            file.ends_with(&format!("{}.xplane.pb\n", living.replace(':', "_"))) && fs::exists(file.trim()).unwrap()
        );
        assert!(stderr.contains("Nothing was recorded") && stderr.contains("mask 0x3"), "{stderr}");
        assert_eq!(stderr.contains(&format!("error: {dead}: no capture service answers")), status == 2, "{stderr}");
    }
}

#[test]
fn what_cannot_work_is_refused_and_saves_no_run() {
    let logs = tempdir().unwrap();
    let (folder, file) = (logs.path().to_str().unwrap(), logs.path().join("file"));
    fs::write(&file, "").unwrap();
    for (arguments, cause) in [
        (&["no-port", "-o", folder][..], "write host:port"),
        (&["no-port", "-o", file.to_str().unwrap()], "no profile can be saved in"),
        (&["no-port", "--duration", "0s", "-o", folder], "more than zero"),
    ] {
        let (output, stderr) = capture(arguments);
        assert!(output.status.code() == Some(2) && stderr.contains(cause), "{stderr}");
    }
    assert!(!logs.path().join("plugins").exists());
}

#[test]
fn a_snapshot_has_the_past_of_each_host_that_has_a_ring() {
    let _turn = TURN.lock();
    let logs = tempdir().unwrap();
    let listeners = [(); 2].map(|()| CaptureService::new().listen(0).unwrap());
    let [first, second] = [0, 1].map(|index| listeners[index].address().to_string());
    let snapshot = || run("snapshot", &[&first, &second, "-o", logs.path().to_str().unwrap()]);
    let (output, stderr) = snapshot();
    assert!(output.status.code() == Some(2) && stderr.contains("start the program with TRACEWRIGHT_RING"), "{stderr}");

    let _recorder = FlightRecorder::start().unwrap();
    instant!("past");
    let (output, stderr) = snapshot();
    let files = String::from_utf8(output.stdout).unwrap();
    assert_eq!((output.status.code(), files.lines().count()), (Some(0), 2), "{stderr}");
    assert!(files.lines().all(|file| String::from_utf8(run("summary", &[file]).0.stdout).unwrap().contains("past")));
}
