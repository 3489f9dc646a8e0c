//! Watched spans that never end, and triggers from other threads.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use tempfile::tempdir;
use tracewright::analysis::Slowest;
use tracewright::{FlightRecorder, TriggerHandle, Triggers, activity, trace_me};
use tracewright_tests::{on_thread, outline, read, saved_files, turn};

const PATIENCE: Duration = Duration::from_secs(60);
const LIMIT: Duration = Duration::from_millis(20);

fn start(triggers: Triggers) -> (FlightRecorder, Receiver<PathBuf>) {
    let (tell, files) = mpsc::channel();
    let triggers = triggers.slow_span("request", LIMIT).on_save(move |saved| drop(tell.send(saved.unwrap().into())));
    (FlightRecorder::builder().memory_budget(256 << 10).triggers(triggers).start().unwrap(), files)
}

fn trigger_in(file: &Path) -> String {
    let trigger = outline(&read(file)).into_iter().find(|event| event.contains("tracewright_trigger")).unwrap();
    trigger.split_once(": ").unwrap().1.replace(" partly_overwritten=1", "").replace(" tracewright_trigger=1", "")
}

#[test]
fn a_hang_saves_once_and_does_not_suppress_the_snapshot_at_its_end() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let (recorder, files) = start(Triggers::saving_in(&logs).min_interval(Duration::MAX));
    let _unwatched = trace_me!("serve");
    let request = trace_me!("request", id = 1);
    let hang = files.recv_timeout(PATIENCE).unwrap();
    assert_eq!(trigger_in(&hang), "request id=1 open_at_stop=1");
    assert_eq!(read(&hang).warnings()[0], "This snapshot was saved because request was still open after 200ms.");
    drop(request);
    drop(recorder);
    assert_eq!(files.iter().map(|file| trigger_in(&file)).collect::<Vec<_>>(), ["request id=1"]);
}

#[test]
fn each_hang_is_found_once_wherever_the_ring_keeps_its_span() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let (recorder, files) = start(Triggers::saving_in(&logs).min_interval(Duration::ZERO));
    let churn = |spans| (0..spans).for_each(|_| drop(trace_me!("churn")));
    let mut hung = Vec::new();
    // In the chunk that is being written, in a finished one, in one that is overwritten, and on a thread that is gone.
    for (id, spans) in [(0, 0), (1, 2000), (2, 100_000), (3, 0)] {
        let begin = || activity!("request", id = id);
        hung.push(if id == 3 { on_thread("short", begin) } else { begin() });
        churn(spans);
        assert_eq!(trigger_in(&files.recv_timeout(PATIENCE).unwrap()), format!("request id={id} open_at_stop=1"));
    }
    churn(100_000);
    thread::sleep(20 * LIMIT);
    drop(recorder);
    assert_eq!(files.iter().count(), 0);
}

#[test]
fn the_factor_is_an_option_and_zero_looks_for_no_hangs() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    for factor in [0, u32::MAX] {
        let (recorder, files) = start(Triggers::saving_in(&logs).hang_factor(factor));
        let _request = trace_me!("request");
        thread::sleep(20 * LIMIT);
        drop(recorder);
        assert_eq!(files.iter().count(), 0);
    }
}

#[test]
fn a_handle_triggers_only_while_its_recorder_runs() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let (recorder, files) = start(Triggers::saving_in(&logs).min_interval(Duration::ZERO));
    let handle = recorder.trigger_handle();
    assert!(on_thread("watchdog", || handle.trigger("no heartbeat")));
    assert!(read(&files.recv_timeout(PATIENCE).unwrap()).warnings()[0].ends_with("the program asked: no heartbeat."));
    drop(recorder);
    let _next = start(Triggers::saving_in(&logs));
    assert!(!handle.trigger("too late") && !TriggerHandle::default().trigger("no recorder"));
}

fn program(way: &str, log_dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ring-program"));
    command.arg(way).env_clear().env("TRACEWRIGHT_DIR", log_dir);
    command
}

#[test]
fn the_guard_of_init_triggers_if_it_has_a_flight_recorder() {
    let logs = tempdir().unwrap();
    let answers = |command: &mut Command| String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert_eq!(answers(program("watchdog", logs.path()).env("TRACEWRIGHT_SLOW", "request=1h")), "true false\n");
    assert!(read(&saved_files(logs.path())[0]).warnings()[0].ends_with("the watchdog barked."));
    assert_eq!(answers(&mut program("watchdog", logs.path())), "false false\n");
    assert_eq!(answers(program("watchdog", logs.path()).env_clear()), "false false\n");
}

#[cfg(target_os = "linux")]
#[test]
fn slowest_leads_with_the_hang_and_says_where_each_thread_is_and_whether_it_computes() {
    use tracewright::analysis::slowest::ThreadState::{Asleep, Computing};

    let logs = tempdir().unwrap();
    let mut command = program("hang", logs.path());
    command.env("TRACEWRIGHT_SLOW", "request=100ms").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let notice = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(
        notice.contains("request was still open after 1s; see the snapshot with: tracewright slowest "),
        "{notice}"
    );

    let slowest = Slowest::of(&read(&saved_files(logs.path())[0])).unwrap();
    assert!(slowest.slowest[0].is_trigger && slowest.slowest[0].is_clipped, "{slowest}");
    let open: Vec<_> = slowest.open_spans.iter().map(|span| (span.path.to_string(), span.state)).collect();
    let expected = [("serve > spinner", Some(Computing)), ("request > await reply", Some(Asleep)), ("queued", None)];
    assert_eq!(open, expected.map(|(path, state)| (path.to_owned(), state)), "{slowest}");
    let text = slowest.to_string();
    let mut parts = text.split("\n\n");
    let (findings, threads) = (parts.next().unwrap(), parts.next().unwrap());
    assert!(findings.starts_with("slow 1: request 5 was still open after "), "{text}");
    assert!(findings.contains("It was waiting: its thread was blocked on a file or a pipe for "), "{text}");
    assert!(threads.contains("\nspinner: in serve > spinner for ") && threads.contains(", computing ("), "{text}");
    assert!(threads.contains(", asleep, blocked on a file or a pipe; id = 5\n"), "{text}");
}
