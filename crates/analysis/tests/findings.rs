//! Each finding agrees with the figures under it, and a brief text fits a screen.

mod common;

use common::{build, lifetime, poll_of, seeded, step};
use proptest::prelude::*;
use tracewright_analysis::diff::{Gate, Verdict};
use tracewright_analysis::internal::{percent, time};
use tracewright_analysis::summary::{SortBy, SummaryOptions};
use tracewright_analysis::{Diff, RunSummary, Slowest, Summary, TextStyle};
use tracewright_xplane::{Space, Value};

fn brief() -> TextStyle {
    let mut style = TextStyle::default();
    (style.brief, style.width) = (true, Some(80));
    style
}

/// As the command makes it for text.
fn for_text(space: &Space) -> Summary {
    let mut options = SummaryOptions::default();
    (options.sort, options.top) = (SortBy::Device, Some(SummaryOptions::ROWS_IN_TEXT));
    Summary::with_options(space, &options).unwrap()
}

fn finding_with(findings: &[tracewright_analysis::Finding], part: &str) -> String {
    findings.iter().map(ToString::to_string).find(|text| text.contains(part)).unwrap_or_else(|| panic!("{findings:#?}"))
}

/// Each call is a path of names, with the nanoseconds of its innermost span. Each kernel has its device.
fn profile(calls: &[(Vec<u8>, u64)], kernels: &[(u8, u8, u64)]) -> Space {
    build(|builder| {
        let mut at = 0;
        for ((path, nanos), n) in calls.iter().zip(0..) {
            let end = at + nanos + 2 * path.len() as u64 + 2;
            let mut line = builder.host_plane().line(0, "main");
            line.add_event("pass", at..end, step(n));
            for (name, depth) in path.iter().zip(1..) {
                line.add_event(&format!("op{name}_"), at + depth..end - depth, []);
            }
            line.add_event(&format!("message {n}"), end..end, []);
            at = end + 1;
        }
        for (&(device, name, nanos), n) in kernels.iter().zip(0..) {
            let mut line = builder.device_plane(&device.to_string()).line(0, "stream");
            line.add_event(&format!("kernel{name}_"), 100_000 * n..100_000 * n + nanos, []);
        }
    })
}

/// Steps or plain loops of these spans, each with its microseconds and its calls in one pass.
fn runs(passes: u64, has_steps: bool, spans: &[(&str, u64, u64)]) -> Vec<RunSummary> {
    let run = |luck: u64| {
        let space = build(|builder| {
            let (mut line, mut at) = (builder.host_plane().line(0, "main"), 1_000_000);
            line.add_event("load", 0..at, []);
            for n in 0..passes {
                let start = at;
                for &(name, micros, calls) in spans {
                    for _ in 0..calls {
                        line.add_event(name, at..at + micros * luck, []);
                        at += micros * luck;
                    }
                }
                if has_steps {
                    line.add_event("pass", start..at + 1, step(n));
                }
                at += 10;
            }
        });
        Summary::of(&space).into()
    };
    [1000, 1002, 998, 1001, 999].map(run).into()
}

