//! With everything on, a host comes to no harm whatever it does with its stacks, descriptors, standard error or `exit`.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tracewright::Summary;
use tracewright::analysis::SelectionError;
use tracewright::analysis::summary::SummaryOptions;
use tracewright::remote::Capture;
use tracewright::xplane::Space;
use tracewright_ring_file::internal::{DeadRing, ReadError};
use tracewright_tests::run::{Outcome, awaited_in, eventually, everything_on, http};
use tracewright_tests::{files_in, names, read, ring_folder, saved_files};

const PROGRAM: &str = env!("CARGO_BIN_EXE_fault-program");
/// What comes before a program to run it under gVisor, with the host's files.
const GVISOR: [&str; 5] = ["runsc", "--network=none", "do", "--quiet", "--force-overlay=false"];

fn command(wrapper: &[&str], case: &str, folder: &Path) -> Command {
    let words = [wrapper, &[PROGRAM, case]].concat();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).envs(everything_on(folder));
    command
}

/// What the program did, and its last profile.
fn run_in(wrapper: &[&str], case: &str) -> (Outcome, Space) {
    let folder = ring_folder();
    let outcome = Outcome::of(&mut command(wrapper, case, folder.path()));
    assert!(outcome.status.success(), "{outcome:?}");
    let space = read(saved_files(&folder.path().join("logs")).last().unwrap_or_else(|| panic!("{outcome:?}")));
    (outcome, space)
}

fn run(case: &str) -> (Outcome, Space) {
    run_in(&[], case)
}

/// It runs until its input is closed, and writes to the file `output`.
fn start(mut command: Command, folder: &Path) -> Child {
    let output = File::create(folder.join("output")).unwrap();
    command.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap()
}

fn addresses(folder: &Path) -> [String; 2] {
    ["waiting for captures on ", "serving http://"]
        .map(|text| awaited_in(&folder.join("output"), text).replace("/metrics", ""))
}

fn samples_in_work(space: &Space) -> Result<u64, SelectionError> {
    let mut options = SummaryOptions::default();
    options.inside = Some("work".into());
    Summary::with_options(space, &options).map(|summary| summary.inside.unwrap().samples)
}

#[test]
fn a_notice_neither_blocks_nor_kills() {
    for case in ["holds-stderr", "closed-stderr", "full-stderr"] {
        let (outcome, space) = run(case);
        assert_eq!(names(&space), ["request"], "{case}");
        assert_eq!(outcome.count_notices("the program ended"), usize::from(case == "holds-stderr"));
    }
}

#[test]
fn a_host_that_closes_every_descriptor_keeps_its_files_and_is_still_served() {
    let folder = ring_folder();
    let mut program = start(command(&[], "closes-descriptors", folder.path()), folder.path());
    let [captures, metrics] = addresses(folder.path());
    // Two clients are connected meanwhile. The greeting shows that the service has taken its client.
    let mut clients = [&metrics, &captures].map(|address| TcpStream::connect(address).unwrap());
    clients[1].read_exact(&mut [0; 9]).unwrap();
    writeln!(program.stdin.as_ref().unwrap()).unwrap();
    awaited_in(&folder.path().join("output"), "ready");
    for mut client in clients {
        let _ = client.write_all(b"GET /metrics HTTP/1.1\r\n\r\n");
    }
    assert!(
        eventually(|| http(&metrics, "GET /metrics HTTP/1.1", "").ok()).unwrap().contains("tracewright_span_seconds")
    );
    assert!(eventually(|| Capture::lasting(Duration::from_millis(10)).run(&[&captures]).remove(0).ok()).is_some());
    assert!(matches!(DeadRing::claim(&files_in(&folder.path().join("rings"))[0]), Err(ReadError::InUse)));
    assert!(program.wait().unwrap().success());
}

#[test]
fn only_the_two_listeners_take_a_descriptor_of_the_hosts() {
    let folder = ring_folder();
    let alone = Outcome::of(Command::new(PROGRAM).arg("few-descriptors"));
    let profiled = Outcome::of(&mut command(&[], "few-descriptors", folder.path()));
    let [alone, profiled] = [alone, profiled].map(|outcome| outcome.stdout.trim().parse::<u32>().unwrap());
    assert_eq!(profiled, alone - 2);
}

#[test]
fn a_limit_on_descriptors_or_threads_gives_notices_and_the_program_runs_on() {
    let folder = ring_folder();
    let outcome = Outcome::of(&mut command(&[], "no-descriptors", folder.path()));
    assert!(outcome.status.success() && outcome.count_notices("limit on open files") >= 2, "{outcome:?}");

    let no_threads = ("RUST_MIN_STACK", (1_u64 << 60).to_string());
    let outcome = Outcome::of(command(&[], "no-threads", folder.path()).envs([no_threads.clone()]));
    assert!(outcome.status.success() && outcome.count_notices("limit on threads") >= 3, "{outcome:?}");
    // A flight recorder and a session both go on without their samplers, and say so in the same words.
    let lacks_vitals =
        |space: &Space| space.warnings().iter().any(|it| it.starts_with("This recording has no vitals: "));
    let snapshot = read(saved_files(&folder.path().join("logs")).last().unwrap());
    assert!(names(&snapshot) == ["request"] && lacks_vitals(&snapshot), "{:?}", snapshot.warnings());
    let logs = folder.path().join("whole run");
    let outcome = Outcome::of(Command::new(PROGRAM).arg("no-threads").envs([no_threads]).env("TRACEWRIGHT_DIR", &logs));
    let profile = read(&saved_files(&logs)[0]);
    assert!(names(&profile) == ["request"] && lacks_vitals(&profile) && profile.errors().is_empty(), "{outcome:?}");
}

