//! The ring behind a flight recorder.

#![cfg(not(tracewright_loom))]

#[path = "../../traceme/tests/common/mod.rs"]
mod common;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use common::{on_thread, seen, texts, turn};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_ring::internal::{Cause, Ring};
use tracewright_traceme::internal::{Plan, Records};
use tracewright_traceme::recording::Recording;
use tracewright_traceme::{Activity, TraceMe, activity, instant, step, trace_me};

const SMALL: usize = 256 << 10;
/// Plain spans that turn a small ring over several times.
const MANY: u64 = 100_000;

fn ring_with(bytes: usize, max_age: Duration, limits: &[(&str, Duration)]) -> Ring {
    let limits: Vec<_> = limits.iter().map(|&(name, limit)| (name.into(), limit)).collect();
    Ring::start(Plan { memory_budget: bytes, ..Plan::default() }, max_age, &limits, None)
}

fn ring() -> Ring {
    ring_with(SMALL, Duration::MAX, &[])
}

fn lost(trace: &Records) -> u64 {
    trace.lost.events + trace.lost.stray_events
}

fn churn(spans: u64) {
    (0..spans).for_each(|_| drop(trace_me!("churn")));
}

fn all_but_churn(trace: &Records) -> Vec<String> {
    let events = seen(trace).into_iter().filter(|event| !event.text.starts_with("churn"));
    events.map(|event| format!("{}: {}", event.thread, event.text)).collect()
}

#[track_caller]
fn assert_accounts_for(trace: &Records, emitted: u64, budget: usize) {
    let findings = trace.visit(|_| ());
    assert_eq!(
        findings.events + findings.hidden_events + trace.overwritten_events + lost(trace),
        emitted,
        "{findings:?}"
    );
    assert!(trace.bytes <= budget, "{}", trace.bytes);
}

#[test]
fn it_keeps_the_newest_events_without_a_gap_and_counts_the_rest() {
    let _turn = turn();
    let ring = ring();
    (0..MANY).for_each(|n| instant!("tick", n = n));
    let trace = ring.snapshot().unwrap();
    let kept = texts(&trace);
    assert!(kept.len() * 32 > SMALL * 3 / 4, "{}", kept.len());
    assert!((MANY - kept.len() as u64..MANY).map(|n| format!("tick n=Uint({n})")).eq(kept));
    assert_eq!((seen(&trace)[0].nanos.start, lost(&trace)), (0, 0));
    assert_accounts_for(&trace, MANY, SMALL);

    // A snapshot is not disturbed by what the ring does next.
    let before = texts(&trace);
    churn(MANY);
    assert_eq!(texts(&trace), before);
}

#[test]
fn a_span_whose_begin_was_overwritten_is_whole_until_its_end_is_too() {
    let _turn = turn();
    let ring = ring();
    on_thread("t", || {
        let open = trace_me!("open", n = 1);
        let long = trace_me!(name: "long");
        long.append("early", || 1);
        churn(MANY);
        long.append("middle", || "text");
        churn(MANY);
        long.append("late", || 3);
        drop(long);
        churn(100);

        let trace = ring.snapshot().unwrap();
        let whole = r#"t: long early=Int(1) middle=Text("text") late=Int(3)"#;
        assert_eq!(all_but_churn(&trace), ["t: open n=Int(1) (clipped)", whole]);
        let (events, mut partial) = (seen(&trace), Vec::new());
        assert!(events[1].nanos.start < events[2].nanos.start && events[1].nanos.end > events[2].nanos.end);
        trace.visit(|event| partial.extend(event.is_partly_overwritten.then(|| event.name.to_owned())));
        assert_eq!(partial, ["open", "long"]);

        churn(MANY);
        drop(open);
        let trace = ring.snapshot().unwrap();
        assert_eq!(all_but_churn(&trace), ["t: open n=Int(1)"]);
        assert_accounts_for(&trace, 3 * MANY + 102, SMALL);
    });
}

#[test]
fn an_activity_keeps_its_ender_and_what_other_threads_added() {
    let _turn = turn();
    let ring = ring();
    let (quiet, busy) = (activity!("from quiet"), on_thread("starter", || (activity!("from busy"), churn(MANY)).0));
    on_thread("ender", || {
        [&quiet, &busy].iter().for_each(|activity| activity.append("added", || 1));
        churn(3 * MANY);
        drop((quiet, busy));
    });
    let kept = all_but_churn(&ring.snapshot().unwrap());
    assert_eq!(kept, ["ender: from quiet added=Int(1)", "ender: from busy added=Int(1)"]);
}

