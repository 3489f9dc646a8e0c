//! Async `tracing` spans, and the spans that must not be taken for them.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use tempfile::tempdir;
use tracewright::analysis::Slowest;
use tracewright::analysis::slowest::{Relation, SlowestOptions};
use tracewright::prometheus::ScrapePage;
use tracewright::xplane::{Event, Space, Value};
use tracewright::{FlightRecorder, TracingBridge, Triggers};
use tracewright_tests::run::eventually;
use tracewright_tests::{capture, on_thread, read, saved_files, turn};
use tracing::dispatcher::with_default;
use tracing::field::Empty;
use tracing::{Dispatch, Instrument, Span, info_span, instrument, trace_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

const TRIES: u64 = 10;
const WAIT: Duration = Duration::from_millis(3);

fn both_ways(case: impl Fn() + Sync) {
    let (_turn, bridge) = (turn(), TracingBridge::new());
    for dispatch in [Dispatch::new(bridge.clone().subscriber()), Dispatch::new(registry().with(bridge.layer()))] {
        on_thread("t", || with_default(&dispatch, &case));
    }
}

/// Polls a future to its end, and sleeps whenever it is pending.
fn run(future: impl Future<Output = ()>, wait: Duration) {
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        thread::sleep(wait);
    }
}

async fn pend_once() {
    let mut has_pended = false;
    poll_fn(|_| if std::mem::replace(&mut has_pended, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

#[instrument(fields(tokens = Empty))]
async fn request(id: u64) {
    fetch().await;
    Span::current().record("tokens", 5);
}

#[instrument(skip_all)]
async fn fetch() {
    pend_once().await;
}

fn argument<'a>(event: &Event<'a>, wanted: &str) -> Option<Value<'a>> {
    event.arguments().find(|&(key, _)| key == wanted).map(|(_, value)| value)
}

/// The events of this name that have this key.
fn marked<'a>(space: &'a Space, name: &str, key: &str) -> Vec<Event<'a>> {
    let events = space.planes()[0].lines().flat_map(|line| line.events());
    events.filter(|event| event.name() == name && argument(event, key).is_some()).collect()
}

#[test]
fn an_instrumented_function_has_a_lifetime_with_its_fields_polls_and_children() {
    both_ways(|| {
        let profile = capture(|| (0..=TRIES).for_each(|id| run(request(id), WAIT)));
        let (space, last) = (profile.space(), Some(Value::Uint(TRIES)));
        let lifetimes = marked(space, "request", "_lifetime");
        assert!(lifetimes.iter().all(|lifetime| lifetime.duration_ps() as u128 >= 1000 * WAIT.as_nanos()));
        let lifetime = lifetimes.iter().find(|lifetime| argument(lifetime, "id") == last).unwrap();
        assert_eq!(argument(lifetime, "tokens"), Some(Value::Int(5)));

        let count = |name, key| {
            let is_its_own = |event: &&Event<'_>| argument(event, key) == argument(lifetime, "_lifetime");
            marked(space, name, key).iter().filter(is_its_own).count()
        };
        // The third slice is the one in which the future is dropped.
        assert_eq!((count("request", "_poll_of"), count("fetch", "_part_of")), (3, 1));
        assert!(space.planes()[0].lines().any(|line| line.name() == format!("request {TRIES}")));
    });
}

#[test]
fn a_request_that_only_awaits_triggers_a_snapshot_that_names_the_await() {
    both_ways(|| {
        let (logs, (tell, saved)) = (tempdir().unwrap(), mpsc::channel());
        let triggers = Triggers::saving_in(&logs).slow_span("request", Duration::from_millis(200));
        let triggers = triggers.on_save(move |path| drop(tell.send(path.unwrap().to_owned())));
        let _recorder = FlightRecorder::builder().triggers(triggers).start().unwrap();
        run(request(77), Duration::from_millis(300));

        let space = read(&saved.recv_timeout(Duration::from_secs(60)).unwrap());
        let slow = Slowest::of(&space).unwrap().slowest.remove(0);
        assert!(slow.is_trigger && slow.arguments.contains(&("id".into(), "77".into())), "{slow:?}");
        assert_eq!(
            slow.culprit.as_ref().map(|path| path.path.to_string()).as_deref(),
            Some("request > fetch"),
            "{slow:?}"
        );
    });
}

