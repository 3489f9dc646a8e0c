//! A ring file's life, in child processes: how it is made, what each ending leaves, and who may recover it.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Barrier, RwLock};
use std::time::{Duration, UNIX_EPOCH};

use tempfile::{TempDir, tempdir};
use tracewright::analysis::summary::LastMoments;
use tracewright::remote::Capture;
use tracewright::xplane::Space;
use tracewright::{FlightRecorder, Summary, trace_me};
use tracewright_ring_file::internal::{DeadRing, ReadError};
use tracewright_session::internal::Recovered;
use tracewright_tests::run::eventually;
use tracewright_tests::{files_in, names, outline, read, recover_only_ring, ring_folder, saved_files, turn};

/// What `serve` in the program has recorded when its ending comes.
const SERVED: [&str; 6] = [
    "blocked: serve open_at_stop=1",
    "blocked: blocked open_at_stop=1",
    "main: request id=0",
    "main: request id=1",
    "main: request id=2 open_at_stop=1",
    "main: decode open_at_stop=1",
];

fn program(way: &str, rings: &Path, log_dir: Option<&Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ring-program"));
    command.arg(way).env_clear().env("TRACEWRIGHT_RING", rings).env("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1");
    command.envs(log_dir.map(|log_dir| ("TRACEWRIGHT_DIR", log_dir)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs it to its end, and returns its standard error.
fn run(way: &str, rings: &Path, log_dir: Option<&Path>) -> String {
    String::from_utf8(program(way, rings, log_dir).output().unwrap().stderr).unwrap()
}

fn until_ready(command: &mut Command) -> Child {
    let mut child = command.spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "ready");
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
}

fn spans(space: &Space) -> Vec<String> {
    outline(space).into_iter().filter(|event| !event.starts_with("_counters_")).collect()
}

#[track_caller]
fn assert_holds_what_was_served(rings: &TempDir) {
    let recovered = recover_only_ring(rings.path());
    let space = recovered.profile.space();
    assert_eq!(spans(space), SERVED);
    assert!(space.is_recovered() && recovered.gaps.is_empty() && space.clipped_spans() == 4);
    assert!(space.warnings()[0].contains("recovered from the ring of ring-program (process "));
    let text = LastMoments::of(space).to_string();
    assert!(text.contains("blocked: in serve > blocked for ") && text.contains("main: in request > decode for "));
}

#[track_caller]
fn assert_survives(way: &str, signal: Option<i32>, code: Option<i32>) {
    let rings = ring_folder();
    let status = program(way, rings.path(), None).output().unwrap().status;
    assert_eq!((status.signal(), status.code()), (signal, code));
    assert_holds_what_was_served(&rings);
}

#[test]
fn a_ring_survives_sigkill() {
    let rings = ring_folder();
    kill(until_ready(&mut program("wait", rings.path(), None)));
    assert_holds_what_was_served(&rings);
}

#[test]
fn a_ring_survives_a_segfault() {
    assert_survives("segfault", Some(libc::SIGSEGV), None);
}

#[test]
fn a_ring_survives_a_stack_overflow() {
    assert_survives("overflow", Some(libc::SIGABRT), None);
}

#[test]
fn a_ring_survives_abort() {
    assert_survives("abort", Some(libc::SIGABRT), None);
}

#[test]
fn a_ring_survives_an_exit_without_handlers() {
    assert_survives("_exit", None, Some(3));
}

#[test]
fn the_file_goes_only_after_a_return_or_a_saved_last_snapshot() {
    assert_survives("exit", None, Some(7));
    let rings = ring_folder();
    assert_eq!((&*run("return", rings.path(), None), files_in(rings.path()).len()), ("", 0));
    run("panic", rings.path(), None);
    assert_eq!(spans(recover_only_ring(rings.path()).profile.space()).len(), SERVED.len());

    for way in ["return", "exit", "panic"] {
        let (rings, logs) = (ring_folder(), tempdir().unwrap());
        let stderr = run(way, rings.path(), Some(logs.path()));
        assert_eq!((files_in(rings.path()).len(), saved_files(logs.path()).len()), (0, 1), "{way}: {stderr}");
    }

    let (rings, logs) = (ring_folder(), tempdir().unwrap());
    fs::write(logs.path().join("plugins"), "in the way").unwrap();
    assert!(run("exit", rings.path(), Some(logs.path())).contains("cannot save the profile under"));
    assert_holds_what_was_served(&rings);
}

#[test]
fn a_live_ring_is_private_and_in_use_until_its_process_calls_exec() {
    let rings = ring_folder();
    let folder = rings.path().join("made");
    let child = until_ready(&mut program("exec", &folder, None));
    let (dead, live): (Vec<_>, Vec<_>) = files_in(&folder).into_iter().partition(|file| DeadRing::claim(file).is_ok());
    assert_eq!((dead.len(), live.len()), (1, 1), "the two have one process id");
    assert!(matches!(DeadRing::claim(&live[0]), Err(ReadError::InUse)));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&folder), mode(&live[0])], [0o700, 0o600]);

    let claimed = DeadRing::claim(&dead[0]).unwrap();
    assert!(matches!(DeadRing::claim(&dead[0]), Err(ReadError::InUse)), "a ring is recovered once");
    claimed.remove().unwrap();
    assert!(matches!(DeadRing::claim(&dead[0]), Err(ReadError::Gone)));
    kill(child);
    assert_eq!(spans(recover_only_ring(&folder).profile.space()).len(), SERVED.len());
}

