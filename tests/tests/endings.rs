//! Each way for a program to end, in a child process.

#![cfg(unix)]
#![allow(unsafe_code)]

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use libc::{SIGABRT, SIGINT, SIGTERM};
use tempfile::{TempDir, tempdir};
use tracewright::xplane::Space;
use tracewright_tests::{names, outline, read, saved_files};

const SIGNALS: (&str, &str) = ("TRACEWRIGHT_SIGNALS", "1");
const SLOW: (&str, &str) = ("TRACEWRIGHT_SLOW", "batch = 1h, request=1ms");
const BOTH_OPEN: [&str; 2] = ["worker: blocked open_at_stop=1", "main: open open_at_stop=1"];

struct Running(Child, TempDir);

#[derive(Debug, PartialEq)]
enum Status {
    Code(i32),
    Signal(i32),
}

struct Ended {
    status: Status,
    stdout: String,
    stderr: String,
    profiles: Vec<Space>,
}

fn start_program(program: &Path, ending: &str, variables: &[(&str, &str)]) -> Running {
    let (logs, mut command) = (tempdir().unwrap(), Command::new(program));
    command
        .arg(ending)
        .env_clear()
        .env("TRACEWRIGHT_DIR", logs.path())
        .envs(variables.iter().copied())
        .current_dir(&logs);
    Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), logs)
}

fn start(ending: &str, variables: &[(&str, &str)]) -> Running {
    start_program(Path::new(env!("CARGO_BIN_EXE_ending-program")), ending, variables)
}

impl Running {
    /// Its input stays open, so that only the signal can end it.
    fn signal(mut self, signal: i32) -> Ended {
        let _input = self.0.stdin.take();
        self.send(signal).end()
    }

    fn send(mut self, signal: i32) -> Self {
        assert_eq!(BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "ready");
        self.kill(signal);
        self
    }

    fn kill(&self, signal: i32) {
        // SAFETY: the process is this test's own child, and has not been waited for.
        unsafe { libc::kill(self.0.id() as i32, signal) };
    }

    fn end(self) -> Ended {
        let output = self.0.wait_with_output().unwrap();
        Ended {
            status: output.status.code().map_or_else(|| Status::Signal(output.status.signal().unwrap()), Status::Code),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            profiles: saved_files(self.1.path()).iter().map(|file| read(file)).collect(),
        }
    }
}

impl Ended {
    #[track_caller]
    fn is(&self, status: Status, events: &[&str]) {
        assert_eq!((&self.status, self.profiles.len()), (&status, 1), "{}", self.stderr);
        let (mut saved, mut expected) = (outline(&self.profiles[0]), events.to_vec());
        saved.sort();
        expected.sort();
        assert_eq!(saved, expected);
    }
}

#[test]
fn a_return_or_a_panic_saves() {
    let unwound = [BOTH_OPEN[0], "main: open"];
    start("return", &[]).end().is(Status::Code(0), &unwound);
    start("forget", &[]).end().is(Status::Code(0), &unwound);
    start("panic", &[]).end().is(Status::Code(101), &unwound);
    start("caught-panic", &[]).end().is(Status::Code(0), &[unwound[0], unwound[1], "main: afterwards"]);
}

#[test]
fn a_panic_that_aborts_saves() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("abort");
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--quiet", "--package", "tracewright-setup", "--example", "crash", "--target-dir"])
        .arg(&target);
    assert!(
        build
            .args(["--config", "profile.dev.panic='abort'", "--config", "profile.dev.debug=false"])
            .status()
            .unwrap()
            .success()
    );

    // Its `main` returns as soon as it hears of the panic, and so races with the abort.
    for _ in 0..20 {
        let ended = start_program(&target.join("debug/examples/crash"), "", &[]).end();
        assert_eq!((ended.status, names(&ended.profiles[0])), (Status::Signal(SIGABRT), vec!["serve", "load weights"]));
        assert_eq!(outline(&ended.profiles[0])[1], "thread 2: load weights open_at_stop=1");
    }
}

#[test]
fn an_exit_saves_and_keeps_its_status() {
    start("exit", &[]).end().is(Status::Code(7), &BOTH_OPEN);
    start("exit-on-thread", &[]).end().is(Status::Code(7), &BOTH_OPEN);
    start("exit", &[SLOW, ("TRACEWRIGHT_LISTEN", "0")]).end().is(Status::Code(7), &BOTH_OPEN);
}

