//! The rule: a program starts, logs, traces and ends with profiling on exactly as it does without Tracewright.

use std::process::Command;

use tracewright_tests::run::{Outcome, everything_on};
use tracewright_tests::{names, read, ring_folder, saved_files};

/// What the host's run with everything on has left.
struct Profiled {
    outcome: Outcome,
    names: Vec<String>,
}

impl Profiled {
    fn count(&self, name: &str) -> usize {
        self.names.iter().filter(|other| *other == name).count()
    }
}

/// Runs a host without Tracewright, then with it and nothing set, and then with everything on.
fn assert_unnoticed(host: &str, wiring: &str, order: &str, filter: &str) -> Profiled {
    let folder = ring_folder();
    let run = |arguments: [&str; 3], variables: &[(&str, String)]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_host-program"));
        Outcome::of(command.args(arguments).env_clear().env("LOG_LEVEL", filter).envs(variables.iter().cloned()))
    };
    let alone = run([host, "plain", "never"], &[]);
    assert!(alone.status.success() && alone.stdout.matches("answer: Some(\"384").count() == 3, "{alone:?}");
    let [idle, profiled] =
        [vec![], everything_on(folder.path())].map(|variables| run([host, wiring, order], &variables));
    for outcome in [&idle, &profiled] {
        let case = format!("{host} {wiring} {order} {filter}: {:?}", outcome.notices);
        assert_eq!(outcome.status, alone.status, "{case} {}", outcome.stderr);
        assert_eq!(outcome.stdout, alone.stdout, "{case}");
        assert_eq!(outcome.stderr, alone.stderr, "{case}");
    }
    assert_eq!(idle.notices, [""; 0]);
    let last = read(saved_files(&folder.path().join("logs")).last().unwrap());
    // A machine without a GPU gets one notice, and one with a GPU none.
    let lacks_gpu = last.warnings().iter().any(|warning| warning.starts_with("This recording has no GPU work"));
    assert_eq!(profiled.count_notices("has no GPU work"), usize::from(lacks_gpu), "{:?}", profiled.notices);
    Profiled { outcome: profiled, names: names(&last).into_iter().map(String::from).collect() }
}

/// Each host with a subscriber, in each order.
fn each_case(mut check: impl FnMut(&str, &str)) {
    for host in ["router", "filtered-layers", "library", "defaults"] {
        check(host, "first");
        check(host, "last");
    }
}

#[test]
fn the_hosts_have_logs_and_traces_to_compare() {
    let Profiled { outcome, .. } = assert_unnoticed("router", "around", "last", "info");
    for expected in
        ["the input is empty", "uses `log` has seen 7", r#""seen_from_inside":true"#, "otel batch", "otel embed"]
    {
        assert!(outcome.stdout.contains(expected), "{expected}: {}", outcome.stdout);
    }
}

#[test]
fn a_subscriber_without_the_bridge_works_in_either_order_and_gets_one_notice() {
    each_case(|host, order| {
        let profiled = assert_unnoticed(host, "plain", order, "info");
        assert_eq!(profiled.outcome.count_notices(".around(subscriber)"), 1, "{:?}", profiled.outcome);
    });
}

#[test]
fn around_a_subscriber_the_model_is_recorded_whatever_the_filter() {
    each_case(|host, order| {
        for filter in ["info", "error"] {
            let profiled = assert_unnoticed(host, "around", order, filter);
            assert_eq!((profiled.count("layer"), profiled.count("linear")), (3, 3), "{:?}", profiled.names);
            assert_eq!(profiled.count("batch"), if filter == "info" || host == "defaults" { 3 } else { 0 });
            assert_eq!(profiled.outcome.count_notices("subscriber"), 0, "{:?}", profiled.outcome);
        }
    });
}

#[test]
fn a_layer_records_what_the_filter_passes_and_points_to_around() {
    each_case(|host, order| {
        let profiled = assert_unnoticed(host, "layer", order, "info");
        assert_eq!((profiled.count("batch"), profiled.count("linear")), (3, 0));
        assert_eq!(profiled.outcome.count_notices(".around(subscriber)"), 1, "{:?}", profiled.outcome);
    });
}

#[test]
fn without_a_subscriber_the_bridge_installs_itself_and_says_so() {
    let profiled = assert_unnoticed("silent", "plain", "first", "");
    assert_eq!((profiled.count("layer"), profiled.count("validate")), (3, 3));
    assert_eq!(profiled.outcome.count_notices("set that one before the first span"), 1);
}

#[test]
fn a_watched_span_that_the_filter_rejects_is_named_with_its_level() {
    let Profiled { outcome, .. } = assert_unnoticed("router", "around", "last", "info");
    assert_eq!(outcome.count_notices("rejects the DEBUG span of that name in tower_http"), 1, "{outcome:?}");
}