#[test]
fn a_forked_child_neither_writes_to_its_parents_ring_nor_keeps_it_alive() {
    let rings = ring_folder();
    let mut parent = until_ready(&mut program("fork", rings.path(), None));
    let _childs_input = parent.stdin.take();
    let is_parents = |ring: &PathBuf| ring.to_string_lossy().contains(&format!("-{}-", parent.id()));
    let (of_parent, of_child): (Vec<_>, Vec<_>) = files_in(rings.path()).into_iter().partition(is_parents);
    assert!(matches!(DeadRing::claim(&of_parent[0]), Err(ReadError::InUse)));
    assert_eq!(of_child.len(), 1);
    fs::remove_file(&of_child[0]).unwrap();
    kill(parent);
    let recovered = recover_only_ring(rings.path());
    assert_eq!(
        (outline(recovered.profile.space()), recovered.gaps),
        (vec!["main: parent open_at_stop=1".into()], vec![])
    );
    assert!(recovered.profile.space().is_recovered());
}

#[test]
fn a_recovered_profile_has_counters_vitals_and_device_work() {
    let rings = ring_folder();
    kill(until_ready(&mut program("grow", rings.path(), None)));
    let recovered = recover_only_ring(rings.path());
    let (space, mebibyte) = (recovered.profile.space(), f64::from(1 << 20));
    let summary = Summary::of(space);
    let memory = summary.vitals.iter().find(|vital| vital.name == "vitals/resident_memory").unwrap();
    assert!(memory.max - memory.min > 64.0 * mebibyte, "{summary}");
    assert!(summary.health.is_recovered && summary.to_string().contains("shards"), "{summary}");

    let device = space.planes().iter().find(|plane| plane.name().ends_with("npu")).unwrap();
    let copies: Vec<_> = device.lines().flat_map(|line| line.events()).map(|copy| copy.duration_ps()).collect();
    assert!(copies.len() == 12 && copies.iter().all(|&ps| ps.abs_diff(50_000_000_000) < 5_000_000_000), "{copies:?}");
    let text = summary.to_string();
    assert!(text.contains("main: in no span for ") && text.contains(" MiB at 1 s before the end, "), "{text}");
}