#[test]
fn a_quiet_thread_keeps_its_history_beside_a_busy_one_and_many_short_ones() {
    let _turn = turn();
    let ring = ring();
    (0..500).for_each(|_| instant!("quiet"));
    on_thread("busy", || {
        for _ in 0..1000 {
            on_thread("short", || churn(1));
            churn(200);
        }
        let trace = ring.snapshot().unwrap();
        let events = seen(&trace);
        let count = |thread| events.iter().filter(|event| event.thread == thread).count();
        assert_eq!(all_but_churn(&trace).len(), 500);
        assert!(count("busy") > 4000 && count("short") > 20, "{} {}", count("busy"), count("short"));
        assert_accounts_for(&trace, 500 + 201_000, SMALL);
    });
}

#[test]
fn a_busy_thread_keeps_a_good_part_beside_many_idle_ones() {
    let _turn = turn();
    let (ring, crowd) = (ring_with(4 * SMALL, Duration::MAX, &[]), 30);
    let barrier = Barrier::new(crowd + 1);
    let trace = thread::scope(|scope| {
        (0..crowd).for_each(|_| drop(scope.spawn(|| (churn(5000), barrier.wait(), barrier.wait()))));
        barrier.wait();
        (0..MANY).for_each(|_| instant!("busy"));
        (ring.snapshot().unwrap(), barrier.wait()).0
    });
    let busy = all_but_churn(&trace).len();
    assert!(
        busy * 16 > 4 * SMALL / 6
            && seen(&trace)
                .iter()
                .filter(|event| event.text == "churn")
                .map(|event| &event.thread)
                .collect::<HashSet<_>>()
                .len()
                + 1
                == crowd + 1,
        "{busy}"
    );
}

/// The chunks that threads are writing cannot be overwritten, so they must leave room for history.
#[test]
fn hundreds_of_busy_threads_lose_nothing_and_each_keep_a_history() {
    let _turn = turn();
    let (budget, crowd, each) = (16 << 20, 400, 8000);
    let (ring, barrier) = (ring_with(budget, Duration::MAX, &[]), Barrier::new(crowd + 1));
    let trace = thread::scope(|scope| {
        (0..crowd).for_each(|_| drop(scope.spawn(|| (churn(each), barrier.wait(), barrier.wait()))));
        barrier.wait();
        (ring.snapshot().unwrap(), barrier.wait()).0
    });
    assert_accounts_for(&trace, crowd as u64 * each, budget);
    let mut kept = HashMap::<_, usize>::new();
    trace.visit(|event| *kept.entry(event.thread.number()).or_default() += 1);
    assert_eq!((lost(&trace), kept.len()), (0, crowd));
    assert!(kept.values().sum::<usize>() * 16 > budget / 3, "{kept:?}");
}

#[test]
fn an_open_span_that_finds_no_room_is_lost_but_still_raises_the_alarm() {
    let _turn = turn();
    let ring = ring_with(SMALL, Duration::MAX, &[("request", Duration::from_millis(1))]);
    ring.arm(thread::current());
    let in_flight: Vec<_> = (0..1000).map(|id| activity!("request", id = id)).collect();
    thread::sleep(Duration::from_millis(2));
    churn(MANY);
    ring.take_alarm().unwrap().records.visit(|event| assert_eq!(event.is_trigger, event.nanos.start == 0));
    let trace = ring.snapshot().unwrap();
    assert_eq!(all_but_churn(&trace).len() as u64 + lost(&trace), in_flight.len() as u64);
}

#[test]
fn a_watched_span_is_the_last_to_be_let_go() {
    let _turn = turn();
    let ring = ring_with(SMALL, Duration::MAX, &[("request", Duration::from_secs(3600))]);
    let _open: Vec<_> = [activity!("request")].into_iter().chain((0..1000).map(|_| activity!("other"))).collect();
    churn(MANY);
    let trace = ring.snapshot().unwrap();
    assert!(texts(&trace)[0] == "request (clipped)" && lost(&trace) > 0);
}

