//! A recording knows its whole run, however little of it fits in memory: the totals of every span, its worst requests,
//! and every request over a limit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright::analysis::slowest::SlowestOptions;
use tracewright::analysis::summary::{GroupBy, SummaryOptions};
use tracewright::analysis::{Diff, SelectionError, Slowest, Summary};
use tracewright::report::Report;
use tracewright::traceme::recording::Recording;
use tracewright::xplane::Space;
use tracewright::xplane::internal::whole_run::{self, Incidents};
use tracewright::{
    Activity, FlightRecorder, Link, Session, TraceMe, TracingBridge, Triggers, activity, step, trace_me,
};
use tracewright_tests::run::Outcome;
use tracewright_tests::{on_thread, read, recover_only_ring, ring_folder, saved_files, turn};
use tracing::Instrument;

const SMALL: usize = 1 << 20;
/// So many plain spans turn a small ring over several times.
const MANY: usize = 200_000;
/// The spans of `long-program`, and its budget in MiB.
const SHORT_RUN: [&str; 2] = ["990000", "2"];
const STALL: Duration = Duration::from_millis(300);
const HOUR: Duration = Duration::from_secs(3600);

fn churn() {
    (0..MANY).for_each(|_| drop(trace_me!("churn")));
}

fn summary_of(space: &Space, is_whole_run: bool, by: GroupBy) -> Summary {
    let mut options = SummaryOptions::default();
    (options.whole_run, options.by) = (is_whole_run, by);
    Summary::with_options(space, &options).unwrap()
}

fn counts(summary: &Summary) -> BTreeMap<String, u64> {
    summary.planes[0].rows.iter().map(|row| (row.path.to_string(), row.count)).collect()
}

fn slowest_of(space: &Space, root: &str, top: usize) -> Slowest {
    let mut options = SlowestOptions::default();
    (options.root, options.top) = (Some(root.into()), top);
    Slowest::with_options(space, &options).unwrap()
}

/// Each slow step's first argument and the path that grew.
fn culprits(slowest: &Slowest) -> BTreeSet<(String, String)> {
    let steps = slowest.slowest.iter();
    steps.map(|step| (step.arguments[0].1.clone(), step.culprit.as_ref().unwrap().path.to_string())).collect()
}

#[derive(Clone, Debug)]
enum Action {
    Begin(u8),
    End,
    BeginActivity,
    EndActivityElsewhere,
    Fill(usize),
    SwitchOtherRecording,
}

