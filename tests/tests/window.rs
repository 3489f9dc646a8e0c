//! Captures that count steps.

use std::sync::Barrier;
use std::thread;

use tempfile::tempdir;
use tracewright::{Profiler, ProfilerError, Session, SessionError, SpaceBuilder, instant, step};
use tracewright_tests::{names, outline, read, turn};

#[test]
fn it_has_exactly_its_steps_and_then_frees_the_profiler() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let window = Session::builder().capture_steps(3, 2, &logs).unwrap();
    assert!(Session::start().is_err() && !tracewright::traceme::is_active(1));
    for n in 0..8 {
        let step = step!(name: format!("step {n}"), n);
        instant!("inside");
        drop(step);
        instant!("between");
    }
    let space = read(&window.stop().unwrap().unwrap());
    assert_eq!((names(&space), space.warnings().len()), (vec!["step 3", "inside", "between", "step 4", "inside"], 0));
    assert!(matches!(Session::builder().capture_steps(0, 0, &logs), Err(SessionError::EmptyWindow)));
    assert_eq!(Session::builder().capture_steps(1, 1, &logs).unwrap().stop().unwrap(), None);
    assert!(Session::start().is_ok());
}

#[test]
fn without_a_count_it_stays_open_until_it_is_stopped() {
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let window = Session::builder().capture_steps(1, u64::MAX, &logs).unwrap();
    (0..4).for_each(|n| drop(step!(name: format!("step {n}"), n)));
    let space = read(&window.stop().unwrap().unwrap());
    assert_eq!((names(&space), space.warnings().len()), (vec!["step 1", "step 2", "step 3"], 0));
}

#[test]
fn it_waits_for_every_one_of_its_steps_on_any_thread() {
    let (_turn, logs, barrier) = (turn(), tempdir().unwrap(), Barrier::new(2));
    let window = Session::builder().capture_steps(0, 2, &logs).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| drop((barrier.wait(), step!("short", 1), barrier.wait())));
        let _long = step!("long", 0);
        barrier.wait();
        barrier.wait();
        instant!("late");
    });
    let space = read(&window.stop().unwrap().unwrap());
    assert_eq!((names(&space), space.clipped_spans()), (vec!["long", "late", "short"], 0));
}

#[test]
fn a_profiler_may_run_steps_of_its_own() {
    struct Stepping;
    impl Profiler for Stepping {
        fn start(&mut self) -> Result<(), ProfilerError> {
            drop(step!("calibrate", 0));
            Ok(())
        }
        fn stop(&mut self) -> Result<(), ProfilerError> {
            self.start()
        }
        fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
            Ok(())
        }
    }
    let (_turn, logs) = (turn(), tempdir().unwrap());
    let window = Session::builder().profiler(Stepping).capture_steps(1, 1, &logs).unwrap();
    (0..3).for_each(|n| drop(step!("infer", n)));
    let events = outline(&read(&window.stop().unwrap().unwrap()));
    assert!(events.len() == 2 && events[1].contains("infer _r=-1 step_num=1 "), "{events:?}");
}
