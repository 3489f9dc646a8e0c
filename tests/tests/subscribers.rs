//! Whatever the stack of layers and filters, and whatever the program does, the bridge changes nothing for them.
//! It is a file of its own, since `tracing` and `log` keep their levels for the whole process.

use std::cell::Cell;
use std::io;
use std::sync::mpsc::{self, Sender};

use opentelemetry::trace::TraceContextExt;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use tracewright::TracingBridge;
use tracewright_tests::{capture, names, on_thread, otel, outline, turn};
use tracing::field::Empty;
use tracing::{Dispatch, Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, fmt, registry, reload};

const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
const TARGETS: [&str; 3] = ["app", "hyper", "candle_nn"];
const MODEL: usize = 2;
/// The first five have only a level. The last two decide by the spans that are open.
const FILTERS: [&str; 11] = [
    "off",
    "error",
    "info",
    "debug",
    "trace",
    "info,app=debug",
    "warn,hyper=trace",
    "app=info",
    "info,candle_nn=trace",
    "warn,[span]=debug",
    "info,app[span{n=1}]=trace",
];

#[derive(Clone, Copy, Debug)]
struct Site {
    target: usize,
    level: usize,
}

/// Expands `$call` with the site's target and level as constants.
macro_rules! at {
    ($site:expr, $call:ident!($($rest:tt)*)) => {
        match $site.target {
            0 => at!(@ $site, "app", $call, $($rest)*),
            1 => at!(@ $site, "hyper", $call, $($rest)*),
            _ => at!(@ $site, "candle_nn", $call, $($rest)*),
        }
    };
    (@ $site:expr, $target:literal, $call:ident, $($rest:tt)*) => {
        match $site.level {
            0 => $call!($target, Level::ERROR, $($rest)*),
            1 => $call!($target, Level::WARN, $($rest)*),
            2 => $call!($target, Level::INFO, $($rest)*),
            3 => $call!($target, Level::DEBUG, $($rest)*),
            _ => $call!($target, Level::TRACE, $($rest)*),
        }
    };
}

macro_rules! span {
    ($target:literal, $level:expr, $n:expr $(, $parent:expr)?) => {
        tracing::span!(target: $target, $(parent: $parent,)? $level, "span", n = $n, later = Empty)
    };
}

macro_rules! event {
    ($target:literal, $level:expr, $n:expr $(, $parent:expr)?) => {
        tracing::event!(target: $target, $(parent: $parent,)? $level, n = $n, unset = Empty, text = "a", list = ?[1.5], "event")
    };
}

macro_rules! enabled {
    ($target:literal, $level:expr,) => {
        tracing::enabled!(target: $target, $level)
    };
}

