//! The histograms of spans on the scrape page, and the profiler's own counts there.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use tracewright::prometheus::ScrapePage;
use tracewright::{FlightRecorder, Session, TraceMe, TracingBridge, Triggers, activity, instant, step, trace_me};
use tracewright_tests::run::eventually;
use tracewright_tests::{on_thread, turn};
use tracing::subscriber::with_default;
use tracing::{Instrument, info_span};

const WAIT: Duration = Duration::from_millis(3);

fn figure(page: &ScrapePage, series: &str) -> f64 {
    let text = page.render();
    text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or_else(|| panic!("{text}"))
}

fn count(page: &ScrapePage, name: &str) -> u64 {
    figure(page, &format!("tracewright_span_seconds_count{{span=\"{name}\"}}")) as u64
}

fn seconds(page: &ScrapePage, name: &str) -> f64 {
    figure(page, &format!("tracewright_span_seconds_sum{{span=\"{name}\"}}"))
}

fn fill_chunks() {
    (0..10_000).for_each(|n| trace_me!("filler", n = n).stop());
}

#[test]
fn every_form_of_a_chosen_name_counts_once_it_has_ended_and_no_other_does() {
    let _turn = turn();
    let page = ScrapePage::new().spans(["work", "never", "work"]);
    let (open, crossing) = (trace_me!("work"), activity!("work"));
    drop((trace_me!("work", m = 1), step!("work", 0), trace_me!(name: String::from("work"))));
    drop((TraceMe::new(1, || "work"), TraceMe::from_text(1, || " work #k=1#"), activity!(name: "work")));
    drop((trace_me!("other"), trace_me!(name: "worm"), TraceMe::from_text(1, || "works#k=1#")));
    drop(trace_me!(level: 3, "work"));
    instant!("work");
    assert_eq!([count(&page, "work"), count(&page, "never")], [6, 0]);

    on_thread("other", || drop(crossing));
    fill_chunks();
    assert_eq!(count(&page, "work"), 7);
    drop(open);
    assert_eq!(count(&page, "work"), 8);
    let series = page.render().lines().filter(|line| line.starts_with("tracewright_span_seconds")).count();
    assert_eq!(series, 2 * 63);
}

#[test]
fn counts_are_exact_and_never_fall_while_threads_and_recordings_come_and_go() {
    let _turn = turn();
    let page = ScrapePage::new().spans(["inner", "outer", "handed over"]);
    let (send, receive) = mpsc::channel();
    let work = move || {
        for _ in 0..200 {
            let _outer = trace_me!("outer");
            send.send(activity!("handed over")).unwrap();
            (0..100).for_each(|n| drop((trace_me!("inner", n = n), trace_me!("filler"))));
        }
    };
    let workers = Vec::from_iter((0..4).map(|_| thread::spawn(work.clone())));
    drop(work);
    let mut last = 0;
    for (activity, round) in receive.into_iter().zip(0_u32..) {
        drop(activity);
        if round.is_multiple_of(20) {
            let _session = Session::builder().level(3).memory_budget(4096).start().unwrap();
            let _ring = FlightRecorder::builder().memory_budget(64 << 10).start().unwrap();
            let now = count(&page, "inner");
            assert!(now >= std::mem::replace(&mut last, now));
        }
    }
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    assert_eq!(["inner", "outer", "handed over"].map(|name| count(&page, name)), [80_000, 800, 800]);
}

#[test]
fn a_quiet_threads_span_shows_in_the_bucket_of_its_time() {
    let _turn = turn();
    let page = ScrapePage::new().spans(["nap"]);
    let ((tell, told), (_stay, staying)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::spawn(move || {
        let (started, span) = (Instant::now(), trace_me!("nap"));
        thread::sleep(WAIT);
        drop(span);
        tell.send(started.elapsed().as_secs_f64()).unwrap();
        let _ = staying.recv();
    });
    let (at_most, took) = (told.recv().unwrap(), seconds(&page, "nap"));
    assert!((0.99 * WAIT.as_secs_f64()..1.01 * at_most).contains(&took), "{took}");
    for line in page.render().lines() {
        let Some(bucket) = line.strip_prefix("tracewright_span_seconds_bucket{span=\"nap\",le=\"") else { continue };
        let (bound, so_far) = bucket.split_once("\"} ").unwrap();
        assert_eq!(so_far == "1", took <= bound.parse().unwrap(), "{line}");
    }
}

#[test]
fn a_future_counts_once_with_its_waits_and_other_spans_once_for_each_entry() {
    let _turn = turn();
    let page = ScrapePage::new().spans(["request", "quick", "scope", "layer"]);
    let run = |span, wait| {
        let mut polls = 0..3;
        let mut future = pin!(poll_fn(|_| polls.next().map_or(Poll::Ready(()), |_| Poll::Pending)).instrument(span));
        while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            thread::sleep(wait);
        }
    };
    with_default(TracingBridge::new().subscriber(), || {
        let layer = info_span!("layer");
        for id in 0..30 {
            run(info_span!("request", id), WAIT);
            run(info_span!("quick"), Duration::ZERO);
            info_span!("scope").in_scope(|| layer.in_scope(|| ()));
        }
        // The first entries of a span that stays alive are held back in case they are polls.
        eventually(|| (count(&page, "layer") >= 30).then_some(()));
        assert_eq!(["request", "quick", "scope", "layer"].map(|name| count(&page, name)), [30; 4]);
    });
    assert!(seconds(&page, "request") > 0.99 * 90.0 * WAIT.as_secs_f64());
}

#[test]
fn losses_triggers_and_snapshots_are_counted() {
    let (_turn, page, logs) = (turn(), ScrapePage::new(), tempfile::tempdir().unwrap());
    let series = [
        r#"tracewright_events_lost_total{recording="session"}"#,
        r#"tracewright_triggers_total{cause="slow_span"}"#,
        r#"tracewright_triggers_total{cause="call"}"#,
        r#"tracewright_snapshots_total{outcome="saved"}"#,
    ];
    let before = series.map(|series| figure(&page, series));
    let session = Session::builder().memory_budget(4096).start().unwrap();
    fill_chunks();
    let while_running = figure(&page, series[0]) - before[0];
    let lost = session.stop().unwrap().lost_events() as f64;

    let triggers = Triggers::saving_in(&logs).slow_span("slow", Duration::ZERO).on_save(|_| ());
    let recorder =
        FlightRecorder::builder().triggers(triggers.min_interval(Duration::MAX).hang_factor(0)).start().unwrap();
    // The second span and the call share a snapshot at the stop.
    for time in [Duration::from_millis(200), Duration::from_micros(1)] {
        drop((trace_me!("slow"), thread::sleep(time)));
    }
    recorder.trigger("too soon");
    drop(recorder);
    let grown = [0, 1, 2, 3].map(|at| figure(&page, series[at]) - before[at]);
    assert_eq!((grown, while_running), ([lost, 2.0, 1.0, 2.0], lost));
    assert!(lost > 9000.0);
}
