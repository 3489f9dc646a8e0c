//! The samplers sleep while the host does, and miss nothing when it wakes. A busy machine only makes them wake less.
#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use tempfile::tempdir;
use tracewright::counters::{CounterRegistry, CounterSpec};
use tracewright::xplane::internal::vitals_lines;
use tracewright::{CounterTracks, FlightRecorder, Session, Triggers, activity, stats, trace_me};
use tracewright_tests::{compute, outline, read, recover_only_ring, ring_folder, status_of_child_with_threads, turn};

const PATIENCE: Duration = Duration::from_secs(60);
const THREADS: [&str; 4] = ["samplers", "slow-samplers", "flight-recorder", "span-memory"];

/// How often Tracewright's threads have gone to sleep.
fn sleeps() -> u64 {
    let of_thread = |thread: fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("status")).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        THREADS.contains(&field("Name:")?).then(|| field("voluntary_ctxt_switches:")?.parse::<u64>().ok())?
    };
    fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(of_thread).sum()
}

fn sleeps_within(time: Duration) -> u64 {
    let before = sleeps();
    thread::sleep(time);
    sleeps() - before
}

fn wait_until_asleep() {
    let began = Instant::now();
    while sleeps_within(Duration::from_millis(400)) > 0 {
        assert!(began.elapsed() < PATIENCE, "the samplers never sleep");
    }
}

#[test]
fn everything_together_wakes_about_once_a_second_before_and_after_the_first_request() {
    let (_turn, logs, rings) = (turn(), tempdir().unwrap(), ring_folder());
    let triggers = Triggers::saving_in(&logs).slow_span("request", Duration::from_millis(1)).on_save(|_| ());
    let _recorder = FlightRecorder::builder().triggers(triggers).ring_file_in(&rings).sample_hz(199).start().unwrap();
    let _session = Session::builder().profiler(CounterTracks::new()).start().unwrap();
    for _ in 0..2 {
        // The test's own counting is work, which wakes them now and then.
        let began = Instant::now();
        while sleeps_within(Duration::from_secs(3)) > 6 {
            assert!(began.elapsed() < PATIENCE);
        }
        drop(trace_me!("request"));
    }
}

#[test]
fn each_kind_of_work_wakes_them() {
    let _turn = turn();
    CounterRegistry::global().register_category("Idle").unwrap();
    let counter = CounterRegistry::global().register_counter(CounterSpec::absolute("Idle", "Depth", "Queued")).unwrap();
    let _recorder = FlightRecorder::builder().start().unwrap();
    let (span, activity) = (trace_me!("long"), activity!("long"));
    let work = [
        ("an end", Box::new(|| drop(span)) as Box<dyn FnOnce()>),
        ("an activity's end", Box::new(|| drop(activity))),
        ("a begin", Box::new(|| mem::forget(activity!("open")))),
        ("a counter", Box::new(|| counter.set(1))),
        ("a statistic", Box::new(|| stats().increment_counter("idle.requests", 1))),
    ];
    for (what, work) in work {
        wait_until_asleep();
        let before = sleeps();
        work();
        thread::sleep(Duration::from_secs(1));
        // Asleep, they would have woken twice at most.
        assert!(sleeps() - before >= 4, "{what}");
    }
}

/// On a busy machine the samplers may be slow to get a CPU, so it has several tries.
#[test]
fn a_request_after_an_idle_spell_has_a_sample_of_vitals_at_its_start_and_more_inside() {
    const MILLISECOND: i64 = 1_000_000_000;
    let _turn = turn();
    let has_sharp_start = |_| {
        let session = Session::start().unwrap();
        wait_until_asleep();
        let request = trace_me!("request");
        compute(Duration::from_millis(200));
        drop(request);
        let profile = session.stop().unwrap();

        let host = &profile.space().planes()[0];
        let request = host.lines().flat_map(|line| line.events()).find(|event| event.name() == "request").unwrap();
        let samples = vitals_lines(host).flat_map(|line| line.events()).filter(|event| event.name() == "vitals/cpu");
        let since_start: Vec<_> = samples.map(|sample| sample.offset_ps() - request.offset_ps()).collect();
        assert!(since_start.iter().filter(|time| (0..request.duration_ps()).contains(time)).count() >= 2);
        since_start.iter().any(|time| (-10 * MILLISECOND..=0).contains(time))
    };
    assert!((0..10).any(has_sharp_start));
}

#[test]
fn a_hang_is_found_whether_it_begins_before_an_idle_spell_or_after() {
    let (_turn, logs, (tell, files)) = (turn(), tempdir().unwrap(), mpsc::channel());
    let triggers =
        Triggers::saving_in(&logs).slow_span("request", Duration::from_millis(130)).min_interval(Duration::ZERO);
    let triggers = triggers.on_save(move |saved| drop(tell.send(saved.unwrap().to_owned())));
    let _recorder = FlightRecorder::builder().triggers(triggers).start().unwrap();
    for id in 0..2 {
        mem::forget(activity!("request", id = id));
        let events = outline(&read(&files.recv_timeout(PATIENCE).unwrap()));
        assert!(events.iter().any(|event| event.ends_with(&format!("id={id} open_at_stop=1 tracewright_trigger=1"))));
        wait_until_asleep();
    }
}

#[test]
fn the_death_of_an_idle_process_is_dated() {
    let (_turn, rings) = (turn(), ring_folder());
    let status = status_of_child_with_threads(|| {
        mem::forget(FlightRecorder::builder().ring_file_in(&rings).start().unwrap());
        mem::forget(trace_me!("serve"));
        thread::sleep(Duration::from_secs(5));
        true
    });
    let recovered = recover_only_ring(rings.path());
    let serve = recovered.profile.space().planes()[0]
        .lines()
        .flat_map(|line| line.events())
        .find(|event| event.name() == "serve")
        .unwrap();
    assert!(status == 0 && serve.duration_ps() > 3_000_000_000_000, "{serve:?}");
}

#[test]
fn a_counters_mean_counts_an_idle_spell_for_its_whole_length() {
    let _turn = turn();
    let session = Session::builder().profiler(CounterTracks::new()).start().unwrap();
    let began = Instant::now();
    for _ in 0..40 {
        stats().set_counter("idle.depth", 100);
        thread::sleep(Duration::from_millis(5));
    }
    stats().set_counter("idle.depth", 0);
    let busy = began.elapsed();
    thread::sleep(15 * busy);
    let summary = session.stop().unwrap().summary();
    let depth = summary.counters.iter().find(|counter| counter.name == "idle.depth").unwrap();
    assert!(depth.max == Some(100.0) && depth.mean < Some(20.0), "{depth:?}");
}

/// The handler's third sample wakes the samplers, long before the slots are full.
#[test]
fn work_without_spans_after_an_idle_spell_loses_no_stack_sample() {
    let _turn = turn();
    let session = Session::builder().sample_hz(999).start().unwrap();
    wait_until_asleep();
    let before = sleeps();
    compute(Duration::from_millis(300));
    assert!(sleeps() - before >= 4);
    let profile = session.stop().unwrap();
    assert!(!profile.warnings().iter().any(|it| it.starts_with("Stack samples lost")), "{:?}", profile.warnings());
}