#[test]
fn a_child_that_outlives_its_parent_has_let_go_of_the_ports() {
    let folder = ring_folder();
    let mut parent = start(command(&[], "leaves-a-child", folder.path()), folder.path());
    let _childs_input = parent.stdin.take();
    assert!(!parent.wait().unwrap().success());
    for address in addresses(folder.path()) {
        TcpListener::bind(address).unwrap();
    }
}

#[test]
fn an_exit_from_a_handler_that_interrupted_the_allocator_ends_the_process() {
    for case in ["exits-in-a-handler", "exits-in-a-handler-on-a-thread"] {
        let folder = ring_folder();
        let outcome = Outcome::of(&mut command(&[], case, folder.path()));
        assert_eq!((outcome.status.code(), outcome.count_notices("saving has stalled")), (Some(7), 1), "{outcome:?}");
        assert_eq!(files_in(&folder.path().join("rings")).len(), 1);
    }
}

#[test]
fn a_watched_name_that_does_not_appear_gets_a_notice_while_the_program_runs() {
    let folder = ring_folder();
    let mut command = command(&[], "serves", folder.path());
    command.env("TRACEWRIGHT_SLOW", "request=1s,embed=1s");
    let mut program = start(command, folder.path());
    let notice = awaited_in(&folder.path().join("output"), "no span so far is named request.");
    assert!(notice.ends_with("The nearest names: requests, embed."), "{notice}");
    assert!(program.wait().unwrap().success());
    assert_eq!(std::fs::read_to_string(folder.path().join("output")).unwrap().matches("no span so far").count(), 1);
}

#[test]
fn a_sample_harms_no_coroutine_and_no_neighbour_of_one() {
    for case in ["unmaps-beside-a-coroutine", "tiny-coroutine"] {
        assert!(samples_in_work(&run(case).1).unwrap() > 10, "{case}");
    }
}

#[test]
fn a_thread_whose_stack_is_nearly_full_survives() {
    assert_eq!(run("nearly-full-stacks").0.count_notices("no room for their signal"), 1);
}

#[test]
#[ignore = "needs io_uring"]
fn a_thread_that_waits_in_io_uring_is_left_alone_and_the_others_are_sampled() {
    let (outcome, space) = run("io-uring");
    // An interruption may be how the thread is first seen there.
    assert!(["0\n", "1\n"].contains(&&*outcome.stdout) && outcome.count_notices("io_uring_enter") == 1, "{outcome:?}");
    assert!(samples_in_work(&space).unwrap() > 10);
}

#[test]
#[ignore = "needs user namespaces"]
fn without_proc_the_lack_of_samples_has_its_real_reason() {
    let hide = ["unshare", "--map-root-user", "--mount", "sh", "-c", r#"mount -t tmpfs tmpfs /proc && exec "$0" "$1""#];
    let (outcome, space) = run_in(&hide, "sleeps");
    assert_eq!(outcome.count_notices("/proc is hidden"), 1, "{outcome:?}");
    assert!(samples_in_work(&space).unwrap_err().to_string().contains("/proc is hidden"));
}

#[test]
#[ignore = "needs gVisor's runsc"]
fn under_gvisor_no_call_is_interrupted() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let outcome = Outcome::of(&mut command(&GVISOR, "sleeps", folder.path()));
    assert_eq!((&*outcome.stdout, outcome.count_notices("under gVisor")), ("0\n", 1), "{outcome:?}");
}

#[test]
#[ignore = "needs gVisor's runsc"]
fn the_ring_of_a_process_under_gvisor_is_alive_while_its_pulse_beats() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut program = start(command(&GVISOR, "serves", folder.path()), folder.path());
    addresses(folder.path());
    let ring = DeadRing::claim(&files_in(&folder.path().join("rings"))[0]).unwrap();
    assert!(matches!(ring.read(), Err(ReadError::InUse)));
    assert!(program.wait().unwrap().success());
    assert!(ring.read().is_ok());
}

#[test]
#[ignore = "needs gVisor's runsc"]
fn under_gvisor_a_sleep_is_waiting() {
    use tracewright::analysis::slowest::{Cause, Slowest};

    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let outcome = Outcome::of(&mut command(&GVISOR, "slow-sleep", folder.path()));
    let slowest = Slowest::of(&read(&saved_files(&folder.path().join("logs"))[0])).unwrap();
    assert_eq!(slowest.slowest[0].cause, Some(Cause::Waiting), "{slowest} {outcome:?}");
}