#[test]
fn a_restarted_server_saves_its_predecessor_and_leaves_a_live_one_alone() {
    let (rings, logs) = (ring_folder(), tempdir().unwrap());
    let live = until_ready(&mut program("wait", rings.path(), None));
    let live_ring = files_in(rings.path());
    run("abort", rings.path(), None);
    let stderr = run("return", rings.path(), Some(logs.path()));
    assert!(stderr.contains("recovered the ring of ring-program (process "), "{stderr}");
    let is_recovered: Vec<_> = saved_files(logs.path()).iter().map(|file| read(file).is_recovered()).collect();
    assert_eq!((is_recovered, files_in(rings.path())), (vec![true, false], live_ring));
    kill(live);
    assert_holds_what_was_served(&rings);
}

#[test]
fn a_capture_of_a_hung_server_shows_where_it_hangs() {
    let (rings, logs) = (ring_folder(), tempdir().unwrap());
    let mut server = until_ready(program("wait", rings.path(), Some(logs.path())).env("TRACEWRIGHT_LISTEN", "0"));
    let notice = BufReader::new(server.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let address = notice.strip_prefix("tracewright: waiting for captures on ").unwrap();
    let space = Capture::lasting(Duration::from_millis(1)).run(&[address]).remove(0).unwrap();
    kill(server);
    assert_eq!(names(&space)[..4], ["serve", "blocked", "request", "decode"]);
    assert!(space.clipped_spans() == 4 && !space.warnings().concat().contains("Nothing was recorded"));
    assert_holds_what_was_served(&rings);
}

#[test]
fn a_crash_loop_neither_loses_a_ring_nor_fills_the_folder() {
    let (rings, logs) = (ring_folder(), tempdir().unwrap());
    for _ in 0..20 {
        run("abort-at-once", rings.path(), Some(logs.path()));
        assert!(files_in(rings.path()).len() <= 4);
    }
    run("return", rings.path(), Some(logs.path()));
    let warnings = saved_files(logs.path()).into_iter().map(|file| read(&file).warnings()[0].clone());
    let mut recovered: Vec<_> = warnings.filter(|warning| warning.contains("was recovered")).collect();
    // A process that dies between saving a ring and removing it has that ring saved twice.
    recovered.dedup();
    assert_eq!((recovered.len(), files_in(rings.path()).len()), (20, 0));
}

/// Runs the program to its end, and returns the ring that it has left, with its standard error.
fn leave_ring(command: &mut Command, rings: &Path) -> (PathBuf, String) {
    let before = files_in(rings);
    let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
    (files_in(rings).into_iter().find(|ring| !before.contains(ring)).unwrap(), stderr)
}

#[test]
fn a_few_dead_rings_stay_with_the_first_the_newest_and_crashes_before_exits() {
    let rings = ring_folder();
    let live = until_ready(&mut program("wait", rings.path(), None));
    let mut expected = files_in(rings.path());
    let leave = |way| leave_ring(&mut program(way, rings.path(), None), rings.path());
    expected.push(leave_ring(program("abort", rings.path(), None).env("TRACEWRIGHT_RANK", "1"), rings.path()).0);
    let left = ["exit", "exit", "abort", "exit", "exit", "exit", "exit", "exit", "exit"].map(leave);
    // The last process has thinned its predecessors' rings to four, and left its own.
    expected.extend([0, 2, 6, 7, 8].map(|place| left[place].0.clone()));
    expected.sort();
    assert_eq!(files_in(rings.path()), expected);
    let removed = left[5].0.file_name().unwrap().to_str().unwrap();
    assert!(left[8].1.contains(&format!("removed {removed} from ")), "{}", left[8].1);
    kill(live);
}

#[test]
fn dead_rings_that_cannot_be_saved_do_not_pile_up() {
    let (rings, logs) = (ring_folder(), tempdir().unwrap());
    fs::write(logs.path().join("plugins"), "in the way").unwrap();
    let left = [(); 8].map(|()| leave_ring(&mut program("abort", rings.path(), Some(logs.path())), rings.path()).0);
    assert!(files_in(rings.path()).len() == 5 && left[0].exists() && left[7].exists());
}

/// A run that takes the whole of the default limit, and none of the disk.
fn plant_large_run(logs: &Path, name: &str) -> PathBuf {
    let run = logs.join("plugins/profile").join(name);
    fs::create_dir_all(&run).unwrap();
    fs::File::create(run.join("host.xplane.pb")).unwrap().set_len(1 << 30).unwrap();
    run
}

#[test]
fn a_quiet_ending_pushes_out_nothing_and_leaves_no_ring_to_pass_for_a_crash() {
    let (rings, logs) = (ring_folder(), tempdir().unwrap());
    let name = "2020_01_01_00_00_00_000_snapshot";
    let older = plant_large_run(logs.path(), name);
    for way in ["return", "exit"] {
        let stderr = run(way, rings.path(), Some(logs.path()));
        assert!(stderr.contains("crashes or worse incidents have all the room"), "{stderr}");
        assert!(older.exists() && saved_files(logs.path()).len() == 1 && files_in(rings.path()).is_empty());
    }
    let stderr = run("panic", rings.path(), Some(logs.path()));
    assert!(!older.exists() && stderr.contains(&format!("removed {name} (a snapshot) from ")), "{stderr}");
    assert_eq!(saved_files(logs.path()).len(), 1);
}

#[test]
fn a_live_ring_never_looks_old_and_its_deletion_is_reported_once() {
    let rings = ring_folder();
    let mut server = until_ready(&mut program("wait", rings.path(), None));
    let ring = &files_in(rings.path())[0];
    fs::File::open(ring).unwrap().set_modified(UNIX_EPOCH).unwrap();
    assert!(eventually(|| (ring.metadata().unwrap().modified().unwrap() > UNIX_EPOCH).then_some(())).is_some());

    fs::remove_file(ring).unwrap();
    let mut notices = BufReader::new(server.stderr.take().unwrap()).lines();
    let notice = notices.next().unwrap().unwrap();
    assert!(notice.contains(&format!("the ring file {} has been deleted", ring.display())), "{notice}");
    assert!(server.wait().unwrap().success() && notices.next().is_none());
}

#[test]
fn a_folder_that_will_not_do_gets_one_notice_and_an_ordinary_ring() {
    let rings = ring_folder();
    for (way, folder, cause) in
        [("small-files", rings.path(), "File too large"), ("return", Path::new("/dev/null/rings"), "Not a directory")]
    {
        let logs = tempdir().unwrap();
        let stderr = run(way, folder, Some(logs.path()));
        let notices: Vec<_> = stderr.lines().filter(|line| !line.contains("the program ended")).collect();
        assert!(
            notices.len() == 1 && notices[0].contains("no ring file can be made") && stderr.contains(cause),
            "{stderr}"
        );
        assert_eq!((spans(&read(&saved_files(logs.path())[0])).len(), files_in(rings.path()).len()), (SERVED.len(), 0));
    }
}

#[test]
fn a_folder_on_a_disk_gets_a_notice_and_works() {
    let rings = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let kind = Command::new("stat").args(["--file-system", "--format=%T"]).arg(rings.path()).output().unwrap().stdout;
    let notices = run("abort", rings.path(), None).matches("is on a disk, where recording is slower").count();
    assert_eq!(notices, usize::from(kind != b"tmpfs\n"));
    assert_holds_what_was_served(&rings);
}

#[test]
fn sessions_and_snapshots_keep_their_spans_while_the_ring_reuses_the_file() {
    let (_turn, rings) = (turn(), ring_folder());
    let recorder = FlightRecorder::builder().memory_budget(256 << 10).ring_file_in(rings.path()).start().unwrap();
    let larger = FlightRecorder::builder().ring_file_in(rings.path()).start().unwrap();
    assert_eq!(files_in(rings.path()).len(), 1, "a process has one file");
    let session = tracewright::Session::start().unwrap();
    let outer = trace_me!("outer");
    (0..100_000).for_each(|n| drop(trace_me!("inner", n = n)));
    drop(outer);

    let all: Vec<_> = ["outer".into()].into_iter().chain((0..100_000).map(|n| format!("inner n={n}"))).collect();
    let events = |profile: tracewright::Profile| -> Vec<String> {
        outline(profile.space()).iter().map(|event| event.split_once(": ").unwrap().1.into()).collect()
    };
    assert!(events(session.stop().unwrap()) == all && events(larger.snapshot().unwrap()) == all);
    let recent = events(recorder.snapshot().unwrap());
    assert!(recent[0] == "outer partly_overwritten=1" && recent.len() > 4000 && all.ends_with(&recent[1..]));

    // This thread keeps its last chunk, and with it the mapping.
    let file = fs::File::open(&files_in(rings.path())[0]).unwrap();
    drop((recorder, larger));
    let metadata = file.metadata().unwrap();
    assert!(metadata.nlink() == 0 && metadata.blocks() * 512 < 64 << 10, "{metadata:?}");
}

/// What recovery would find if this process died now. Nothing may be recording meanwhile.
fn recover_a_copy(rings: &TempDir) -> Recovered {
    let copies = ring_folder();
    fs::copy(&files_in(rings.path())[0], copies.path().join("copy.ring")).unwrap();
    recover_only_ring(copies.path())
}

fn quiet_recorder(rings: &TempDir) -> FlightRecorder {
    let recorder = FlightRecorder::builder().memory_budget(4 << 20).vitals(false).counter_tracks(None);
    recorder.ring_file_in(rings.path()).start().unwrap()
}

fn lacks_chunks(recovered: &Recovered) -> bool {
    recovered.gaps.iter().any(|gap| gap.contains("had no room"))
}

#[test]
fn a_record_that_fits_no_gap_costs_little_history_and_is_reported_only_while_the_ring_has_it() {
    let (_turn, rings) = (turn(), ring_folder());
    let recorder = quiet_recorder(&rings);
    let churn = |spans| (0..spans).for_each(|_| drop(trace_me!("churn")));
    let (done, is_done) = (Barrier::new(2), RwLock::new(()));
    std::thread::scope(|scope| {
        let _idle = is_done.write().unwrap();
        // The chunks of idle threads cut the file into pieces. Two huge records fit in the room that is kept for
        // samples and the worst requests. Three take three quarters of the budget, and no more of the history.
        for _ in 0..60 {
            scope.spawn(|| drop((trace_me!("idle").produce(), done.wait(), is_done.read())));
            done.wait();
            churn(4000);
        }
        let kept = || recorder.snapshot().unwrap().summary().health.events;
        churn(400_000);
        let (before, huge) = (kept(), "x".repeat(1_000_000));
        (0..3).for_each(|_| drop(trace_me!("huge", text = huge.as_str())));
        assert!(kept() > before / 12, "{} of {before}", kept());
        assert!(lacks_chunks(&recover_a_copy(&rings)));
        churn(400_000);
        assert!(!lacks_chunks(&recover_a_copy(&rings)));
    });
}

#[test]
fn spans_that_are_added_to_for_long_keep_in_the_file_what_they_keep_in_the_ring() {
    let (_turn, rings) = (turn(), ring_folder());
    let recorder = quiet_recorder(&rings);
    let streams: Vec<_> = (0..16).map(|id| tracewright::activity!("stream", id = id)).collect();
    for token in 0..20_000 {
        streams.iter().for_each(|stream| stream.append("token", || token));
    }
    let (live, recovered) = (recorder.snapshot().unwrap(), recover_a_copy(&rings));
    assert!(!lacks_chunks(&recovered) && spans(recovered.profile.space()) == spans(live.space()));
}

#[test]
fn a_draft_that_never_got_its_header_is_removed_once_it_is_old() {
    let rings = ring_folder();
    let draft = rings.path().join(".tracewright-ring-a1B2c3");
    let file = fs::File::create(&draft).unwrap();
    assert!(matches!(DeadRing::claim(&draft), Err(ReadError::InUse)));
    file.set_modified(UNIX_EPOCH).unwrap();
    assert!(matches!(DeadRing::claim(&draft), Err(ReadError::Gone)) && !draft.exists());
}