fn perform(actions: &[Action]) {
    let (mut open, mut activities, mut other) = (Vec::new(), Vec::new(), None);
    for action in actions {
        match *action {
            Action::Begin(0) => open.push(trace_me!("literal")),
            Action::Begin(1) => open.push(trace_me!(level: 2, "detail", depth = open.len())),
            Action::Begin(2) => open.push(TraceMe::new(1, || format!("made at run time {}", open.len() % 3))),
            Action::Begin(_) => open.push(TraceMe::from_text(1, || format!("text#depth={}#", open.len()))),
            Action::End => drop(open.pop()),
            Action::BeginActivity => activities.push(activity!("waiting")),
            Action::EndActivityElsewhere => {
                let ending: Option<Activity> = activities.pop();
                on_thread("ender", || drop(ending));
            }
            Action::Fill(spans) => (0..spans).for_each(|_| drop((trace_me!(level: 2, "inner"), trace_me!("filler")).1)),
            // While it runs, each level has a stream of its own.
            Action::SwitchOtherRecording => other = other.take().xor(Some(Recording::builder().level(1).start())),
        }
    }
    while open.pop().is_some() {}
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_totals_are_those_of_the_events(threads in prop::collection::vec(prop::collection::vec(prop_oneof![
        6 => (0..4_u8).prop_map(Action::Begin),
        5 => Just(Action::End),
        1 => Just(Action::BeginActivity),
        1 => Just(Action::EndActivityElsewhere),
        2 => (0..3000_usize).prop_map(Action::Fill),
        1 => Just(Action::SwitchOtherRecording),
    ], 1..40), 1..4)) {
        let _turn = turn();
        // With this budget, spans are added up many times while they are being written.
        let session = Session::builder().memory_budget(8 << 20).start().unwrap();
        let _open_at_stop = trace_me!("open at stop");
        thread::scope(|scope| threads.iter().for_each(|actions| drop(scope.spawn(|| perform(actions)))));
        let profile = session.stop().unwrap();
        prop_assert_eq!(profile.lost_events(), 0);
        for by in [GroupBy::Path, GroupBy::Name] {
            let [of_events, of_totals] = [false, true].map(|is_whole_run| summary_of(profile.space(), is_whole_run, by));
            prop_assert_eq!(counts(&of_totals), counts(&of_events));
            for row in of_events.planes[0].rows.iter().filter(|row| row.path.name() != "open at stop") {
                let other = of_totals.planes[0].rows.iter().find(|other| other.path.to_string() == row.path.to_string()).unwrap();
                // Each event's times are rounded to a nanosecond, and the two sums measure the clock's rate apart.
                let slack = 2000 * of_events.health.events as u128 + row.total_ps / 100;
                for (own, other) in [(row.total_ps, other.total_ps), (row.self_ps, other.self_ps), (row.outermost_ps, other.outermost_ps)] {
                    prop_assert!(own.abs_diff(other) <= slack, "{}: {own} and {other}", row.path);
                }
                for (own, other) in [(row.p50_ps, other.p50_ps), (row.p99_ps, other.p99_ps), (row.max_ps, other.max_ps)] {
                    prop_assert!(own.unwrap().abs_diff(other.unwrap()) <= 2000 + own.unwrap() * 3 / 100, "{}: {own:?} and {other:?}", row.path);
                }
            }
        }
    }
}

/// Runs `long-program`, and holds the profile that `load` finds to what the program says.
fn check_long_run(mode: &str, folder: &Path, size: [&str; 2], load: impl FnOnce() -> Space) -> (Space, String) {
    let _turn = turn();
    let outcome = Outcome::of(Command::new(env!("CARGO_BIN_EXE_long-program")).arg(mode).arg(folder).args(size));
    let said = |key: &'static str| outcome.stdout.lines().filter_map(move |line| line.strip_prefix(key));
    let (space, requests) = (load(), said("requests ").next().unwrap().parse::<u64>().unwrap());
    assert!(space.lost_events() + space.overwritten_events() > 700_000);
    let expected =
        [("request", requests), ("request > layer", 49 * requests), ("request > layer > matmul", 49 * requests)];
    assert_eq!(
        counts(&summary_of(&space, true, GroupBy::Path)),
        expected.map(|(path, count)| (path.into(), count)).into()
    );

    let path = |layer: &str| if layer == "matmul" { "request > layer > matmul" } else { "request > layer" }.to_owned();
    let stalls =
        said("stall ").map(|stall| stall.split_once(' ').unwrap()).map(|(id, layer)| (id.to_owned(), path(layer)));
    // A busy machine may add stalls of its own.
    let (stalls, found) = (BTreeSet::from_iter(stalls), culprits(&slowest_of(&space, "request", 16)));
    assert!(stalls.len() == 10 && found.is_superset(&stalls), "{stalls:?} and {found:?}");
    (space, outcome.stdout)
}

#[test]
#[ignore = "it needs a release build; the release check runs it"]
fn a_billion_spans_take_no_more_memory_than_the_first_hundred_million() {
    let logs = tempfile::tempdir().unwrap();
    let (space, said) =
        check_long_run("ring", logs.path(), ["1000000000", "16"], || read(&saved_files(logs.path())[0]));
    let numbers = |key: &str| {
        let line = said.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        Vec::from_iter(line.split(' ').map(|number| number.parse::<u64>().unwrap()))
    };
    let (summary, resident) = (summary_of(&space, true, GroupBy::Path), numbers("resident_kib "));
    println!("{said}{summary}");
    let slowest = culprits(&slowest_of(&space, "request", 10));
    assert!(slowest.iter().all(|(id, _)| said.contains(&format!("stall {id} "))), "{slowest:?}");
    assert!(resident[9] < resident[0] + (4 << 10), "{resident:?}");
    let request = &summary.planes[0].rows[0];
    for (truth_ns, picos) in numbers("p50_p99_ns ").into_iter().zip([request.p50_ps, request.p99_ps]) {
        assert!((picos.unwrap() / 1000).abs_diff(truth_ns) <= truth_ns * 3 / 100, "{picos:?} and {truth_ns}");
    }
}