#[test]
fn an_open_span_is_marked_when_all_of_its_threads_chunks_are_overwritten() {
    let _turn = turn();
    let ring = ring_with(SMALL, Duration::MAX, &[]);
    on_thread("gone", || {
        std::mem::forget(trace_me!("open"));
        drop(trace_me!("child"));
    });
    (0..100).for_each(|_| on_thread("later", || churn(1000)));
    let trace = ring.snapshot().unwrap();
    assert_eq!(all_but_churn(&trace), ["gone: open (clipped)"]);
    trace.visit(|event| assert!(event.name != "open" || event.is_partly_overwritten));
}

#[test]
fn what_ended_too_long_ago_is_left_out() {
    let _turn = turn();
    let ring = ring_with(SMALL, Duration::from_millis(20), &[]);
    on_thread("t", || {
        instant!("old");
        let _across = trace_me!("across");
        drop(trace_me!("old child"));
        thread::sleep(Duration::from_millis(50));
        let trace = ring.snapshot().unwrap();
        assert_eq!((all_but_churn(&trace), seen(&trace)[0].nanos.start), (vec!["t: across (clipped)".into()], 0));
        assert_eq!(trace.visit(|event| assert!(event.is_partly_overwritten)).hidden_events, 2);
    });
}

#[test]
fn a_recording_at_another_level_runs_beside_it() {
    let _turn = turn();
    let ring = ring();
    let recording = Recording::builder().level(3).start();
    let long = trace_me!(level: 3, "verbose");
    for _ in 0..MANY {
        let _spans = (trace_me!("churn"), trace_me!(level: 3, "verbose"));
    }
    drop(long);
    assert_eq!(recording.stop().visit(|event| assert!(!event.is_clipped())).events, 2 * MANY + 1);
    let trace = ring.snapshot().unwrap();
    assert!(all_but_churn(&trace).is_empty());
    assert_accounts_for(&trace, MANY, SMALL);
}

#[test]
fn leaks_endless_arguments_and_huge_records_cannot_take_it_over() {
    let _turn = turn();
    let ring = ring();
    let endless = activity!("endless");
    (0..MANY).for_each(|n| endless.append("n", || n));
    instant!("huge", text = "x".repeat(SMALL / 2));
    let trace = ring.snapshot().unwrap();
    assert!(texts(&trace)[0].starts_with("endless n=Uint(0) n=Uint(1)") && trace.lost.arguments > 0);
    assert_eq!(lost(&trace), 1);

    (0..MANY).for_each(|_| std::mem::forget(activity!("leak")));
    churn(MANY);
    let trace = ring.snapshot().unwrap();
    assert!(texts(&trace).iter().filter(|text| *text == "churn").count() > 4000);
    assert_accounts_for(&trace, 2 * MANY + 2, SMALL);
}

#[test]
fn a_thread_that_found_no_room_records_once_there_is_some() {
    let _turn = turn();
    let (ring, crowd) = (ring_with(16 << 10, Duration::MAX, &[]), 40);
    let barrier = Barrier::new(crowd + 1);
    thread::scope(|scope| {
        let hold = || (churn(1), barrier.wait(), barrier.wait());
        let threads: Vec<_> = (0..crowd).map(|_| scope.spawn(hold)).collect();
        barrier.wait();
        instant!("refused");
        barrier.wait();
        threads.into_iter().for_each(|thread| _ = thread.join().unwrap());
    });
    churn(100);
    instant!("kept");
    let trace = ring.snapshot().unwrap();
    assert!(texts(&trace).contains(&"kept".into()) && !texts(&trace).contains(&"refused".into()));
    assert_accounts_for(&trace, crowd as u64 + 102, 16 << 10);
}

#[test]
fn any_kind_of_span_over_its_limit_raises_the_alarm_once_and_is_marked() {
    let _turn = turn();
    let ring =
        ring_with(SMALL, Duration::MAX, &[("patient", Duration::from_secs(3600)), ("slow", Duration::from_millis(1))]);
    let pause = || thread::sleep(Duration::from_millis(2));
    let kinds: [&dyn Fn(); 6] = [
        &|| drop((trace_me!("slow"), pause())),
        &|| drop((trace_me!(name: "slow"), pause(), churn(MANY))),
        &|| drop((step!("slow", 1), pause())),
        &|| drop((TraceMe::new(1, || "slow"), pause())),
        &|| drop((TraceMe::from_text(1, || "slow#k=1#"), pause())),
        &|| {
            let activity = activity!("slow");
            on_thread("other", || drop((pause(), activity)));
        },
    ];
    for slow in kinds {
        ring.arm(thread::current());
        drop((trace_me!("patient"), trace_me!("unwatched"), pause()));
        assert!(ring.take_alarm().is_none());
        slow();
        // The ring turns over before anyone looks, and a second cause comes.
        churn(MANY);
        assert!(!ring.handle().raise("too soon".into()));

        let (alarm, mut culprits) = (ring.take_alarm().unwrap(), Vec::new());
        alarm
            .records
            .visit(|event| culprits.extend(event.is_trigger.then(|| (event.name == "slow", event.is_clipped))));
        assert_eq!((alarm.cause, alarm.passed_over, culprits), (Cause::Slow(1), 0, vec![(true, false)]));

        // The second cause has only been delayed.
        ring.arm(thread::current());
        let alarm = ring.take_alarm().unwrap();
        assert_eq!((alarm.cause, alarm.passed_over), (Cause::Call("too soon".into()), 1));
    }
}

