//! Vitals of the real kernel, in sessions and snapshots. The bounds hold however busy the machine is.
#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::hint::black_box;
use std::sync::{Barrier, RwLock};
use std::time::Duration;
use std::{fs, thread};

use tracewright::xplane::internal::{THREAD_VITALS_PLANE, vitals_lines};
use tracewright::xplane::{Space, Value};
use tracewright::{FlightRecorder, Profile, Session, instant};
use tracewright_tests::{capture, compute, names, on_thread, status_of_child, turn};

const WORK: Duration = Duration::from_millis(60);

/// The total of the track whose name starts and ends so: each rate times the seconds for which it held.
fn total(space: &Space, start: &str, end: &str) -> f64 {
    let samples = space.planes().iter().flat_map(vitals_lines).flat_map(|line| line.events_by_start());
    let samples: Vec<_> = samples.filter(|it| it.name().starts_with(start) && it.name().ends_with(end)).collect();
    let amounts = samples.windows(2).map(|pair| match pair[0].arguments().next() {
        Some((_, Value::Float(rate))) => rate * (pair[1].offset_ps() - pair[0].offset_ps()) as f64 / 1e12,
        other => panic!("{other:?}"),
    });
    amounts.sum()
}

fn has_vitals(profile: &Profile) -> bool {
    profile.summary().vitals.iter().any(|vital| vital.name == "vitals/cpu")
}

/// Has a thread without spans compute and touch memory, and takes the profile while that thread still lives.
fn profile_of_a_pool(take: impl FnOnce() -> Profile) -> Profile {
    let meet = Barrier::new(2);
    let work = || {
        compute(WORK);
        black_box(vec![1_u8; 64 << 20]);
        meet.wait();
        meet.wait();
    };
    // The sampler's first round is what later rounds are measured from.
    let has_run = |thread: fs::DirEntry| {
        let file = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
        file("comm") == "samplers\n" && !file("status").contains("\nvoluntary_ctxt_switches:\t0\n")
    };
    while !fs::read_dir("/proc/self/task").unwrap().flatten().any(has_run) {
        thread::yield_now();
    }
    thread::sleep(WORK);
    thread::scope(|scope| {
        thread::Builder::new().name("pool".into()).spawn_scoped(scope, work).unwrap();
        instant!("marker");
        meet.wait();
        (take(), meet.wait()).0
    })
}

#[test]
fn sessions_and_snapshots_have_the_process_and_threads_without_spans() {
    let _turn = turn();
    let session = Session::start().unwrap();
    let of_session = profile_of_a_pool(|| session.stop().unwrap());
    let recorder = FlightRecorder::builder().start().unwrap();
    let snapshot = profile_of_a_pool(|| recorder.snapshot().unwrap());
    for profile in [of_session, snapshot] {
        let (space, summary, least) = (profile.space(), profile.summary(), WORK.as_secs_f64() / 2.0);
        assert!(total(space, "cpu ", " pool") >= least && total(space, "vitals/cpu", "/cpu") >= least, "{summary}");
        // At least one for each huge page.
        assert!(total(space, "vitals/minor_faults", "") >= 30.0, "{summary}");
        assert!(summary.vitals.iter().any(|vital| vital.name == "vitals/resident_memory" && vital.min > 1e6));
        assert!(summary.counters.is_empty() && names(space) == ["marker"] && profile.lost_events() == 0, "{summary}");
    }
}

#[test]
fn vitals_can_be_left_out() {
    let _turn = turn();
    let session = Session::builder().vitals(false).start().unwrap();
    let recorder = FlightRecorder::builder().vitals(false).start().unwrap();
    compute(WORK);
    for profile in [session.stop().unwrap(), recorder.snapshot().unwrap()] {
        let has_plane = profile.space().planes().iter().any(|plane| plane.name() == THREAD_VITALS_PLANE);
        assert!(!has_vitals(&profile) && !has_plane);
    }
}

#[test]
fn hundreds_of_busy_threads_take_none_of_the_programs_descriptors() {
    let _turn = turn();
    let open_files = || fs::read_dir("/proc/self/fd").unwrap().count();
    let (before, gate) = (open_files(), RwLock::new(()));
    let recorder = FlightRecorder::builder().start().unwrap();
    let most = thread::scope(|scope| {
        let _closed = gate.write();
        (0..200).for_each(|_| {
            drop(scope.spawn(|| {
                while gate.try_read().is_err() {
                    thread::yield_now()
                }
            }))
        });
        (0..5).map(|_| (recorder.snapshot().unwrap(), open_files()).1).max().unwrap()
    });
    drop(recorder);
    assert_eq!([most, open_files()], [before; 2]);
}

#[test]
fn the_child_of_a_fork_samples_its_own() {
    let _turn = turn();
    let _recorder = FlightRecorder::builder().start().unwrap();
    let in_child = || has_vitals(&capture(|| (instant!("child"), compute(WORK)).1));
    assert_eq!(on_thread("forking", || status_of_child(in_child)), 0);
}