#[test]
fn a_capture_that_outgrows_its_budget_answers_for_the_whole_run_by_default() {
    let logs = tempfile::tempdir().unwrap();
    let (space, _) = check_long_run("capture", logs.path(), SHORT_RUN, || read(&saved_files(logs.path())[0]));
    let summary = Summary::of(&space);
    assert_eq!(summary.health.whole_run.map(|run| (run.spans, run.spans_beyond_paths)), Some((990_000, 0)));
    assert!(summary.to_string().contains("cover the whole run"), "{summary}");

    let page = Report::of(&space).page("logs");
    assert!(page.contains("10,000 times") && page.contains("took over the whole run") && !page.contains("too low"));
    let diff = Diff::between(&[summary.clone().into()], &[summary.into()]);
    assert!(diff.rows.iter().any(|row| row.base_calls == 10_000.0));

    let mut options = SummaryOptions::default();
    options.numbered = true;
    assert!(
        Summary::with_options(&space, &options).unwrap().to_string().contains("cover only the events that were kept")
    );
    options.whole_run = true;
    assert_eq!(Summary::with_options(&space, &options).unwrap_err(), SelectionError::NotInTotals("--numbered"));
}

#[test]
fn a_snapshot_has_the_whole_run_beside_its_recent_past() {
    let logs = tempfile::tempdir().unwrap();
    let (space, _) = check_long_run("ring", logs.path(), SHORT_RUN, || read(&saved_files(logs.path())[0]));
    let summary = Summary::of(&space);
    assert!(
        counts(&summary)["request"] < 2000 && summary.to_string().contains("--whole-run has all of it"),
        "{summary}"
    );
    let requests = whole_run::totals(&space).unwrap().paths.remove(0);
    assert!(requests.periods.len() > 2 && requests.periods.iter().map(|period| period.count).sum::<u64>() == 10_000);
}

#[cfg(target_os = "linux")]
#[test]
fn a_recovered_ring_has_the_whole_run_up_to_the_death() {
    let folder = ring_folder();
    check_long_run("crash", folder.path(), SHORT_RUN, || recover_only_ring(folder.path()).profile.space().clone());
}

#[test]
fn paths_are_bounded_and_the_overflow_is_visible() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().memory_budget(SMALL).start().unwrap();
    for id in 0..10_000 {
        let _outer = trace_me!("serve");
        let _named = TraceMe::new(1, || format!("user {id}"));
        let _inner = trace_me!("inner");
        drop(trace_me!("innermost"));
    }
    drop(step!("late", 1));
    let summary = summary_of(recorder.snapshot().unwrap().space(), true, GroupBy::Path);
    let (counts, run) = (counts(&summary), summary.health.whole_run.unwrap());
    assert_eq!((counts.values().sum::<u64>(), run.spans, counts["serve"], counts["late"]), (40_001, 40_001, 10_000, 1));
    assert!(
        counts.len() < 5000
            && counts["serve > (other paths)"] == run.spans_beyond_paths
            && run.spans_beyond_paths > 25_000
    );
    let (rows, self_ps) = (&summary.planes[0].rows, summary.planes[0].self_ps);
    assert_eq!(self_ps, rows.iter().filter(|row| row.path.depth() == 0).map(|row| row.total_ps).sum::<u128>());
    assert!(summary.to_string().contains("since the table of paths was full"));
}

