//! `compare`, on real processes. Both programs are this test binary, which runs `program` as its variables say.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::path::PathBuf;
use std::pin::pin;
use std::process::{self, Command, Output, Stdio};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{env, fs, future, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tracewright_traceme::{step, trace_me};
use tracing::Instrument;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap())
}

/// A process's state in `/proc`, unless it is gone.
fn state_of(process: &str) -> Option<char> {
    fs::read_to_string(format!("/proc/{process}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

fn append(file: &str, line: String) {
    fs::File::options().create(true).append(true).open(file).unwrap().write_all((line + "\n").as_bytes()).unwrap();
}

/// Each step adds a line to the file `steps`: its side, its number, and the state of the other side's process.
#[test]
#[ignore = "it is the program that the other tests compare"]
fn program() {
    let (side, mode) = (env::var("SIDE").unwrap(), env::var("MODE").unwrap_or_default());
    append("processes", process::id().to_string());
    fs::write(&side, process::id().to_string()).unwrap();
    let _guard = tracewright_setup::init().unwrap();
    if mode == "spinning" {
        thread::spawn(|| while env::var_os("SIDE").is_some() {});
    }
    let (_run, reused) = (trace_me!("run"), tracing::info_span!("request"));
    let steps = |numbers: std::ops::Range<u64>| {
        for number in numbers {
            let _step = (!matches!(&*mode, "tracing" | "plain"))
                .then(|| step!("infer", number, tokens = setting("TOKENS").unwrap_or(1)));
            let _request = (mode == "tracing").then(|| reused.enter());
            let other = fs::read_to_string(if side == "base" { "new" } else { "base" }).unwrap_or_default();
            append("steps", format!("{side} {number} {}", state_of(&other).unwrap_or('-')));
            match (&*mode, number) {
                ("panic", 2) => panic!("out of cheese"),
                ("abort", 2) => process::abort(),
                ("hang", 2) => thread::sleep(Duration::MAX),
                _ => {}
            }
            let _span = trace_me!("op");
            thread::sleep(Duration::from_millis(setting("MILLIS").unwrap_or(1)));
        }
    };
    let count = setting("STEPS").unwrap_or(4);
    if mode == "futures" {
        for number in 0..count {
            let mut polls = 0;
            let request = future::poll_fn(|_| {
                append("steps", format!("{side} {number}"));
                thread::sleep(Duration::from_millis(20));
                polls += 1;
                if polls < 2 { Poll::Pending } else { Poll::Ready(()) }
            });
            let mut request = pin!(request.instrument(tracing::info_span!("call")));
            while request.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
        }
    } else if mode == "threads" {
        thread::scope(|scope| drop([scope.spawn(|| steps(0..count)), scope.spawn(|| steps(count..2 * count))]));
    } else {
        steps(0..count);
    }
    if mode == "exit" {
        process::exit(0);
    }
}

/// The folder that a comparison runs in. Its `tmp` is the folder for temporary files.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("tmp")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    fn tracewright(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tracewright"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env("TMPDIR", self.path("tmp"));
        command
    }

    /// `base` and `new` go in front of the program in its shell command.
    fn compare(&self, base: &str, new: &str, flags: &str) -> Command {
        let program = format!("'{}' --ignored --exact program --nocapture", env::current_exe().unwrap().display());
        let mut command = self.tracewright(&format!("compare {flags}"));
        command.args([format!("export SIDE=base; {base} {program}"), format!("export SIDE=new; {new} {program}")]);
        command
    }

    fn json(&self, mut command: Command) -> (Option<i32>, Json) {
        let Output { status, stdout, stderr } = command.arg("--json").output().unwrap();
        self.assert_nothing_is_left();
        (
            status.code(),
            serde_json::from_slice(&stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&stderr))),
        )
    }

    fn refusal(&self, base: &str, new: &str, flags: &str) -> String {
        let Output { status, stdout, stderr } = self.compare(base, new, flags).output().unwrap();
        let line = String::from_utf8(stderr).unwrap();
        assert_eq!((status.code(), stdout.len(), line.lines().count()), (Some(2), 0, 1), "{line}");
        self.assert_nothing_is_left();
        line
    }

    fn living(&self) -> Vec<String> {
        self.lines("processes").into_iter().filter(|id| state_of(id).is_some_and(|state| state != 'Z')).collect()
    }

    fn assert_nothing_is_left(&self) {
        assert_eq!((self.living(), self.path("tmp").read_dir().unwrap().count()), (vec![], 0));
    }
}

fn row<'a>(rows: &'a Json, name: &str) -> &'a Json {
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {rows}"))
}

fn wait_until(condition: impl Fn() -> bool) {
    assert!((0..3000).any(|_| condition() || (thread::sleep(Duration::from_millis(10)), false).1));
}

#[test]
fn programs_take_turns_and_the_one_that_waits_is_stopped() {
    let wrapped = "MODE=spinning timeout 60";
    for (setting, root) in [("MODE=spinning", ""), (wrapped, ""), ("MODE=exit", ""), ("MODE=tracing", "--root request")]
    {
        let folder = Folder::new();
        // A script around the program keeps the shell from becoming the program.
        let script = format!("trap : EXIT; {setting}");
        let (status, diff) =
            folder.json(folder.compare(&script, &script, &format!("--time 1m --fail-above 900 {root}")));
        let rounds = ["base 0 T", "new 0 T", "base 1 T", "new 1 T", "base 2 T", "new 2 T", "base 3 T", "new 3 -"];
        assert_eq!(folder.lines("steps")[..8], rounds, "{setting}");
        assert_eq!((status, &row(&diff["rows"], "op")["new_calls"]), (Some(0), &json!(4.0)), "{diff}");
    }
}

