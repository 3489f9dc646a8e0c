//! The `tracing` bridge. Each case runs through the subscriber, the layer, and `around` a subscriber.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::{fmt, mem, thread};

use tracewright::{Session, TracingBridge};
use tracewright_tests::{capture, on_thread, outline, turn};
use tracing::dispatcher::{get_default, with_default};
use tracing::field::Empty;
use tracing::{Dispatch, Level, Span, debug, info, info_span, trace_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, registry};

/// Runs `case` on a thread called `t`.
fn every_way(bridge: TracingBridge, case: impl Fn() + Sync) {
    let _turn = turn();
    let [own, layer, around] = [(); 3].map(|()| bridge.clone());
    for dispatch in [own.subscriber().into(), registry().with(layer.layer()).into(), around.around(registry()).into()] {
        on_thread("t", || with_default(&dispatch, &case));
    }
}

fn recorded(work: impl FnOnce()) -> Vec<String> {
    outline(capture(work).space())
}

#[test]
fn fields_keep_their_types() {
    every_way(TracingBridge::new(), || {
        let events = recorded(|| {
            trace_span!("op", i = -1, u = 2_u8, f = 0.5, b = true, s = "7", d = ?[1], unset = Empty).in_scope(|| ())
        });
        assert_eq!(events, [r#"t: op i=-1 u=2u f=0.5 b=1 s="7" d="[1]""#]);
    });
}

/// A span's fields start in a slot of 29 words, and move to the heap at the first one that does not fit.
#[test]
fn fields_of_any_size_are_whole_around_empty_ones() {
    every_way(TracingBridge::new(), || {
        let text: String = ('a'..='z').cycle().take(1000).collect();
        let texts: Vec<_> = (0..20).chain(180..260).chain([1000]).map(|len| &text[..len]).collect();
        let events = recorded(|| {
            for text in &texts {
                trace_span!("op", a = Empty, b = 1, text, c = Empty, d = Empty, e = 2, f = Empty, g = 3, h = %text.len())
                    .in_scope(|| ());
            }
        });
        let expected = texts.iter().map(|text| format!("t: op b=1 text={text:?} e=2 g=3 h=\"{}\"", text.len()));
        assert_eq!(events, Vec::from_iter(expected));
    });
}

/// There are 65,536 slots.
#[test]
fn more_spans_than_slots_keep_their_fields_until_their_last_handle_closes_on_any_thread() {
    every_way(TracingBridge::new(), || {
        let originals: Vec<_> = (0..70_000).map(|n| trace_span!("many", n)).collect();
        let clones = originals.clone();
        on_thread("closer", || drop(originals));
        let reusing: Vec<_> = (0..100).map(|n| trace_span!("other", n)).collect();
        let events = recorded(|| clones.iter().chain(&reusing).for_each(|span| span.in_scope(|| ())));
        let expected = (0..70_000).map(|n| format!("t: many n={n}")).chain((0..100).map(|n| format!("t: other n={n}")));
        assert!(events.into_iter().eq(expected));
    });
}

#[test]
fn a_span_outlives_the_thread_that_made_it() {
    every_way(TracingBridge::new(), || {
        let dispatch = get_default(Dispatch::clone);
        let make = |n: i32| on_thread("maker", || with_default(&dispatch, || trace_span!("made", n)));
        let spans: Vec<_> = (0..40).map(make).collect();
        let ids_of_closed_spans: HashSet<_> = (0..40).map(|n| make(n).id()).collect();
        assert_eq!(ids_of_closed_spans.len(), 40);
        let events = recorded(|| spans.iter().for_each(|span| span.in_scope(|| ())));
        assert_eq!(events, Vec::from_iter((0..40).map(|n| format!("t: made n={n}"))));
    });
}

#[test]
fn a_span_made_while_idle_records_in_every_capture_on_every_thread() {
    every_way(TracingBridge::new(), || {
        let (plain, with_field, together) = (trace_span!("plain"), trace_span!("field", n = 1), Barrier::new(2));
        let pass = || plain.in_scope(|| with_field.in_scope(|| together.wait()));
        for _ in 0..2 {
            let events = recorded(|| {
                thread::scope(|scope| {
                    thread::Builder::new().name("u".into()).spawn_scoped(scope, pass).unwrap();
                    pass();
                });
            });
            assert_eq!(events, ["t: plain", "t: field n=1", "u: plain", "u: field n=1"]);
        }
    });
}

#[test]
fn fields_recorded_later_reach_the_right_slice() {
    // Each way has a call site of its own, since a third such span of one site would count as a future's.
    let makers = Mutex::new(vec![
        || info_span!("request", id = 1, inside = Empty, remote = Empty, last = Empty),
        || info_span!("request", id = 1, inside = Empty, remote = Empty, last = Empty),
        || info_span!("request", id = 1, inside = Empty, remote = Empty, last = Empty),
    ]);
    every_way(TracingBridge::new(), || {
        let events = recorded(|| {
            let span = makers.lock().unwrap().pop().unwrap()();
            span.in_scope(|| {
                Span::current().record("inside", 2);
                on_thread("other", || span.record("remote", 3));
            });
            span.record("id", 4);
            span.in_scope(|| ());
            span.record("last", 5);
        });
        assert_eq!(events, ["t: request id=1 inside=2 remote=3", "t: request inside=2 remote=3 id=4 last=5"]);
    });
}

#[test]
fn a_slice_open_at_stop_has_the_fields_recorded_so_far() {
    every_way(TracingBridge::new(), || {
        let mut held = None;
        let events = recorded(|| {
            held.insert(info_span!("open", n = Empty).entered()).record("n", 1);
        });
        assert_eq!(events, ["t: open n=1 open_at_stop=1"]);
        assert!(recorded(|| drop(held)).is_empty());
    });
}

#[test]
fn events_become_instants_from_info_up_unless_asked() {
    let emit = || {
        info!(target: "app", n = 1, "loaded {}", "it");
        debug!(target: "app", "detail");
    };
    let info = r#"t: loaded it n=1 level="INFO" target="app""#;
    every_way(TracingBridge::new(), || assert_eq!(recorded(emit), [info]));
    every_way(TracingBridge::new().events_from(Level::DEBUG), || {
        assert_eq!(recorded(emit), [info, r#"t: detail level="DEBUG" target="app""#])
    });
    every_way(TracingBridge::new().events_from(None), || assert!(recorded(emit).is_empty()));
}

#[test]
fn log_records_are_not_pulled_in() {
    every_way(TracingBridge::new().events_from(Level::TRACE), || {
        let record = log::Record::builder().level(log::Level::Error).args(format_args!("from log")).build();
        assert!(recorded(|| log::Log::log(&tracing_log::LogTracer::new(), &record)).is_empty());
    });
}

#[test]
fn targets_and_the_session_level_narrow_a_capture() {
    every_way(TracingBridge::new().target("candle").target("app"), || {
        let emit = || {
            trace_span!(target: "candle_nn::linear", "model").in_scope(|| ());
            info_span!(target: "app", "request").in_scope(|| ());
            info_span!(target: "hyper", "connection").in_scope(|| ());
        };
        assert_eq!(recorded(emit), ["t: model", "t: request"]);
        let critical_only = Session::builder().level(1).start().unwrap();
        emit();
        assert_eq!(outline(critical_only.stop().unwrap().space()), ["t: request"]);
    });
}

#[test]
fn layers_hide_nothing_from_each_other() {
    struct Count(Arc<AtomicUsize>);
    impl<S: tracing::Subscriber> Layer<S> for Count {
        fn on_event(&self, _: &tracing::Event<'_>, _: tracing_subscriber::layer::Context<'_, S>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let (_turn, logged) = (turn(), Arc::new(AtomicUsize::new(0)));
    let logging = Count(Arc::clone(&logged)).with_filter(EnvFilter::new("error,theirs=debug"));
    let stack = Dispatch::new(registry().with(logging).with(TracingBridge::new().target("ours").layer()));
    let emit = || trace_span!(target: "ours", "span").in_scope(|| debug!(target: "theirs", "event"));
    assert_eq!(recorded(|| on_thread("t", || with_default(&stack, emit))), ["t: span"]);
    assert_eq!(logged.load(Relaxed), 1);
}

#[test]
fn exits_out_of_order_or_unmatched_do_no_harm() {
    every_way(TracingBridge::new(), || {
        let profile = capture(|| {
            let (a, b, never) = (trace_span!("a"), trace_span!("b"), trace_span!("never entered"));
            get_default(|dispatch| dispatch.exit(&never.id().unwrap()));
            // Always one open, and never the last entered to leave.
            let mut open = a.enter();
            for span in [&b, &a].repeat(500) {
                drop(mem::replace(&mut open, span.enter()));
            }
        });
        // By the third way these call sites may pass for those of futures, whose lifetimes are on another line.
        let slices = outline(profile.space()).iter().filter(|event| !event.starts_with("t (activities)")).count();
        assert_eq!((slices, profile.clipped_spans(), profile.warnings()), (1001, 0, &[][..]));
    });
}

#[test]
fn an_exit_on_another_thread_ends_the_slice_on_the_entering_one() {
    every_way(TracingBridge::new(), || {
        let profile = capture(|| {
            let span = trace_span!("moved");
            let entered = span.enter();
            on_thread("other", || drop(entered));
            trace_span!("next").in_scope(|| ());
        });
        assert_eq!(outline(profile.space()), ["t: moved", "t: next"]);
        assert!(profile.summary().planes[0].rows.iter().all(|row| row.path.depth() == 0));
    });
}

#[test]
fn an_exit_from_elsewhere_spares_another_threads_stay_in_the_same_span() {
    every_way(TracingBridge::new(), || {
        let (span, in_step) = (trace_span!("shared"), Barrier::new(2));
        let profile = capture(|| {
            thread::scope(|scope| {
                let own = span.enter();
                let hand_over = || {
                    let entered = span.enter();
                    on_thread("third", || drop(entered));
                    in_step.wait();
                    in_step.wait();
                };
                thread::Builder::new().name("u".into()).spawn_scoped(scope, hand_over).unwrap();
                in_step.wait();
                trace_span!("later").in_scope(|| ());
                drop(own);
                in_step.wait();
            });
        });
        assert_eq!(outline(profile.space()), ["t: shared", "t: later", "u: shared"]);
        let events: Vec<_> = profile.space().planes()[0].lines().flat_map(|line| line.events()).collect();
        let end = |index: usize| events[index].offset_ps() + events[index].duration_ps();
        assert!(end(2) <= events[1].offset_ps() && end(1) <= end(0));
    });
}

#[test]
fn a_reused_span_shows_each_slice_its_own_value() {
    every_way(TracingBridge::new(), || {
        let span = trace_span!("pass", n = Empty, fixed = 7);
        let events = recorded(|| (0..3).for_each(|n| _ = span.in_scope(|| span.record("n", n))));
        assert_eq!(events, ["t: pass fixed=7 n=0", "t: pass fixed=7 n=1", "t: pass fixed=7 n=2"]);
    });
}

#[test]
fn deep_and_forgotten_entries_are_all_kept() {
    every_way(TracingBridge::new(), || {
        let span = trace_span!("deep");
        let profile = capture(|| {
            mem::forget(trace_span!("forgotten").entered());
            let entered: Vec<_> = (0..1000).map(|_| span.enter()).collect();
            drop(entered);
        });
        assert_eq!((profile.summary().planes[0].rows.len(), profile.clipped_spans()), (1001, 1));
    });
}

#[test]
fn a_field_may_use_its_own_span_while_it_is_formatted() {
    struct Nosy(Span);
    impl fmt::Debug for Nosy {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.in_scope(|| f.write_str("done"))
        }
    }
    every_way(TracingBridge::new(), || {
        let events = recorded(|| {
            let span = trace_span!("span", value = Empty);
            span.record("value", tracing::field::debug(Nosy(span.clone())));
        });
        assert_eq!(events, [r#"t: span value="done""#]);
    });
}

/// As tasks do that hold a guard across `.await`: far more spans are entered than a thread's stack holds.
#[test]
fn many_guards_that_are_left_in_any_order_and_on_any_thread_each_end_their_own_slice() {
    every_way(TracingBridge::new(), || {
        let dispatch = get_default(Dispatch::clone);
        let profile = capture(|| {
            let shared = trace_span!("shared");
            let spans: Vec<_> = (0..300).map(|n| trace_span!("task", n, late = Empty)).collect();
            let ids: Vec<_> = spans.iter().chain([&shared; 50]).map(|span| span.id().unwrap()).collect();
            ids.iter().for_each(|id| dispatch.enter(id));
            spans[0].record("late", 1);
            ids.iter().skip(1).step_by(2).rev().for_each(|id| dispatch.exit(id));
            assert_eq!(Span::current().id(), shared.id());
            on_thread("other", || ids.iter().step_by(4).for_each(|id| dispatch.exit(id)));
            ids.iter().skip(2).step_by(4).for_each(|id| dispatch.exit(id));
        });
        let events = outline(profile.space());
        assert_eq!((events.len(), profile.clipped_spans()), (350, 0));
        assert!(events.iter().any(|event| event.ends_with("task n=0 late=1")), "{events:?}");
    });
}

/// Its ids look like pointers, so they may look like the bridge's own, and it never says that a span has closed.
#[test]
fn around_a_subscriber_that_tracks_nothing_each_span_goes_to_its_owner_and_closes() {
    struct Counting(Arc<AtomicUsize>);
    impl tracing::Subscriber for Counting {
        fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
            metadata.target() == "app"
        }
        fn new_span(&self, _: &tracing::span::Attributes<'_>) -> tracing::Id {
            tracing::Id::from_u64(0x7fff_ffff_0000)
        }
        fn record(&self, _: &tracing::Id, _: &tracing::span::Record<'_>) {}
        fn record_follows_from(&self, _: &tracing::Id, _: &tracing::Id) {}
        fn event(&self, _: &tracing::Event<'_>) {}
        fn enter(&self, _: &tracing::Id) {
            self.0.fetch_add(1, Relaxed);
        }
        fn exit(&self, _: &tracing::Id) {}
    }
    let (_turn, entries) = (turn(), Arc::new(AtomicUsize::new(0)));
    let dispatch = Dispatch::new(TracingBridge::new().around(Counting(Arc::clone(&entries))));
    let emit = || {
        let span = info_span!(target: "app", "request", last = Empty);
        span.clone().in_scope(|| trace_span!(target: "candle_nn", "linear").in_scope(|| ()));
        // Only the span's closing gives this to its slice.
        span.record("last", 1);
    };
    assert_eq!(recorded(|| on_thread("t", || with_default(&dispatch, emit))), ["t: request last=1", "t: linear"]);
    assert_eq!(entries.load(Relaxed), 1);
}

#[test]
fn a_layer_that_is_reloaded_takes_over_the_spans_of_the_one_before() {
    let _turn = turn();
    let (layer, handle) = tracing_subscriber::reload::Layer::new(TracingBridge::new().layer());
    on_thread("t", || {
        with_default(&registry().with(layer).into(), || {
            let events = recorded(|| {
                let span = trace_span!("request", id = 7);
                span.in_scope(|| handle.reload(TracingBridge::new().layer()).unwrap());
                span.in_scope(|| ());
                // A span that closes just after an empty entry would be taken for a future's.
                std::mem::forget(span);
            });
            assert_eq!(events, ["t: request id=7"; 2]);
        });
    });
}