/// Handlers that wait for a worker, beside a thread that records a great deal. Request 40 stalls in the worker.
fn serve_with_worker() {
    let (jobs, queue) = mpsc::channel::<(u64, Link, mpsc::Sender<()>)>();
    thread::scope(|scope| {
        scope.spawn(|| {
            for (id, link, done) in queue {
                let batch = trace_me!("batch");
                batch.consume(link);
                let forward = trace_me!("forward");
                if id == 40 {
                    thread::sleep(STALL);
                }
                drop(forward);
                drop(batch);
                done.send(()).unwrap();
            }
        });
        for id in 0..80 {
            let (handler, (done, reply)) = (trace_me!("handle", tenant = id), mpsc::channel());
            jobs.send((id, handler.produce(), done)).unwrap();
            let _waiting = trace_me!("await reply");
            reply.recv().unwrap();
        }
        drop(jobs);
    });
}

#[test]
fn a_request_keeps_its_linked_work_without_being_declared() {
    let _turn = turn();
    let session = Session::builder().memory_budget(SMALL).start().unwrap();
    let _main = trace_me!("main");
    churn();
    serve_with_worker();
    churn();
    let slowest = slowest_of(session.stop().unwrap().space(), "handle", 1);
    assert_eq!(culprits(&slowest), [("40".into(), "batch > forward".into())].into());
    assert!(slowest.slowest[0].typical_ps.is_some_and(|picos| picos < 100_000_000_000));
}

#[test]
fn a_snapshot_of_an_idle_server_still_has_its_worst_step() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().max_age(Duration::ZERO).start().unwrap();
    for number in 100..120 {
        let _step = step!("decode", number, tokens = number);
        let _sampling = trace_me!("sample");
        if number == 110 {
            thread::sleep(STALL);
        }
    }
    let profile = recorder.snapshot().unwrap();
    let slowest = Slowest::of(profile.space()).unwrap();
    assert_eq!((slowest.health.events, slowest.slowest[0].number), (0, 110));
    assert!(culprits(&slowest).contains(&("110".into(), "decode > sample".into())));
    assert!(Report::of(profile.space()).page("logs").contains("decode 110"));
}

fn incidents_in(logs: &Path) -> Vec<Incidents> {
    saved_files(logs).iter().map(|file| whole_run::incidents(&read(file)).unwrap()).collect()
}

fn watching(logs: &Path, name: &str, limit: Duration) -> FlightRecorder {
    let triggers = Triggers::saving_in(logs).slow_span(name, limit).min_interval(HOUR).hang_factor(0).on_save(|_| {});
    FlightRecorder::builder().memory_budget(SMALL).triggers(triggers).start().unwrap()
}

#[test]
fn every_request_over_its_limit_is_counted_once_and_the_worst_thousand_are_listed() {
    let (_turn, logs) = (turn(), tempfile::tempdir().unwrap());
    let recorder = watching(logs.path(), "request", Duration::from_micros(1));
    for id in 0..3000 {
        let _request = trace_me!("request", id = id);
        let _query = trace_me!("query");
        thread::sleep(if id == 2500 { STALL } else { Duration::from_micros(10) });
    }
    churn();
    drop(recorder);
    let all = incidents_in(logs.path());
    assert_eq!(all.iter().map(|incidents| incidents.count).sum::<u64>(), 3000);
    assert!(all.iter().all(|incidents| incidents.listed.len() as u64 == incidents.count.min(1000)));
    let listed = || all.iter().flat_map(|incidents| &incidents.listed);
    assert_eq!(listed().map(|incident| incident.id).collect::<BTreeSet<_>>().len(), listed().count());
    assert!(listed().all(|incident| incident.arguments[0].key == "id" && incident.path[0] == "request"));
    let stalled = listed().find(|incident| incident.arguments[0].value == "2500").unwrap();
    assert_eq!(stalled.path, ["request", "query"]);
}

