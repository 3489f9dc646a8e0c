//! The flight recorder's triggers and files. The ring itself is tested in its own crate.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use tempfile::tempdir;
use tracewright::analysis::Slowest;
use tracewright::analysis::slowest::Relation;
use tracewright::{FlightRecorder, Session, TracingBridge, Triggers, instant, trace_me};
use tracewright_tests::{names, on_thread, read, saved_files, turn};

const PATIENCE: Duration = Duration::from_secs(60);

fn start(triggers: Triggers) -> (FlightRecorder, Receiver<Result<PathBuf, String>>) {
    let (tell, outcomes) = mpsc::channel();
    let triggers =
        triggers.on_save(move |saved| drop(tell.send(saved.map(Path::to_owned).map_err(ToString::to_string))));
    (FlightRecorder::builder().triggers(triggers).start().unwrap(), outcomes)
}

/// The recorder is deaf while it saves.
#[test]
fn a_snapshot_with_no_span_at_all_names_the_usual_reason() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let (recorder, _) = start(Triggers::saving_in(logs.path()).slow_span("request", PATIENCE));
    let names_the_guard = || recorder.snapshot().unwrap().warnings().iter().any(|text| text.contains("`let _ =`"));
    assert!(names_the_guard());
    trace_me!("other").stop();
    assert!(!names_the_guard());
}

#[test]
fn a_session_and_snapshots_run_beside_each_other() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().level(1).memory_budget(1 << 20).start().unwrap();
    instant!("before");
    let session = Session::start().unwrap();
    drop((trace_me!("during"), trace_me!(level: 2, "detail")));
    assert_eq!(names(recorder.snapshot().unwrap().space()), ["before", "during"]);
    assert_eq!(names(session.stop().unwrap().space()), ["during", "detail"]);

    (0..200_000).for_each(|_| instant!("after"));
    let snapshot = recorder.snapshot().unwrap();
    assert_eq!(
        (names(snapshot.space()).len() as u64 + snapshot.overwritten_events(), snapshot.lost_events()),
        (200_002, 0)
    );
    assert!(
        snapshot.overwritten_events() > 0 && snapshot.summary().to_string().contains("before this snapshot's history")
    );
    assert!(!recorder.trigger("nowhere to save"));
    drop(recorder);
    assert!(!tracewright::traceme::is_active(1));
}

#[test]
fn a_slow_tracing_span_is_saved_and_explained_across_threads() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    TracingBridge::new().install().unwrap();
    let (recorder, outcomes) =
        start(Triggers::saving_in(&logs).slow_span("request", Duration::from_millis(1)).min_interval(Duration::MAX));
    for id in 0..3 {
        let _request = tracing::info_span!("request", id).entered();
        let enqueue = trace_me!("enqueue");
        thread::sleep(Duration::from_millis(1));
        let link = enqueue.produce();
        on_thread("worker", || {
            let batch = trace_me!("batch");
            batch.consume(link);
            drop((trace_me!("stall"), thread::sleep(Duration::from_millis(2))));
        });
    }
    assert!(!recorder.trigger("too soon"));
    drop(recorder);

    let files: Vec<_> = outcomes.iter().map(Result::unwrap).collect();
    // The triggers that came too soon share the last snapshot.
    assert!(files.len() > 1 && files == saved_files(logs.path()), "{files:?}");
    let slowest = Slowest::of(&read(&files[0])).unwrap();
    let request = &slowest.slowest[0];
    assert!(request.is_trigger && request.arguments == [("id".into(), "0".into())], "{slowest}");
    assert!(request.paths_with(Relation::Linked).any(|linked| linked.path.names() == ["batch", "stall"]), "{slowest}");
    let (enqueue, wait) = (
        request.paths.iter().find(|own| own.path.name() == "enqueue").unwrap(),
        request.paths_with(Relation::QueueWait).next().unwrap(),
    );
    assert_eq!(wait.path.name(), "batch");
    assert!(wait.self_ps + 2_900_000_000 < enqueue.self_ps, "the wait counts from the link: {slowest}");
}

#[test]
fn the_cap_deletes_only_the_oldest_of_equal_snapshots_and_trims_one_that_is_too_large() {
    let (_turn, logs, cap) = (turn(), tempdir().unwrap(), 40_000);
    let own = Session::start().unwrap().stop().unwrap().save(&logs).unwrap();
    let renamed = logs.path().join("plugins/profile/2020_01_01_00_00_00_000_snapshot_kept");
    let from_last_time = renamed.with_file_name("2020_01_01_00_00_00_000_snapshot");
    for run in [&renamed, &from_last_time] {
        fs::create_dir(run).and_then(|()| fs::write(run.join("host.xplane.pb"), [0; 20_000])).unwrap();
    }
    let (recorder, outcomes) = start(Triggers::saving_in(&logs).min_interval(Duration::ZERO).max_disk_bytes(cap));
    let snapshots = || saved_files(logs.path()).into_iter().filter(|file| *file != own && !file.starts_with(&renamed));
    let mut saved = Vec::new();
    for spans in [800, 0, 0, 0, 0, 100_000] {
        (0..spans).for_each(|_| drop(trace_me!("work")));
        // A trigger that comes before the saver is ready again gets its snapshot too.
        recorder.trigger("again");
        saved.push(outcomes.recv_timeout(PATIENCE).unwrap().unwrap());
        assert!(snapshots().map(|file| file.metadata().unwrap().len()).sum::<u64>() <= cap);
        assert_eq!(snapshots().next_back().as_ref(), saved.last());
        if saved.len() == 5 {
            assert!(snapshots().count() > 1 && !saved[0].exists());
        }
    }
    assert!(own.exists() && renamed.exists() && !from_last_time.exists());
    let trimmed = read(&saved[5]);
    assert_eq!(names(&trimmed).len() as u64 + trimmed.lost_events(), 100_800);
    assert_eq!(trimmed.warnings()[0], "This snapshot was saved because the program asked: again.");
}

#[test]
fn saving_goes_on_once_the_folder_can_be_written() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let blocker = logs.path().join("logs");
    fs::write(&blocker, "").unwrap();
    let (recorder, outcomes) = start(Triggers::saving_in(&blocker).min_interval(Duration::ZERO));
    instant!("kept");
    assert!(recorder.trigger("first"));
    assert!(outcomes.recv_timeout(PATIENCE).unwrap().unwrap_err().contains("cannot save the profile under"));
    fs::remove_file(&blocker).unwrap();
    recorder.trigger("again");
    assert_eq!(names(&read(&outcomes.recv_timeout(PATIENCE).unwrap().unwrap())), ["kept"]);
}
