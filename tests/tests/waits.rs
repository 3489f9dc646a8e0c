//! What real requests wait on, beside a thread that spins. Each wait is long, so the verdicts hold on a busy machine.
#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use tracewright::analysis::slowest::{Cause, Relation, SlowStep, SlowestOptions, WaitedOn};
use tracewright::analysis::{Slowest, for_sharing};
use tracewright::xplane::Space;
use tracewright::{FlightRecorder, Link, Profile, TracingBridge, activity, step, trace_me};
use tracewright_tests::{capture, compute, turn};
use tracing::dispatcher::{set_default, with_default};
use tracing::{Dispatch, Instrument, info_span};

const STALL: Duration = Duration::from_millis(900);
const USUAL: Duration = Duration::from_millis(8);
const SLOW: u64 = 20;

fn slowest(space: &Space) -> Slowest {
    let mut options = SlowestOptions::default();
    options.root = Some("request".into());
    Slowest::with_options(space, &options).unwrap()
}

fn beside_a_spinner(serve: impl FnOnce()) -> Profile {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                std::hint::spin_loop()
            }
        });
        let profile = capture(serve);
        is_over.store(true, Relaxed);
        profile
    })
}

/// The last request does `wait`, which `release` ends from another thread.
fn with_one_wait(wait: impl FnOnce(), release: impl FnOnce() + Send) -> Profile {
    beside_a_spinner(|| {
        for number in 0..SLOW {
            let _request = step!("request", number);
            compute(USUAL);
        }
        thread::scope(|scope| {
            let _request = step!("request", SLOW);
            scope.spawn(|| (thread::sleep(STALL), release()));
            wait();
        });
    })
}

#[track_caller]
fn assert_waited(space: &Space, waited_on: WaitedOn, words: &str) -> SlowStep {
    let slow = slowest(space).slowest.remove(0);
    assert_eq!((slow.cause, slow.waited_on), (Some(Cause::Waiting), Some(waited_on)), "{}", slow.evidence);
    assert!(slow.evidence.contains(words), "{}", slow.evidence);
    slow
}

fn shared(profile: &Profile) -> Space {
    let mut file = Vec::new();
    profile.space().write_to(&mut file).unwrap();
    for_sharing(Space::decode(file).unwrap())
}

#[test]
fn a_sleep_and_a_channel_are_told_apart() {
    let _turn = turn();
    assert_waited(with_one_wait(|| thread::sleep(STALL), || ()).space(), WaitedOn::Timer, "blocked on a timer");
    let (tell, told) = mpsc::channel();
    let profile = with_one_wait(|| told.recv().unwrap(), || tell.send(()).unwrap());
    assert_waited(profile.space(), WaitedOn::Lock, "blocked on a lock or a channel");
}