#[test]
fn a_much_worse_request_gets_its_own_snapshot_and_a_lesser_one_is_only_delayed() {
    let (_turn, logs) = (turn(), tempfile::tempdir().unwrap());
    let recorder = watching(logs.path(), "request", STALL / 2);
    for (id, time) in [(1, STALL), (2, 5 * STALL), (3, STALL)] {
        let request = trace_me!("request", id = id);
        thread::sleep(time);
        drop(request);
        churn();
    }
    drop(recorder);
    let first_of = |file: &std::path::PathBuf| Slowest::of(&read(file)).unwrap().slowest;
    let slowest: Vec<_> = saved_files(logs.path()).iter().map(first_of).collect();
    let triggers = slowest.iter().map(|steps| steps[0].is_trigger.then(|| &*steps[0].arguments[0].1));
    // The ring had overwritten the third by the time that it was saved, and it is whole all the same.
    assert_eq!(Vec::from_iter(triggers), [Some("1"), Some("2"), None]);
    assert!(slowest[2].iter().any(|step| step.arguments[0].1 == "3"));
    assert_eq!(incidents_in(logs.path()).iter().map(|incidents| incidents.count).sum::<u64>(), 3);
}

#[test]
fn an_incident_names_the_linked_work_that_it_waited_for() {
    let (_turn, logs) = (turn(), tempfile::tempdir().unwrap());
    let recorder = watching(logs.path(), "handle", STALL / 2);
    serve_with_worker();
    drop(recorder);
    let all = incidents_in(logs.path());
    let stalled =
        all.iter().flat_map(|incidents| &incidents.listed).find(|incident| incident.arguments[0].value == "40");
    assert_eq!(stalled.unwrap().path, ["batch", "forward"]);
    assert!(all.iter().any(|incidents| incidents.ordinary.len() > 10));
}

#[test]
fn an_async_request_counts_once_and_is_kept_with_its_parts() {
    let (_turn, logs) = (turn(), tempfile::tempdir().unwrap());
    let _bridge = tracing::subscriber::set_default(TracingBridge::new().around(tracing_subscriber::fmt().finish()));
    let recorder = watching(logs.path(), "request", STALL / 2);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    for id in 0..30 {
        let work = async move {
            async { tokio::time::sleep(if id == 10 { STALL } else { Duration::from_millis(2) }).await }
                .instrument(tracing::info_span!("fetch"))
                .await;
            let _parsing = tracing::info_span!("parse").entered();
            if id == 20 {
                thread::sleep(STALL);
            }
        };
        runtime.block_on(work.instrument(tracing::info_span!("request", user = id)));
    }
    churn();
    let profile = recorder.snapshot().unwrap();
    drop(recorder);
    let expected =
        BTreeSet::from([("10".to_owned(), "request > fetch".to_owned()), ("20".into(), "request > parse".into())]);
    let all = incidents_in(logs.path());
    let listed = all.iter().flat_map(|incidents| &incidents.listed);
    let mut listed: Vec<_> =
        listed.map(|incident| (incident.arguments[0].value.clone(), incident.path.join(" > "))).collect();
    listed.retain(|(user, _)| ["10", "20"].contains(&&**user));
    listed.sort();
    assert_eq!(listed, Vec::from_iter(expected.clone()));
    assert!(culprits(&slowest_of(profile.space(), "request", 4)).is_superset(&expected));
    assert_eq!(counts(&summary_of(profile.space(), true, GroupBy::Path))["request (lifetime)"], 30);
}

/// Some ordinary requests, and one that stalls in `load`.
fn requests_with_a_stall() {
    for id in 0..40 {
        let _request = trace_me!("request", id = id);
        let _load = trace_me!("load");
        thread::sleep(if id == 30 { STALL } else { Duration::from_micros(100) });
    }
}

fn names_the_stall(space: &Space) -> bool {
    culprits(&slowest_of(space, "request", 3)).contains(&("30".into(), "request > load".into()))
}

#[test]
fn a_stall_is_kept_after_its_thread_has_exited() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().memory_budget(SMALL).start().unwrap();
    on_thread("short-lived", requests_with_a_stall);
    (0..400).for_each(|_| on_thread("later", || (0..500).for_each(|_| drop(trace_me!("churn")))));
    assert!(names_the_stall(recorder.snapshot().unwrap().space()));
}