#[test]
fn a_span_that_is_made_once_and_entered_on_every_pass_stays_slices() {
    both_ways(|| {
        let (recorder, mut kept) = (FlightRecorder::builder().start().unwrap(), Vec::new());
        for _ in 0..TRIES {
            let layers = [trace_span!("layer"), trace_span!("layer", index = 1)];
            thread::sleep(WAIT);
            (0..3).for_each(|_| layers.iter().for_each(|layer| layer.in_scope(|| thread::sleep(WAIT / 10))));
            // The model before this one is unloaded.
            kept = layers.into();
        }
        let snapshot = recorder.snapshot().unwrap();
        let summary = snapshot.summary();
        let rows: Vec<_> = summary.planes[0].rows.iter().map(|row| (row.path.name(), row.count)).collect();
        assert_eq!((rows, snapshot.clipped_spans(), kept.len()), (vec![("layer", 6 * TRIES)], 0, 2));
    });
}

#[test]
fn a_local_span_around_the_body_of_a_long_loop_stays_slices() {
    both_ways(|| {
        let profile = capture(|| {
            for _ in 0..TRIES {
                let span = info_span!("body");
                (0..300).for_each(|_| span.in_scope(|| ()));
            }
        });
        assert_eq!(["_lifetime", "_poll_of"].map(|key| marked(profile.space(), "body", key).len()), [0, 0]);
    });
}

#[test]
fn follows_from_is_a_link_that_slowest_follows() {
    both_ways(|| {
        let dispatch = tracing::dispatcher::get_default(Dispatch::clone);
        let profile = capture(|| {
            for wait in [Duration::ZERO, 10 * WAIT] {
                let order = info_span!("order").entered();
                let batch = info_span!(parent: None, "batch");
                batch.follows_from(&*order);
                on_thread("engine", || with_default(&dispatch, || batch.in_scope(|| thread::sleep(wait))));
            }
        });
        let ends = |name, key| marked(profile.space(), name, key).len();
        assert_eq!((ends("order", "_p"), ends("batch", "_c")), (2, 2));

        let mut options = SlowestOptions::default();
        options.root = Some("order".into());
        let slow = Slowest::with_options(profile.space(), &options).unwrap().slowest.remove(0);
        // Which order was slower is up to the machine, and only the second has a batch that grew.
        assert_eq!(slow.paths_with(Relation::Linked).any(|path| path.path.name() == "batch"), slow.number == 1);
    });
}

/// A future on the heap, as a spawned task is, that has been polled once.
fn started<'f>(future: impl Future<Output = ()> + 'f) -> Pin<Box<dyn Future<Output = ()> + 'f>> {
    let mut future = Box::pin(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    future
}

fn open_lifetimes(space: &Space, name: &str) -> usize {
    marked(space, name, "_lifetime").iter().filter(|lifetime| argument(lifetime, "open_at_stop").is_some()).count()
}

#[test]
fn requests_that_hang_before_any_has_closed_save_a_snapshot() {
    let (_turn, logs, (tell, saved)) = (turn(), tempdir().unwrap(), mpsc::channel());
    let triggers = Triggers::saving_in(&logs).slow_span("hung", Duration::from_millis(10));
    let triggers = triggers.on_save(move |path| drop(tell.send(path.unwrap().to_owned())));
    let recorder = FlightRecorder::builder().triggers(triggers).start().unwrap();
    with_default(&Dispatch::new(TracingBridge::new().subscriber()), || {
        let futures: Vec<_> = (0..100).map(|id| pending().instrument(info_span!("hung", id))).collect();
        let _tasks: Vec<_> = futures.into_iter().map(started).collect();
        assert!(open_lifetimes(&read(&saved.recv_timeout(Duration::from_secs(60)).unwrap()), "hung") > 0);
        assert_eq!(open_lifetimes(recorder.snapshot().unwrap().space(), "hung"), 100);
    });
}

#[test]
fn a_clone_that_outlives_its_request_does_not_keep_it_open() {
    let (_turn, bridge) = (turn(), TracingBridge::new());
    let layer = Dispatch::new(registry().with(bridge.clone().layer()));
    for dispatch in [layer, Dispatch::new(bridge.clone().subscriber()), Dispatch::new(bridge.around(registry()))] {
        with_default(&dispatch, || {
            let mut kept = Vec::new();
            let profile = capture(|| {
                for id in 0..3 {
                    let span = info_span!("lending", id);
                    kept.push(span.clone());
                    let lend = async {
                        pend_once().await;
                        kept.push(Span::current());
                    };
                    run(started(lend.instrument(span)), WAIT);
                    kept[kept.len() - 1].in_scope(|| ());
                }
            });
            let space = profile.space();
            assert_eq!((marked(space, "lending", "_lifetime").len(), open_lifetimes(space, "lending")), (3, 0));
        });
    }
}