#[test]
fn a_future_keeps_its_turn_between_its_polls() {
    let (folder, futures) = (Folder::new(), "MODE=futures STEPS=8");
    let (status, diff) = folder.json(folder.compare(futures, futures, "--root call --time 1m --fail-above 900"));
    assert_eq!((status, &row(&diff["rows"], "call (lifetime)")["new_calls"]), (Some(0), &json!(8.0)), "{diff}");
    // Only its first futures can show that a call site is async.
    assert_eq!(folder.lines("steps")[28..32].chunks(2).filter(|polls| polls[0] == polls[1]).count(), 2);
}

#[test]
fn a_slowdown_fails_the_gate_and_the_runs_are_kept() {
    let folder = Folder::new();
    let flags = "--fail-above 50 --gate op --time 2m -o kept";
    let (status, diff) = folder.json(folder.compare("TOKENS=1", "TOKENS=9 MILLIS=30", flags));
    assert_eq!((status, &diff["verdict"]), (Some(1), &json!("slower")), "{diff}");
    assert_eq!(diff["regressions"], json!([row(&diff["rows"], "op")]));
    assert!(
        diff["warnings"].to_string().contains("tokens: its mean is 1 in the base runs, and 9 in the new"),
        "{diff}"
    );
    assert!(folder.lines("steps")[8].starts_with("new 0"), "the second pair has the other side go first");

    let (_, saved) = folder.json(folder.tracewright("diff kept/base kept/new"));
    assert_eq!((&saved["base_runs"], &saved["new_runs"]), (&diff["base_runs"], &diff["new_runs"]));
    let keys = |object: &Json| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    assert_eq!((keys(&saved), keys(&saved["rows"][0])), (keys(&diff), keys(&diff["rows"][0])));
}

#[test]
fn a_span_around_the_steps_leaves_out_the_waits() {
    let folder = Folder::new();
    let (_, diff) = folder.json(folder.compare("MILLIS=0", "MILLIS=500", "--time 5s"));
    let run = row(&diff["rows"], "run");
    assert!(2.0 * run["base_total_ps"].as_f64().unwrap() < run["new_total_ps"].as_f64().unwrap(), "{run}");
}

#[test]
fn programs_that_never_end_are_ended_after_the_same_step() {
    let (folder, endless) = (Folder::new(), "STEPS=1000000000");
    let (status, diff) = folder.json(folder.compare(endless, endless, "--time 3s"));
    let op = row(&diff["rows"], "op");
    assert_eq!((status, &op["base_calls"]), (Some(0), &op["new_calls"]));
    assert!(diff["warnings"].to_string().contains("The first pair of runs was ended after"), "{diff}");
}

#[test]
fn steps_that_overlap_and_roots_that_cannot_wait_are_still_compared() {
    let (folder, overlapping) = (Folder::new(), "MODE=threads STEPS=12 MILLIS=30");
    let (status, diff) = folder.json(folder.compare(overlapping, overlapping, "--time 1m --fail-above 900"));
    assert_eq!((status, &row(&diff["rows"], "op")["base_calls"]), (Some(0), &json!(24.0)), "{diff}");

    let (_, diff) = folder.json(folder.compare("MODE=plain", "MODE=plain", "--root op --time 1s"));
    assert!(diff["warnings"].to_string().contains("ran one after the other"), "{diff}");
}

#[test]
fn a_program_that_cannot_be_compared_is_named_with_the_cause() {
    for (base, new, expected) in [
        ("", "MODE=panic", &["the new program", "failed after beginning 3 steps", "101", "out of cheese"][..]),
        ("MODE=abort exec", "", &["the base program", "SIGABRT"]),
        ("", "no-such-program", &["the new program", "127", "not found"]),
        ("true", "", &["the base program", "must call tracewright::init()"]),
        ("", "MODE=plain", &["the new program", "no steps", "--root NAME"]),
        ("STEPS=4", "STEPS=6", &["base program has 4 steps and the new one has 6"]),
        ("STEPS=5", "STEPS=4", &["base program has 5 steps and the new one has 4"]),
        ("", "STEPS=1000000000", &["base program has 4 steps and the new one has at least"]),
    ] {
        let error = Folder::new().refusal(base, new, "--time 4s");
        assert!(expected.iter().all(|part| error.contains(part)), "{error}");
    }
    let error = Folder::new().refusal("", "", "--fail-above 5 --gate opp --time 1h");
    assert!(error.contains(r#"no row on both sides is called "opp""#), "{error}");
}

#[test]
fn a_program_that_hangs_is_killed_with_all_that_it_started() {
    let error = Folder::new().refusal(
        "",
        "for start in env setsid; do $start sleep 600 & echo $! >> processes; done; MODE=hang",
        "--time 3s",
    );
    assert!(error.contains("the new program") && error.contains("seems to hang after beginning 3 steps"), "{error}");
}

#[test]
fn no_program_outlives_the_command_however_that_ends() {
    use std::os::unix::process::ExitStatusExt;
    for signal in [Signal::TERM, Signal::KILL] {
        let folder = Folder::new();
        let mut command = folder.compare("", "MODE=hang", "--time 1h").stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| folder.lines("steps").len() == 6);
        assert_eq!(folder.living().len(), 2);
        kill_process(Pid::from_child(&command), signal).unwrap();
        assert_eq!(command.wait().unwrap().signal(), Some(signal.as_raw()));
        wait_until(|| folder.living().is_empty());
        if signal == Signal::TERM {
            folder.assert_nothing_is_left();
        }
    }
}