fn fails(diff: &Diff, percent: f64) -> bool {
    let mut gate = Gate::default();
    gate.fail_above = Some(percent);
    gate.judge(diff).unwrap().fails()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_summarys_findings_are_those_of_its_rows_and_fit_a_screen(
        calls in prop::collection::vec((prop::collection::vec(0..12_u8, 1..9), 1000..90_000_u64), 3..60),
        kernels in prop::collection::vec((0..6_u8, 0..40_u8, 1..90_000_u64), 0..60),
    ) {
        let space = profile(&calls, &kernels);
        let (summary, findings) = (Summary::of(&space), for_text(&space).findings());
        prop_assert_eq!(&findings, &summary.findings());

        let host = &summary.planes[0];
        let self_ps = |name: &str| host.rows.iter().filter(|row| row.path.name() == name).map(|row| row.self_ps).sum::<u128>();
        let most_ps = host.rows.iter().map(|row| self_ps(row.path.name())).max().unwrap();
        let text = finding_with(&findings, "in the host's spans");
        let (lead, rest) = text.split_once(" went to ").unwrap();
        let share = percent(most_ps as f64 / host.self_ps as f64);
        prop_assert_eq!(lead, format!("Of the {} in the host's spans, {share}", time(host.self_ps)));
        let leader = rest.split([' ', ',', '.']).next().unwrap();
        prop_assert_eq!(self_ps(leader), most_ps);
        let rows = host.rows.iter().filter(|row| row.path.name() == leader).count();
        prop_assert_eq!(rest.starts_with(&format!("{leader} (the sum of {rows} rows)")), rows > 1);

        if let Some(most_ps) = summary.devices.iter().map(|device| device.busy_ps).max() {
            let text = finding_with(&findings, " was busy for ");
            let device = summary.devices.iter().find(|device| text.starts_with(&device.name)).unwrap();
            prop_assert_eq!(device.busy_ps, most_ps);
            prop_assert!(text.contains(&percent(most_ps as f64 / device.window_ps as f64)));
            prop_assert_eq!(text.contains(" other device"), summary.devices.len() > 1);
        }
        let steps = &summary.steps[0];
        let latency = format!("took {} at the median and {} at most", time(steps.p50_ps), time(steps.max_ps));
        finding_with(&findings, &latency);

        let slowest = Slowest::of(&space).unwrap();
        for slow in slowest.slowest.iter().filter(|slow| slow.excess_ps > slow.typical_ps.unwrap() / 9) {
            let took = format!("pass {} took {}, which is {} over", slow.number, time(slow.duration_ps), time(slow.excess_ps));
            finding_with(&slowest.findings(), &took);
        }
        for text in [for_text(&space).to_text(brief()), slowest.to_text(brief())] {
            prop_assert!(text.lines().count() <= 42 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
            prop_assert!(!text.contains("message "), "{text}");
        }
    }

    #[test]
    fn a_verdict_is_about_the_time_of_a_pass_however_many_there_are(
        base in prop::array::uniform3((50..900_u64, 0..4_u64)),
        new in prop::array::uniform3((50..900_u64, 0..4_u64)),
        passes in prop::array::uniform2(4..12_u64),
        has_steps: bool,
    ) {
        // One span is alike on both sides, since without steps nothing else would say how many passes there were.
        let spans = |figures: [(u64, u64); 3]| {
            let others = ["a", "b", "c"].into_iter().zip(figures).map(|(name, (micros, calls))| (name, micros, calls));
            Vec::from_iter(others.chain([("anchor", 900, 1)]))
        };
        let (base, new, passes) = (spans(base), spans(new), if has_steps { passes } else { [passes[0]; 2] });
        let diff = Diff::between(&runs(passes[0], has_steps, &base), &runs(passes[1], has_steps, &new));
        let load = if has_steps { 0.0 } else { 1000.0 / passes[0] as f64 };
        let micros = |spans: &[(&str, u64, u64)]| load + spans.iter().map(|(_, micros, calls)| micros * calls).sum::<u64>() as f64;
        let change = 100.0 * (micros(&new) / micros(&base) - 1.0);

        let (whole, headline) = (diff.whole[0].row.change().unwrap(), diff.findings()[0].to_string());
        prop_assert!((whole.percent - change).abs() < 0.1, "{change}\n{diff}");
        prop_assert!(headline.contains(&format!("from {} to {}", time(whole.base_ps), time(whole.new_ps))), "{headline}");
        if change.abs() > 2.0 {
            let (verdict, word) = if change > 0.0 { (Verdict::Slower, " slower: ") } else { (Verdict::Faster, " faster: ") };
            prop_assert!(diff.verdict == verdict && headline.contains(word), "{diff}");
            prop_assert!(change < 0.0 || fails(&diff, 1.5));
        }
        prop_assert!(diff.to_text(brief()).lines().count() <= 45, "{}", diff.to_text(brief()));
    }
}

#[test]
fn a_run_that_did_more_of_the_same_is_not_slower() {
    for has_steps in [false, true] {
        let spans = [("gemm", 700, 2), ("norm", 100, 1)];
        let diff = Diff::between(&runs(10, has_steps, &spans), &runs(30, has_steps, &spans));
        assert_eq!((diff.verdict, fails(&diff, 1.0)), (Verdict::Unchanged, false), "{diff}");
        assert!(!diff.to_string().contains("change: "), "{diff}");
    }
}

#[test]
fn work_that_is_added_between_steps_fails_a_gate() {
    let side = |copy: u64| {
        let run = |luck: u64| {
            let space = build(|builder| {
                let mut line = builder.host_plane().line(0, "main");
                for (n, at) in (0..9).map(|n| (n, n * 9_000_000)) {
                    line.add_event("pass", at..at + 1000 * luck, step(n));
                    if copy > 0 {
                        line.add_event("copy", at + 2_000_000..at + 2_000_000 + copy * luck, []);
                    }
                }
            });
            RunSummary::from(Summary::of(&space))
        };
        [1000, 1002, 998].map(run)
    };
    let diff = Diff::between(&side(0), &side(500));
    assert!(fails(&diff, 40.0) && diff.to_string().contains("50.0% slower: each pass with the work between"), "{diff}");
    assert_eq!(diff.findings()[1].to_string(), "copy was added. That adds 500 µs for each pass.");
}

#[test]
fn log_events_are_no_rows_of_a_comparisons_text() {
    let side = |message: &str| {
        let space = build(|builder| {
            builder.host_plane().line(0, "main").add_event("infer", 0..1000, []);
            builder.host_plane().line(0, "main").add_event(message, 5..5, []);
        });
        [(); 3].map(|()| RunSummary::from(Summary::of(&space)))
    };
    let diff = Diff::between(&side("took 3 ms"), &side("took 4 ms"));
    let text = diff.to_string();
    assert!(text.contains("rows: 1 unchanged\n") && !text.contains("added") && diff.rows.len() == 3, "{text}");
}

#[test]
fn an_async_requests_row_is_its_lifetime_with_its_polls() {
    let summary = for_text(&build(|builder| {
        for (n, at) in (0..4).map(|n| (n, n * 1000)) {
            builder.host_plane().activity_line(0, "requests").add_event("request", at..at + 900, lifetime(n));
            for start in [at, at + 800] {
                builder.host_plane().line(0, "worker").add_event("request", start..start + 50, poll_of(n));
                builder.host_plane().line(0, "worker").add_event("forward", start..start + 40, []);
            }
        }
    }));
    let expected = "
count    total     self  share  polls  in polls     mean      p50      p99      max  path
    4  3.60 µs  80.0 ns  20.0%      8    400 ns   900 ns   900 ns   900 ns   900 ns  request
    8   320 ns   320 ns  80.0%                   40.0 ns  40.0 ns  40.0 ns  40.0 ns    forward

";
    assert!(summary.to_string().contains(expected) && summary.planes[0].rows.len() == 3, "{summary}");
    finding_with(&summary.findings(), "request ran 4 times, and took 900 ns");
}

#[test]
fn a_group_counts_an_async_request_once_whatever_it_awaits() {
    let space = build(|builder| {
        for (n, at) in (0..4).map(|n| (n, n * 1000)) {
            let route = || [("route", Value::Text("/embed".into()))];
            for (line, name, id, end) in [(0, "request", n, 900), (1, "lookup", 10 + n, 800)] {
                let arguments = lifetime(id).into_iter().chain(route());
                builder.host_plane().activity_line(line, name).add_event(name, at..at + end, arguments);
                let arguments = poll_of(id).into_iter().chain(route());
                builder.host_plane().line(0, "worker").add_event(name, at..at + end / 10, arguments);
            }
        }
    });
    let mut options = SummaryOptions::default();
    options.question.group_by = Some("route".into());
    let text = Summary::with_options(&space, &options).unwrap().to_string();
    assert!(text.contains("\n    4  3.60 µs  360 ns  100.0%  900 ns  /embed\n"), "{text}");
    assert!(text.contains("latency: request (route = /embed) ran 4 times, and took 900 ns at the median"), "{text}");
}

#[test]
fn groups_of_operations_are_one_ranked_table() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "main");
        for (operator, n) in [("Add", 1), ("Conv", 2), ("Relu", 3), ("Conv", 4)] {
            line.add_event(&format!("node{n}"), 100 * n..110 * n, [("op_name", Value::from(operator))]);
        }
    });
    let mut options = SummaryOptions::default();
    options.question.group_by = Some("op_name".into());
    let text = Summary::with_options(&space, &options).unwrap().to_string();
    let table = text.split("\n\n").nth(1).unwrap();
    let last_words = Vec::from_iter(table.lines().filter_map(|line| line.rsplit(' ').next()));
    assert_eq!(
        (last_words, text.split("\n\n").count()),
        (vec!["op_name", "value", "Conv", "Relu", "Add"], 3),
        "{text}"
    );
}