#[test]
fn a_signal_saves_each_kind_of_capture_and_still_kills() {
    for signal in [SIGINT, SIGTERM] {
        for variables in [&[][..], &[SIGNALS], &[SLOW]] {
            start("wait", variables).signal(signal).is(Status::Signal(signal), &BOTH_OPEN);
        }
        start("opt-in", &[]).signal(signal).is(Status::Signal(signal), &BOTH_OPEN);
    }
    start("no-spans", &[]).end().is(Status::Signal(SIGTERM), &[]);
}

#[test]
fn the_variable_turns_saving_on_signals_off() {
    for (ending, off) in [("wait", "0"), ("wait", "off"), ("opt-in", "0")] {
        let ended = start(ending, &[(SIGNALS.0, off)]).signal(SIGTERM);
        assert_eq!((ended.status, ended.profiles.len(), &*ended.stderr), (Status::Signal(SIGTERM), 0, ""));
    }
}

#[test]
fn the_signals_keep_their_default_action_where_nothing_would_be_saved() {
    let has_defaults = |variables: &[_]| start("actions", variables).end().stdout.starts_with("[true, true]");
    let (no_folder, rings) = (("TRACEWRIGHT_DIR", ""), tempdir().unwrap());
    assert!(!has_defaults(&[]));
    assert!(has_defaults(&[("TRACEWRIGHT_DIR", "/dev/null/logs")]));
    assert!(has_defaults(&[no_folder, ("TRACEWRIGHT_LISTEN", "0"), ("TRACEWRIGHT_METRICS", "0")]));
    assert!(has_defaults(&[no_folder, ("TRACEWRIGHT_RING", rings.path().to_str().unwrap())]));
}

#[test]
fn the_thread_that_takes_a_signal_goes_no_further() {
    let ended = start("raise", &[]).end();
    ended.is(Status::Signal(SIGTERM), &BOTH_OPEN);
    assert_eq!(ended.stdout, "");
}

#[test]
fn a_signal_kills_even_if_the_save_stalls() {
    let ended = start("stalls", &[]).signal(SIGTERM);
    assert_eq!((ended.status, ended.profiles.len()), (Status::Signal(SIGTERM), 0));
    assert!(ended.stderr.contains("saving has stalled"), "{}", ended.stderr);
}