#[test]
fn a_task_that_shares_its_requests_span_and_ends_first_does_not_end_the_request() {
    both_ways(|| {
        let (recorder, (lend, lent)) = (FlightRecorder::builder().start().unwrap(), mpsc::channel());
        let request = async {
            lend.send(Span::current()).unwrap();
            pend_once().await;
        };
        let _request = started(request.instrument(info_span!("sharing")));
        run(started(pend_once().instrument(lent.recv().unwrap())), WAIT);
        assert_eq!(open_lifetimes(recorder.snapshot().unwrap().space(), "sharing"), 1);
    });
}

#[test]
fn the_first_future_that_is_polled_on_the_stack_can_hang() {
    both_ways(|| {
        let (logs, (tell, saved)) = (tempdir().unwrap(), mpsc::channel());
        let triggers = Triggers::saving_in(&logs).slow_span("local", Duration::from_millis(10));
        let triggers = triggers.on_save(move |path| drop(tell.send(path.unwrap().to_owned())));
        let recorder = FlightRecorder::builder().triggers(triggers).start().unwrap();
        let context = &mut Context::from_waker(Waker::noop());
        let mut bare = pin!(pending::<()>().instrument(info_span!("local")));
        assert!(bare.as_mut().poll(context).is_pending());
        let mut with_fields = pin!(pending::<()>().instrument(info_span!("local", id = 1)));
        assert!(with_fields.as_mut().poll(context).is_pending());
        // No trigger has this one's name, so it is the local variable that it looks like.
        let load = info_span!("load", id = 1);
        load.in_scope(|| ());

        assert!(open_lifetimes(&read(&saved.recv_timeout(Duration::from_secs(60)).unwrap()), "local") > 0);
        let snapshot = recorder.snapshot().unwrap();
        assert_eq!(["local", "load"].map(|name| open_lifetimes(snapshot.space(), name)), [2, 0]);
    });
}

#[test]
fn the_first_plain_scope_that_a_trigger_names_keeps_no_sign_of_having_been_doubted() {
    both_ways(|| {
        let logs = tempdir().unwrap();
        let triggers = Triggers::saving_in(&logs).slow_span("plain", Duration::from_secs(600));
        let recorder = FlightRecorder::builder().triggers(triggers).start().unwrap();
        info_span!("plain", id = 1).in_scope(|| ());
        let snapshot = recorder.snapshot().unwrap();
        let count = |key| marked(snapshot.space(), "plain", key).len();
        assert_eq!(["id", "_lifetime", "_poll_of"].map(count), [1, 0, 0]);
    });
}

#[test]
fn the_first_streamed_response_lasts_until_its_body_is_dropped() {
    let _turn = turn();
    with_default(&Dispatch::new(TracingBridge::new().subscriber()), || {
        let (recorder, mut kept) = (FlightRecorder::builder().start().unwrap(), Vec::new());
        let open = || open_lifetimes(recorder.snapshot().unwrap().space(), "response");
        // As in tower-http: the span is entered where it is made, moves into a future, and is cloned into the body.
        let span = tracing::debug_span!("response");
        span.in_scope(|| ());
        let future = Box::new(span);
        future.in_scope(|| kept.push(Span::current()));
        let body = Box::new(future.in_scope(|| (*future).clone()));
        drop(future);
        body.in_scope(|| ());
        assert_eq!(open(), 1);
        drop(body);
        assert_eq!((open(), marked(recorder.snapshot().unwrap().space(), "response", "_lifetime").len()), (0, 1));
    });
}

#[test]
fn a_reused_span_on_the_heap_that_was_presumed_async_is_plain_slices_again() {
    let _turn = turn();
    with_default(&Dispatch::new(TracingBridge::new().subscriber()), || {
        let (recorder, model) = (FlightRecorder::builder().start().unwrap(), Box::new(info_span!("model")));
        let page = ScrapePage::new().spans(["model"]);
        (0..20).for_each(|_| model.in_scope(|| ()));
        let snapshot = recorder.snapshot().unwrap();
        let summary = snapshot.summary();
        let rows: Vec<_> = summary.planes[0].rows.iter().map(|row| (row.path.name(), row.count)).collect();
        assert_eq!((rows, snapshot.clipped_spans()), (vec![("model", 20)], 0));
        assert!(eventually(|| page.render().contains("_count{span=\"model\"} 20\n").then_some(())).is_some());
    });
}

