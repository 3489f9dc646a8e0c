//! What the kernel counted for steps and threads. The bounds hold however busy the machine is.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use tracewright::analysis::Slowest;
use tracewright::analysis::slowest::Cause;
use tracewright::xplane::Value;
use tracewright::{Session, step, trace_me};
use tracewright_tests::{capture, compute, on_thread, turn};

const WORK: Duration = Duration::from_millis(20);

#[test]
fn a_step_carries_what_its_thread_did() {
    let _turn = turn();
    let profile = capture(|| {
        let work: [(_, fn()); 3] = [
            ("compute", || compute(WORK)),
            ("sleep", || thread::sleep(WORK)),
            ("touch", || drop(black_box(vec![1_u8; 64 << 20]))),
        ];
        for (name, work) in work {
            let step = step!(name: name, 0);
            work();
            step.stop();
        }
    });
    let events = profile.space().planes()[0].lines().flat_map(|line| line.events());
    let counts: BTreeMap<_, _> = events
        .flat_map(|event| event.arguments().map(move |(key, stat)| ((event.name(), key), stat)))
        .filter_map(|(key, stat)| if let Value::Uint(count) = stat { Some((key, count)) } else { None })
        .collect();
    assert_eq!(counts.len(), 3 * 6);
    assert!(counts[&("compute", "thread_cpu_ns")] >= WORK.as_nanos() as u64, "{counts:?}");
    assert!(counts[&("sleep", "thread_cpu_ns")] < counts[&("compute", "thread_cpu_ns")], "{counts:?}");
    assert!(counts[&("sleep", "voluntary_switches")] >= 1, "{counts:?}");
    // At least one for each huge page.
    assert!(counts[&("touch", "minor_faults")] >= 30, "{counts:?}");
}

#[test]
fn a_budget_holds_a_step_for_each_128_bytes() {
    let _turn = turn();
    let session = Session::builder().memory_budget(128 * 20_000).start().unwrap();
    (0..20_000).for_each(|number| drop(step!("step", number)));
    let profile = session.stop().unwrap();
    let events = profile.space().planes()[0].lines().flat_map(|line| line.events());
    assert_eq!(events.filter(|event| event.arguments().count() == 8).count(), 20_000);
}

#[test]
fn slowest_reads_what_a_step_recorded() {
    let _turn = turn();
    let profile = capture(|| {
        for (n, work) in [Duration::ZERO, WORK].into_iter().enumerate() {
            let _step = step!("infer", n);
            compute(work);
        }
    });
    let slow = Slowest::of(profile.space()).unwrap().slowest.remove(0);
    let cpu_ps = slow.usage.unwrap().cpu_ps.max(slow.typical_usage.unwrap().cpu_ps);
    // On a busy machine the step is as much runnable as computing, and then it has evidence but no cause.
    assert!(slow.evidence.contains("excess") && slow.cause != Some(Cause::Waiting), "{slow:?}");
    assert!(slow.arguments.is_empty() && cpu_ps >= 1000 * WORK.as_nanos() as u64, "{slow:?}");
}

#[test]
fn a_profile_has_the_cpu_time_of_every_thread() {
    let _turn = turn();
    let meet = Barrier::new(2);
    let profile = thread::scope(|scope| {
        let pool = || {
            compute(10 * WORK);
            for work in [Duration::ZERO, WORK, Duration::ZERO] {
                meet.wait();
                compute(work);
            }
            meet.wait();
        };
        thread::Builder::new().name("pool".into()).spawn_scoped(scope, pool).unwrap();
        meet.wait();
        let profile = capture(|| {
            meet.wait();
            on_thread("a worker with a long name", || (trace_me!("work"), compute(WORK)).1);
            on_thread("unseen", || compute(2 * WORK));
            meet.wait();
        });
        meet.wait();
        profile
    });
    let threads: Vec<_> = tracewright::xplane::internal::thread_cpu(profile.space()).collect();
    // A thread that has just been joined may still be listed.
    let unseen = ["(threads that exited)", "unseen"];
    for (names, has_spans) in [(&["pool"][..], false), (&["a worker with a long name"], true), (&unseen, false)] {
        let found = threads.iter().filter(|thread| names.contains(&&*thread.name) && thread.has_spans == has_spans);
        // The pool's work before the capture is not counted.
        assert!((WORK..10 * WORK).contains(&found.map(|thread| thread.time).sum()), "{names:?}: {threads:?}");
    }
}