#[track_caller]
fn assert_well_nested(trace: &Records) {
    let mut open = HashMap::<u64, Vec<u64>>::new();
    trace.visit(|event| {
        let (ends, nanos) = (open.entry(event.thread.number()).or_default(), &event.nanos);
        let depth = event.arguments().next().map(|(_, depth)| format!("{depth:?}")).unwrap();
        let depth: usize = depth.trim_matches(|character: char| !character.is_ascii_digit()).parse().unwrap();
        assert!(depth <= ends.len(), "a parent is missing");
        assert!(ends.drain(depth..).all(|end| end <= nanos.start) && ends.iter().all(|&end| nanos.end <= end));
        ends.push(nanos.end);
    });
}

#[test]
fn snapshots_racing_with_writers_are_well_nested() {
    fn tree(depth: usize) {
        let _span = trace_me!("node", depth = depth);
        (0..if depth < 5 { 6 } else { 0 }).for_each(|_| tree(depth + 1));
    }
    let _turn = turn();
    let (ring, done, (progress, trees)) = (ring(), AtomicBool::new(false), mpsc::sync_channel(0));
    thread::scope(|scope| {
        let write = || {
            while !done.load(Relaxed) {
                tree(0);
                let _ = progress.try_send(());
            }
        };
        let writers = [scope.spawn(write), scope.spawn(write)];
        let checked = std::panic::catch_unwind(|| {
            trees.iter().take(60).for_each(|()| assert_well_nested(&ring.snapshot().unwrap()))
        });
        done.store(true, Relaxed);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        checked.unwrap();
    });
}

#[derive(Clone, Debug)]
enum Action {
    Open,
    Close(usize),
    Append(usize),
    Churn(u64),
}

fn any_action() -> impl Strategy<Value = (Action, bool)> {
    let index = || 0..8_usize;
    let action = prop_oneof![
        Just(Action::Open),
        index().prop_map(Action::Close),
        index().prop_map(Action::Append),
        (0..3000_u64).prop_map(Action::Churn)
    ];
    (action, any::<bool>())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_threads_do_each_open_activity_is_whole_and_every_event_is_counted(actions in prop::collection::vec(any_action(), 0..80)) {
        let _turn = turn();
        let budget = 64 << 10;
        let (ring, mut open, mut emitted) = (ring_with(budget, Duration::MAX, &[]), Vec::<(Activity, String)>::new(), 0);
        for (number, (action, is_elsewhere)) in actions.into_iter().enumerate() {
            let mut act = || match action {
                Action::Open => {
                    open.push((Activity::new(1, || number.to_string()), number.to_string()));
                    1
                }
                Action::Close(index) if index < open.len() => (open.remove(index), 0).1,
                Action::Append(index) if index < open.len() => {
                    open[index].0.append("k", || 1);
                    open[index].1 += " k=Int(1)";
                    0
                }
                Action::Churn(spans) => (churn(spans), spans).1,
                _ => 0,
            };
            emitted += if is_elsewhere { on_thread("other", act) } else { act() };
        }
        let trace = ring.snapshot().unwrap();
        let clipped: Vec<_> = texts(&trace).iter().filter_map(|text| Some(text.strip_suffix(" (clipped)")?.to_owned())).collect();
        let mut expected: Vec<_> = open.iter().map(|(_, text)| text).collect();
        expected.retain(|text| !clipped.contains(text));
        prop_assert!(expected.is_empty() && clipped.len() == open.len(), "{expected:?} not in {clipped:?}");
        assert_accounts_for(&trace, emitted, budget + 1024);
    }
}