#[test]
fn a_socket_has_its_peer_and_a_shared_page_only_the_port() {
    let (_turn, listener) = (turn(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    let answer = || listener.accept().unwrap().0.write_all(&[1]).unwrap();
    let profile = with_one_wait(|| socket.read_exact(&mut [0]).unwrap(), answer);
    assert_waited(profile.space(), WaitedOn::Socket, &format!("a socket to {address}"));
    assert_waited(&shared(&profile), WaitedOn::Socket, &format!("a socket to (withheld):{}", address.port()));
}

#[test]
fn a_file_has_its_name_and_a_shared_page_only_the_last_part() {
    let (_turn, folder) = (turn(), tempfile::tempdir().unwrap());
    let path = folder.path().join("weights");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let profile = with_one_wait(|| drop(File::open(&path).unwrap()), || drop(File::create(&path).unwrap()));
    assert_waited(profile.space(), WaitedOn::File, &format!("the file {}", path.display()));
    assert_waited(&shared(&profile), WaitedOn::File, "the file …/weights");
}

#[test]
fn the_manuals_link_in_a_tracing_server_leads_to_the_worker_which_is_no_suspect() {
    let (_turn, bridge) = (turn(), Dispatch::new(TracingBridge::new().subscriber()));
    let ((submit, jobs), (answer, answers)) = (mpsc::channel::<(u64, Link)>(), mpsc::channel());
    let worker = thread::Builder::new().name("engine".into()).spawn(move || {
        for (id, link) in jobs {
            let batch = trace_me!("batch");
            batch.consume(link);
            if id == SLOW {
                thread::sleep(STALL)
            } else {
                compute(USUAL)
            }
            drop(batch);
            answer.send(()).unwrap();
        }
    });
    let serve = |id: u64| {
        let _span = info_span!("request", id).entered();
        let request = activity!("request", request = id);
        submit.send((id, request.produce())).unwrap();
        answers.recv().unwrap();
    };
    let profile = with_default(&bridge, || beside_a_spinner(|| (0..=SLOW).for_each(serve)));
    drop(submit);
    worker.unwrap().join().unwrap();

    let slow = assert_waited(profile.space(), WaitedOn::Timer, "its worker, engine, was blocked on a timer");
    assert_eq!(slowest(profile.space()).steps[0].count, SLOW + 1);
    assert!(slow.waited_for.is_empty() && slow.paths_with(Relation::Concurrent).next().is_none(), "{slow:?}");
    assert_eq!(slow.culprit.unwrap().relation, Relation::Linked);
}

#[test]
fn a_task_that_blocks_the_runtime_is_named_with_or_without_a_span() {
    let _turn = turn();
    let _bridge = set_default(&Dispatch::new(TracingBridge::new().subscriber()));
    for (span, words) in [(Some("refresh"), ": refresh held "), (None, ": a task without a span held ")] {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let request = |id: u64| async move {
            if id == SLOW {
                let span = span.map_or(tracing::Span::none(), |_| info_span!(parent: None, "refresh"));
                tokio::spawn(async { thread::sleep(STALL) }.instrument(span));
            }
            tokio::time::sleep(USUAL).instrument(info_span!("innocent")).await;
        };
        let serve = |id| runtime.block_on(runtime.spawn(request(id).instrument(info_span!("request", id)))).unwrap();
        let profile = beside_a_spinner(|| (0..=SLOW).for_each(serve));

        let slow = assert_waited(profile.space(), WaitedOn::Worker, words);
        assert!(slow.evidence.contains("blocked on a timer"), "{}", slow.evidence);
        assert!(slow.culprit.is_none_or(|culprit| culprit.path.name() != "innocent"));
        let longest =
            profile.summary().long_polls.into_iter().find(|polls| polls.max_ps as u128 >= 1000 * STALL.as_nanos());
        assert_eq!(longest.map(|polls| polls.path.to_string()).as_deref(), span);
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn take_the_weights(lock: &Mutex<()>) {
    drop(std::hint::black_box(lock.lock()));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_hang_lists_the_threads_on_locks_with_the_function_that_waits() {
    let (_turn, weights, are_started) = (turn(), Mutex::new(()), Barrier::new(3));
    let recorder = FlightRecorder::builder().sample_hz(199).start().unwrap();
    let slowest = thread::scope(|scope| {
        let _held = weights.lock().unwrap();
        for name in ["handler", "loader"] {
            let (weights, are_started) = (&weights, &are_started);
            let wait = move || {
                let _request = (name == "handler").then(|| step!("request", 0_u64));
                are_started.wait();
                take_the_weights(weights);
            };
            thread::Builder::new().name(name.into()).spawn_scoped(scope, wait).unwrap();
        }
        are_started.wait();
        let is_settled = |slowest: &Slowest| {
            let with_function =
                slowest.blocked_threads.iter().filter(|thread| thread.lock.is_some() && thread.function.is_some());
            with_function.filter(|thread| ["handler", "loader"].contains(&&*thread.thread)).count() == 2
                && slowest.open_spans[0].blocked.is_some()
        };
        tracewright_tests::run::eventually(|| Some(slowest(recorder.snapshot().unwrap().space())).filter(is_settled))
    });
    let slowest = slowest.expect("both threads are seen on the lock");
    let find = |name: &str| slowest.blocked_threads.iter().find(|thread| thread.thread == name).unwrap();
    assert_eq!(
        (&find("handler").lock, find("loader").function.as_deref()),
        (&find("loader").lock, Some("waits::take_the_weights"))
    );
    assert_eq!(slowest.open_spans[0].waited_on, Some(WaitedOn::Lock));
    let is_profilers =
        |function: &String| function.starts_with("tracewright_") && !function.starts_with("tracewright_tests");
    assert!(
        !slowest.blocked_threads.iter().filter_map(|thread| thread.function.as_ref()).any(is_profilers),
        "{slowest}"
    );
    assert!(slowest.to_string().contains(" in waits::take_the_weights, for at least "), "{slowest}");
}