/// A `usize` picks one of the spans that are alive.
#[derive(Clone, Copy, Debug)]
enum Action {
    Span(Site, Option<usize>),
    Enter(usize),
    Exit(usize),
    Drop(usize),
    Record(Option<usize>),
    FollowFrom(usize, usize),
    Event(Site, Option<usize>),
    Log(Site),
    AskLog(Site),
    AskTracing(Site),
    AskCurrent,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    EnvFilter(usize),
    LevelFilter(usize),
    Logs(Option<usize>),
    LogsWithTargets(usize),
    Telemetry(Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wiring {
    Plain,
    Around,
    /// After so many of the other layers.
    Layer(usize),
    LayerForModels,
    LayerInAndThen,
}

struct Lines(Sender<String>);

impl io::Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.send(String::from_utf8_lossy(bytes).into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn layer<S>(part: Part, lines: &Sender<String>) -> Box<dyn Layer<S> + Send + Sync>
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    let writer = lines.clone();
    let logs = fmt::layer().without_time().with_span_events(FmtSpan::FULL).with_writer(move || Lines(writer.clone()));
    let filter = |index: usize| EnvFilter::new(FILTERS[index]);
    match part {
        Part::EnvFilter(index) => filter(index).boxed(),
        Part::LevelFilter(level) => LevelFilter::from(LEVELS[level]).boxed(),
        Part::Logs(None) => logs.boxed(),
        Part::Logs(Some(index)) => logs.with_filter(filter(index)).boxed(),
        Part::LogsWithTargets(level) => logs.with_filter(Targets::new().with_target("app", LEVELS[level])).boxed(),
        Part::Telemetry(None) => otel::layer(lines.clone()).boxed(),
        Part::Telemetry(Some(index)) => otel::layer(lines.clone()).with_filter(filter(index)).boxed(),
    }
}

fn dispatch(parts: &[Part], wiring: Wiring, lines: &Sender<String>) -> Dispatch {
    macro_rules! stack {
        ($stack:expr, $depth:expr, $($part:expr,)*) => {
            if wiring == Wiring::Layer($depth) {
                Dispatch::new($stack.with(TracingBridge::new().layer())$(.with(layer($part, lines)))*)
            } else {
                stack!(@ $stack, $depth, $($part,)*)
            }
        };
        (@ $stack:expr, $depth:expr, $part:expr,) => {
            if wiring == Wiring::LayerInAndThen {
                Dispatch::new($stack.with(layer($part, lines).and_then(TracingBridge::new().layer())))
            } else {
                stack!($stack.with(layer($part, lines)), $depth + 1,)
            }
        };
        (@ $stack:expr, $depth:expr, $part:expr, $($rest:expr,)+) => {
            stack!($stack.with(layer($part, lines)), $depth + 1, $($rest,)+)
        };
        (@ $stack:expr, $depth:expr,) => {
            match wiring {
                Wiring::Plain => Dispatch::new($stack),
                Wiring::Around => Dispatch::new(TracingBridge::new().around($stack)),
                Wiring::LayerForModels => Dispatch::new($stack.with(TracingBridge::new().target("candle").layer())),
                _ => Dispatch::new($stack.with(TracingBridge::new().layer())),
            }
        };
    }
    match *parts {
        [a] => stack!(registry(), 0, a,),
        [a, b] => stack!(registry(), 0, a, b,),
        [a, b, c, ..] => stack!(registry(), 0, a, b, c,),
        [] => unreachable!(),
    }
}

/// Every line that the stack writes and every answer that the program gets, and how often a model's span was entered.
fn observe(parts: &[Part], wiring: Wiring, actions: &[Action]) -> (Vec<String>, usize) {
    let (lines, written) = mpsc::channel();
    // Filters keep some state for each thread.
    let entries = on_thread("case", || {
        let _default = tracing::dispatcher::set_default(&dispatch(parts, wiring, &lines));
        act(actions, |answer| lines.send(answer).unwrap())
    });
    (written.try_iter().collect(), entries)
}

fn act(actions: &[Action], answer: impl Fn(String)) -> usize {
    let (mut spans, mut entered, mut entries) = (vec![(Span::none(), false)], Vec::new(), 0);
    for (n, &action) in actions.iter().enumerate() {
        let pick = |index: usize| &spans[index % spans.len()].0;
        let log_level = |site: Site| log::Level::iter().nth(site.level).unwrap();
        match action {
            Action::Span(site, None) => spans.push((at!(site, span!(n % 2)), site.target == MODEL)),
            Action::Span(site, Some(parent)) => {
                spans.push((at!(site, span!(n % 2, pick(parent))), site.target == MODEL))
            }
            Action::Enter(index) => {
                entries += usize::from(spans[index % spans.len()].1);
                entered.push(pick(index).clone().entered());
            }
            Action::Exit(index) if !entered.is_empty() => drop(entered.remove(index % entered.len())),
            Action::Drop(index) if spans.len() > 1 => drop(spans.remove(index % spans.len())),
            Action::Exit(_) | Action::Drop(_) => {}
            Action::Record(index) => {
                _ = index.map_or_else(Span::current, |index| pick(index).clone()).record("later", n)
            }
            // OpenTelemetry deadlocks on a span that follows from itself.
            Action::FollowFrom(index, cause) if pick(index) == pick(cause) => {}
            Action::FollowFrom(index, cause) => _ = pick(index).follows_from(pick(cause)),
            Action::Event(site, None) => at!(site, event!(n)),
            Action::Event(site, Some(parent)) => at!(site, event!(n, pick(parent))),
            Action::Log(site) => log::log!(target: TARGETS[site.target], log_level(site), "log {n}"),
            Action::AskLog(site) => {
                answer(log::log_enabled!(target: TARGETS[site.target], log_level(site)).to_string())
            }
            Action::AskTracing(site) => answer(at!(site, enabled!()).to_string()),
            Action::AskCurrent => {
                let current = Span::current();
                let place = current.metadata().map(|metadata| (metadata.target(), metadata.level()));
                answer(format!("{place:?} {:?}", current.context().span().span_context()));
            }
        }
    }
    entries
}

fn any_actions(targets: usize) -> impl Strategy<Value = Vec<Action>> {
    let site = || (0..targets, 0..LEVELS.len()).prop_map(|(target, level)| Site { target, level });
    let (span, maybe_span) = (|| 0..8_usize, || prop::option::weighted(0.3, 0..8_usize));
    let action = prop_oneof![
        4 => (site(), maybe_span()).prop_map(|(site, parent)| Action::Span(site, parent)),
        4 => span().prop_map(Action::Enter),
        2 => span().prop_map(Action::Exit),
        1 => span().prop_map(Action::Drop),
        2 => maybe_span().prop_map(Action::Record),
        1 => (span(), span()).prop_map(|(span, cause)| Action::FollowFrom(span, cause)),
        4 => (site(), maybe_span()).prop_map(|(site, parent)| Action::Event(site, parent)),
        2 => site().prop_map(Action::Log),
        2 => site().prop_map(Action::AskLog),
        1 => site().prop_map(Action::AskTracing),
        2 => Just(Action::AskCurrent),
    ];
    prop::collection::vec(action, 1..40)
}

/// A stack has one layer for OpenTelemetry at most.
fn any_parts() -> impl Strategy<Value = Vec<Part>> {
    let (filter, level) = (|| 0..FILTERS.len(), || 0..LEVELS.len());
    let part = prop_oneof![
        filter().prop_map(Part::EnvFilter),
        level().prop_map(Part::LevelFilter),
        prop::option::weighted(0.7, filter()).prop_map(Part::Logs),
        level().prop_map(Part::LogsWithTargets),
        prop::option::weighted(0.7, filter()).prop_map(Part::Telemetry),
    ];
    let is_telemetry = |part: &&Part| matches!(part, Part::Telemetry(_));
    prop::collection::vec(part, 1..=3)
        .prop_filter("one tracer", move |parts| parts.iter().filter(is_telemetry).count() < 2)
}

fn check<S: Strategy>(cases: S, property: impl Fn(S::Value) -> Result<(), TestCaseError>) {
    let _turn = turn();
    let _ = tracing_log::LogTracer::init();
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let rng_seed = if matches!(config.rng_seed, RngSeed::Random) { RngSeed::Fixed(1) } else { config.rng_seed };
    TestRunner::new(ProptestConfig { rng_seed, ..config }).run(&cases, property).unwrap();
}

#[test]
fn around_changes_nothing_and_records_every_entry_into_a_model() {
    check((any_parts(), any_actions(TARGETS.len())), |(parts, actions)| {
        let (alone, entries) = observe(&parts, Wiring::Plain, &actions);
        let mut bridged = Vec::new();
        let profile = capture(|| bridged = observe(&parts, Wiring::Around, &actions).0);
        prop_assert_eq!(bridged, alone);
        prop_assert!(names(profile.space()).into_iter().filter(|&name| name == "span").count() >= entries);
        Ok(())
    });
}

#[test]
fn a_layer_changes_nothing_as_the_last_one_or_among_layers_with_filters_of_their_own() {
    check((any_parts(), 0..4_usize, any_actions(TARGETS.len())), |(parts, place, actions)| {
        let has_whole_filter = parts.iter().any(|part| matches!(part, Part::EnvFilter(_) | Part::LevelFilter(_)));
        let place = if has_whole_filter { parts.len() } else { place };
        let (alone, _) = observe(&parts, Wiring::Plain, &actions);
        let mut bridged = Vec::new();
        drop(capture(|| bridged = observe(&parts, Wiring::Layer(place), &actions).0));
        prop_assert_eq!(bridged, alone);
        Ok(())
    });
}

/// There the stack forgets the filter's level, as it does after any filtered layer.
#[test]
fn a_layer_before_a_filter_of_the_whole_stack_changes_nothing_unless_that_has_span_directives() {
    check((0..FILTERS.len() - 2, any_actions(TARGETS.len())), |(filter, actions)| {
        let parts = [Part::EnvFilter(filter), Part::Logs(None), Part::Telemetry(None)];
        prop_assert_eq!(observe(&parts, Wiring::Layer(0), &actions).0, observe(&parts, Wiring::Plain, &actions).0);
        Ok(())
    });
}

/// Such a layer has to raise the level. Inside a model's span, the current span is that one, so there are none here.
#[test]
fn a_layer_that_raises_the_level_changes_nothing_outside_the_model() {
    let wiring = prop_oneof![Just(Wiring::LayerForModels), Just(Wiring::LayerInAndThen)];
    check((0..5_usize, wiring, any_actions(MODEL)), |(filter, wiring, actions)| {
        let parts = [Part::Telemetry(Some(filter)), Part::Logs(Some(filter))];
        prop_assert_eq!(observe(&parts, wiring, &actions).0, observe(&parts, Wiring::Plain, &actions).0);
        Ok(())
    });
}

#[test]
fn a_layer_that_raises_the_level_drops_no_line_under_any_filter() {
    let (debug, error) = (Site { target: 1, level: 3 }, Site { target: 0, level: 0 });
    check(1..FILTERS.len(), |filter| {
        let actions = [Action::AskLog(debug), Action::Event(error, None)];
        let (lines, _) = observe(&[Part::Logs(Some(filter))], Wiring::LayerForModels, &actions);
        prop_assert_eq!(lines.iter().filter(|line| line.contains("ERROR")).count(), 1);
        Ok(())
    });
}

/// Says how often it has been formatted.
#[derive(Default)]
struct Counting(Cell<u32>);

impl std::fmt::Debug for Counting {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}", self.0.replace(self.0.get() + 1))
    }
}

