//! The thread that takes a first capture's page faults. A file of its own, so that the pool stays far from full.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]
#![allow(unsafe_code)]

use std::time::Duration;
use std::{fs, mem, thread};

use tracewright::{Session, trace_me};
use tracewright_tests::run::eventually;
use tracewright_tests::{capture, names, on_thread, turn};

/// The minor faults of the thread, if there is one.
fn stocker_faults() -> Option<u64> {
    let stats = fs::read_dir("/proc/self/task").unwrap().flat_map(|task| fs::read_to_string(task?.path().join("stat")));
    stats.into_iter().find_map(|stat| stat.split_once("(span-memory) ")?.1.split(' ').nth(7)?.parse().ok())
}

fn wait_until(mut is_done: impl FnMut() -> bool) {
    eventually(|| is_done().then_some(())).unwrap();
}

fn record_a_chunk() -> usize {
    (0..4096).map(|_| drop(trace_me!("op"))).count()
}

#[test]
fn it_takes_page_faults_where_there_is_a_second_core_and_ends_with_the_session() {
    let _turn = turn();
    let (session, mut spans) = (Session::start().unwrap(), 0);
    let has_one_core = thread::available_parallelism().unwrap().get() == 1;
    wait_until(|| {
        spans += record_a_chunk();
        stocker_faults().map_or(has_one_core, |faults| faults > 50)
    });
    let profile = session.stop().unwrap();
    assert_eq!(names(profile.space()).len(), spans);
    wait_until(|| stocker_faults().is_none());
}

/// A full pool frees a buffer for each fresh one, which must not be the one that the stocker has just added.
#[test]
fn it_comes_to_rest_beside_a_pool_of_small_buffers() {
    let _turn = turn();
    _ = capture(|| (0..40).for_each(|_| _ = on_thread("short", || (0..4000).map(|_| drop(trace_me!("op"))).count())));
    _ = capture(|| {
        (0..200).for_each(|_| _ = record_a_chunk());
        wait_until(|| {
            let before = stocker_faults();
            thread::sleep(Duration::from_millis(100));
            stocker_faults() == before
        });
    });
}

#[test]
fn one_core_records_without_it() {
    let _turn = turn();
    on_thread("confined", || {
        // SAFETY: the set is plain data, and the call reads no more than its size.
        unsafe {
            let mut cores = mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
        }
        let profile = capture(|| {
            (0..20).for_each(|_| _ = record_a_chunk());
            wait_until(|| stocker_faults().is_none());
        });
        assert_eq!(names(profile.space()).len(), 20 * 4096);
    });
}