#[test]
fn limits_and_histograms_take_only_the_spans_with_their_target_and_arguments() {
    // Each request waits twice for this long. A single poll that loses its CPU must stay within it.
    const LIMIT: Duration = Duration::from_millis(200);
    let _turn = turn();
    with_default(&Dispatch::new(TracingBridge::new().subscriber()), || {
        let (logs, names) =
            (tempdir().unwrap(), ["call{target=app::http, route=/infer}", "call{target=backend}", "call"]);
        let triggers = Triggers::saving_in(&logs).slow_span(names[0], LIMIT).hang_factor(0);
        let (recorder, page) =
            (FlightRecorder::builder().triggers(triggers).start().unwrap(), ScrapePage::new().spans(names));
        for route in ["/health", "/health", "/infer"] {
            let backend = async { pend_once().instrument(info_span!(target: "backend::client", "call", route)).await };
            run(
                started(
                    async { (pend_once().await, backend.await).1 }
                        .instrument(info_span!(target: "app::http", "call", route)),
                ),
                LIMIT,
            );
        }
        let text = page.render();
        for (name, count) in names.into_iter().zip([1, 3, 6]) {
            assert!(text.contains(&format!("_count{{span=\"{name}\"}} {count}\n")), "{name}: {text}");
        }
        drop(recorder);
        let [file] = &*saved_files(logs.path()) else { panic!("one request was over its limit") };
        let space = read(file);
        let slowest = Slowest::of(&space).unwrap();
        assert!(
            slowest.slowest[0].is_trigger && slowest.slowest[0].arguments.contains(&("route".into(), "/infer".into())),
            "{slowest}"
        );
        assert_eq!(tracewright::xplane::internal::whole_run::incidents(&space).unwrap().count, 1);
    });
}

/// A handler awaits its inputs all at once. A batcher's call of the backend has the same name, and hands its span to
/// the model's thread.
#[test]
fn a_handler_and_a_backend_of_one_name_are_told_apart_and_parts_that_run_at_once_count_once() {
    const SLOW: Duration = Duration::from_millis(300);
    both_ways(|| {
        let dispatch = tracing::dispatcher::get_default(Dispatch::clone);
        let profile = capture(|| {
            let (submit, jobs) = mpsc::channel::<(Span, mpsc::Sender<()>)>();
            let model = thread::spawn(move || {
                for (span, _done) in jobs {
                    with_default(&dispatch, || span.in_scope(|| thread::sleep(4 * WAIT)));
                }
            });
            for number in 0..2 * TRIES {
                let handle = async {
                    let mut inputs: Vec<_> =
                        (0..if number == TRIES { 8 } else { 1 }).map(|_| Box::pin(fetch())).collect();
                    poll_fn(|context| {
                        inputs.retain_mut(|input| input.as_mut().poll(context).is_pending());
                        if inputs.is_empty() { Poll::Ready(()) } else { Poll::Pending }
                    })
                    .await;
                };
                run(
                    handle.instrument(info_span!(target: "router", "embed")),
                    if number == TRIES { SLOW } else { WAIT },
                );
                for _ in 0..2 {
                    let (done, is_done) = mpsc::channel();
                    let call = async {
                        submit.send((Span::current(), done)).unwrap();
                        pend_once().await;
                    };
                    let mut call = Box::pin(call.instrument(info_span!(target: "backend", "embed")));
                    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
                    is_done.recv().unwrap_err();
                    run(call, WAIT);
                }
            }
            drop(submit);
            model.join().unwrap();
        });
        let mut options = SlowestOptions::default();
        options.root = Some("embed".into());
        let answer = Slowest::with_options(profile.space(), &options).unwrap();
        let slow = answer.slowest.iter().find(|step| step.group.as_deref() == Some("router")).unwrap();
        let grown = &slow.paths[0];
        assert_eq!((grown.path.to_string().as_str(), grown.count, grown.typical_count), ("embed > fetch", 8, 1));
        assert!((slow.duration_ps / 2..=slow.duration_ps).contains(&grown.self_ps), "{answer}");
        // The model's thread took over 10 ms for each of 40 calls. A busy machine may hold up a few true polls.
        assert!(profile.summary().long_polls.iter().map(|polls| polls.count).sum::<u64>() < 2 * TRIES);
    });
}