#[test]
fn a_second_signal_gives_up_the_profile() {
    let mut running = start("stalls", &[]);
    let _input = running.0.stdin.take();
    running = running.send(SIGTERM).send(SIGINT);
    // The first repeats count as the same request.
    while running.0.try_wait().unwrap().is_none() {
        running.kill(SIGINT);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(running.end().status, Status::Signal(SIGINT));
}

#[test]
fn a_spawned_program_dies_of_a_signal_as_usual() {
    assert!(start("runs-a-shell", &[]).end().stdout.starts_with(&format!("Some({SIGTERM})")));
}

#[test]
fn a_program_that_returns_just_after_a_signal_does_not_report_success() {
    let ended = start("wait", &[]).send(SIGTERM).end();
    assert_eq!((ended.status, ended.profiles.len()), (Status::Signal(SIGTERM), 1));
}

#[test]
fn a_signal_that_the_program_handles_ignores_or_awaits_is_its_own() {
    for variables in [&[][..], &[SIGNALS]] {
        for ending in ["handler-before", "handler-after"] {
            assert_eq!(start(ending, variables).signal(SIGTERM).status, Status::Code(42));
        }
        start("graceful", variables)
            .signal(SIGTERM)
            .is(Status::Code(3), &[BOTH_OPEN[0], BOTH_OPEN[1], "main: draining"]);
        start("ignores", variables).send(SIGINT).end().is(Status::Code(0), &[BOTH_OPEN[0], "main: open"]);
        start("sigwait", variables).end().is(Status::Code(9), &[]);
    }
    assert_eq!(start("handler-if-default", &[]).signal(SIGTERM).status, Status::Code(42));
    start("sigwait", &[SLOW, ("TRACEWRIGHT_LISTEN", "0")]).end().is(Status::Code(9), &[]);
}

#[test]
fn forked_children_end_in_every_way_and_keep_only_their_own_events() {
    let listen = ("TRACEWRIGHT_LISTEN", "0");
    for variables in [&[][..], &[SLOW, listen], &[SIGNALS, ("TRACEWRIGHT_STEPS", "1"), listen]] {
        let ended = start("fork", variables).end();
        assert_eq!(ended.status, Status::Code(0), "{}", ended.stderr);
        let with = |name| ended.profiles.iter().filter(move |profile| names(profile).contains(&name));
        assert_eq!(with("parent").map(|profile| names(profile).contains(&"child")).collect::<Vec<_>>(), [false]);
        // The child that is signalled may leave its ring file instead.
        assert!(with("child").count() >= 2 && with("child").all(|profile| !names(profile).contains(&"open")));
    }
}

#[test]
fn a_forked_child_that_calls_init_saves_only_its_own_events() {
    let ended = start("init-in-child", &[]).end();
    assert_eq!(ended.profiles.iter().map(names).collect::<Vec<_>>(), [&["child"][..], &["open", "blocked"]]);
}

#[test]
fn a_full_disk_is_reported_once_and_leaves_no_file() {
    for variables in [&[][..], &[("TRACEWRIGHT_STEPS", "1")], &[SLOW]] {
        let ended = start("full-disk", variables).end();
        assert_eq!((ended.status, ended.profiles.len()), (Status::Code(0), 0));
        assert_eq!(ended.stderr.matches("cannot save the profile under").count(), 1, "{}", ended.stderr);
    }
}

#[test]
fn triggers_that_keep_failing_are_reported_once() {
    let ended = start("unwritable-triggers", &[]).end();
    assert_eq!((ended.status, ended.stderr.matches("under /dev/null/logs").count()), (Status::Code(0), 1));
}

#[test]
fn the_environment_chooses_a_window_of_steps() {
    let numbers = |variables: &[_]| {
        let ended = start("steps", variables).end();
        let events = ended.profiles.iter().flat_map(outline);
        (events.filter_map(|event| event.split("step_num=").nth(1)?.chars().next()).collect::<String>(), ended.stderr)
    };
    let (skip, count) = ("TRACEWRIGHT_SKIP_STEPS", "TRACEWRIGHT_STEPS");
    assert_eq!(numbers(&[(skip, "2"), (count, "3")]).0, "234");
    assert_eq!((&*numbers(&[(skip, "4")]).0, &*numbers(&[(count, "1")]).0), ("45", "0"));
    let (partial, never) = (numbers(&[(skip, "4"), (count, "5")]), numbers(&[(skip, "6")]));
    assert!(partial.0 == "45" && partial.1.contains("after 2 of the 5 steps"), "{partial:?}");
    assert!(never.0.is_empty() && never.1.contains("6 steps ran"), "{never:?}");
}

#[test]
fn a_flight_recorder_saves_the_slow_request_and_at_the_end_the_one_that_hangs() {
    let ended = start("slow-then-hung", &[SLOW]).end();
    let requests = |profile| outline(profile).into_iter().filter(|event| event.contains("request")).collect::<Vec<_>>();
    let [slow, last] = &*ended.profiles else { panic!("{}", ended.stderr) };
    assert_eq!(requests(slow), ["main: request tracewright_trigger=1"]);
    assert_eq!(requests(last), ["main: request", "main: request open_at_stop=1 tracewright_trigger=1"]);
    assert!(last.warnings()[1].contains("named batch, which a trigger watches for"), "{:?}", last.warnings());
    for reason in ["request took more than 1ms", "the program ended"] {
        assert!(
            ended.stderr.contains(&format!("{reason}; see the snapshot with: tracewright slowest /")),
            "{}",
            ended.stderr
        );
    }
    assert_eq!(ended.stderr.matches("_snapshot").count(), 2);
}

#[test]
fn a_profiler_that_exits_while_a_window_closes_does_not_hang() {
    assert_eq!(start("exit-in-profiler", &[("TRACEWRIGHT_STEPS", "1")]).end().status, Status::Code(8));
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_a_plug_in_or_a_callback_spawns_has_the_programs_signal_mask() {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let own = status.lines().find(|line| line.starts_with("SigBlk")).unwrap();
    let cases = [("spawn", &[][..], 3), ("spawn", &[("TRACEWRIGHT_STEPS", "1")], 3), ("spawn-elsewhere", &[SLOW], 4)];
    for (ending, variables, spawned) in cases {
        let ended = start(ending, variables).end();
        assert_eq!(ended.stdout.lines().collect::<Vec<_>>(), vec![own; spawned], "{ending}: {}", ended.stderr);
    }
}