#[test]
fn around_formats_no_value_a_second_time_and_records_what_was_logged() {
    let (_turn, (lines, written)) = (turn(), mpsc::channel());
    let dispatch = Dispatch::new(TracingBridge::new().around(fmt().with_writer(move || Lines(lines.clone())).finish()));
    let emit = || {
        let value = Counting::default();
        let span = tracing::info_span!("span", n = 1, first = ?value, later = Empty).entered();
        span.record("later", tracing::field::debug(&value));
        tracing::info!(third = ?value, "fourth {value:?}");
        assert_eq!(value.0.get(), 4);
    };
    let profile = capture(|| on_thread("t", || tracing::dispatcher::with_default(&dispatch, emit)));
    let events = outline(profile.space()).join("\n");
    assert!(events.contains(r#"span n=1 first="0" later="1""#) && events.contains(r#"fourth 2 third="3""#), "{events}");
    assert!(written.try_iter().any(|line| line.contains("fourth 2")));
}

#[test]
fn around_leaves_the_rejected_spans_of_a_server_with_candle_in_its_name_disabled() {
    let _turn = turn();
    let dispatch = dispatch(&[Part::EnvFilter(2), Part::Telemetry(None)], Wiring::Around, &mpsc::channel().0);
    tracing::dispatcher::with_default(&dispatch, || {
        assert!(tracing::trace_span!(target: "candle_server::routes", "handler").is_disabled());
        assert!(!tracing::trace_span!(target: "backend_candle::models::bert", "layer").is_disabled());
    });
}

#[test]
fn a_layer_inside_a_reload_layer_records_while_another_thread_reloads() {
    let _turn = turn();
    let (bridge, handle) = reload::Layer::new(TracingBridge::new().layer());
    let dispatch = Dispatch::new(registry().with(bridge));
    let reload_often = || (0..500).for_each(|_| handle.modify(|_| ()).unwrap());
    let profile = capture(|| {
        std::thread::scope(|scope| {
            // With only one dispatch alive, `tracing` asks the reloading thread's own about the call sites.
            scope.spawn(|| tracing::dispatcher::with_default(&dispatch, reload_often));
            let emit = || (0..5000).for_each(|n| tracing::info_span!("span", n).in_scope(|| ()));
            tracing::dispatcher::with_default(&dispatch, emit);
        });
    });
    assert_eq!(names(profile.space()).len(), 5000);
}
