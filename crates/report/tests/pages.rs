//! What the page of a run says, and that it stays small and inert whatever the profile holds.

use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tracewright_analysis::diff::Gate;
use tracewright_analysis::internal::Digest;
use tracewright_analysis::slowest::SlowestOptions;
use tracewright_analysis::{Diff, Finding, RunSummary, Slowest, Summary};
use tracewright_report::{Report, page_of_comparison, page_of_run};
use tracewright_xplane::{Space, SpaceBuilder, Value};

const MILLI: u64 = 1_000_000;

fn build(fill: impl FnOnce(&mut SpaceBuilder)) -> Space {
    let mut builder = SpaceBuilder::new(Instant::now());
    fill(&mut builder);
    builder.finish(Instant::now())
}

fn step(number: u64) -> [(&'static str, Value<'static>); 2] {
    [("_r", Value::Int(-1)), ("step_num", Value::Int(number as i64))]
}

fn report(space: &Space) -> Report {
    let mut options = SlowestOptions::default();
    options.top = Report::MAX_SLOW_STEPS;
    Report::with_all_text(space, &options).unwrap()
}

fn page(space: &Space) -> String {
    page_of_run("run", &[("host".into(), report(space))])
}

fn comparison(space: &Space) -> String {
    let runs = [RunSummary::from(Summary::of(space)), Summary::of(space).into()];
    let (diff, gate) = (Diff::between(&runs, &runs), Gate::default());
    page_of_comparison("a against b", &diff, &gate.judge(&diff).unwrap())
}

fn without_tags(markup: &str) -> String {
    markup.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect()
}

/// Steps take 1 ms for each token. Step 30 also waits 500 ms for a lock. `noise` explains nothing.
fn server() -> Space {
    build(|builder| {
        let mut line = builder.host_plane().line(0, "main");
        for n in 0..100 {
            let (start, tokens, wait) = (n * 1000 * MILLI, 10 + n % 20, if n == 30 { 500 * MILLI } else { 0 });
            let numbers = [("tokens", Value::Uint(tokens)), ("noise", Value::Uint(1 + n * 37 % 11))];
            line.add_event("infer", start..start + wait + tokens * MILLI, step(n).into_iter().chain(numbers));
            line.add_event("lock", start..start + wait, []);
            line.add_event("matmul", start + wait..start + wait + tokens * MILLI, []);
        }
    })
}

#[test]
fn the_findings_say_where_the_time_went_and_which_step_was_slow() {
    let page = page(&server());
    let findings = without_tags(page.split_once("<nav>").unwrap().0.split_once("<main>").unwrap().1);
    for sentence in [
        "Of the 2.45 s in the host's spans, 79.6% went to matmul and 20.4% to lock",
        "infer ran 100 times, and took 19.0 ms at the median, 29.0 ms at p99 and 520 ms at most.",
        "The argument tokens explains most of the spread",
        "infer 30 took 520 ms, which is 501 ms over the typical 19.0 ms.",
        "The self time of infer &gt; lock grew most, by 500 ms.",
    ] {
        assert!(findings.contains(sentence), "{sentence}\n{findings}");
    }
}

#[test]
fn a_waterfall_sets_the_slow_steps_calls_beside_a_typical_steps() {
    let digest = Digest::of(&server(), &SlowestOptions::default()).unwrap();
    let rows = &digest.slow_sections()[0].waterfall.rows;
    let row = |name: &str| rows.iter().find(|row| row.path.name() == name).unwrap();
    let (lock, matmul) = (row("lock"), row("matmul"));
    let millis = |bar: &std::ops::Range<i64>| (bar.start / MILLI as i64, bar.end / MILLI as i64);
    assert_eq!((lock.is_culprit, millis(&lock.slow.bars[0]), lock.typical.total_ps), (true, (0, 500), 0));
    assert_eq!((millis(&matmul.slow.bars[0]), millis(&matmul.typical.bars[0])), ((500, 520), (0, 19)));
}

#[test]
fn without_steps_the_longest_span_that_repeats_stands_in_for_them() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "main");
        line.add_event("main", 0..100 * MILLI, []);
        (0..5).for_each(|n| line.add_event("pass", n * 20 * MILLI..(n * 21 + 10) * MILLI, []));
    });
    let text = without_tags(&page(&space));
    assert!(text.contains("pass ran 5 times") && text.contains("How long pass took"), "{text}");
}

#[test]
fn an_empty_profile_says_so_and_has_no_chart() {
    let page = page(&build(|_| {}));
    assert!(page.contains("No span in this profile takes any") && !page.contains("<svg"), "{page}");
}

/// Every name is long and grows when it is escaped, and there is more of everything than a page shows.
fn crowded() -> Space {
    let name = |kind: &str, number: u64| format!("{kind}{number}{}{number}", "\"&".repeat(100));
    build(|builder| {
        for n in 0..60 {
            let (mut line, start) = (builder.host_plane().line(0, "main"), n * 1000 * MILLI);
            let argument = name("key", 0);
            let arguments = step(n).into_iter().chain([(&*argument, Value::Text(name("value", n % 7).into()))]);
            line.add_event(&name("step", n % 4), start..start + (500 + n * n / 8) * MILLI, arguments);
            for child in 0..40 {
                let at = start + child * 12 * MILLI;
                for depth in 0..6 {
                    line.add_event(&name("span", child + depth), at + depth..at + (5 + n % 7) * MILLI - depth, []);
                }
            }
        }
        for device in 0..4 {
            let mut line = builder.device_plane(&name("device", device)).line(0, "stream");
            (0..500).for_each(|n| line.add_event(&name("kernel", n), n * 9 * MILLI..(n * 9 + 5) * MILLI, []));
        }
        let mut line = builder.host_plane().line(1, "_counters_");
        let counters = Vec::from_iter((0..12).map(|n| name("counter", n)));
        for n in 0..24_000 {
            let (at, value) = (n * 2 * MILLI, Value::Float((n * 7919 % 1009) as f64));
            line.add_event(&counters[n as usize % 12], at..at, [("value", value)]);
        }
    })
}

#[test]
fn crowded_hosts_fit_the_limit_and_the_page_counts_those_left_out() {
    let space = crowded();
    let hosts: Vec<_> = (0..4).map(|host| (format!("host {host}"), report(&space))).collect();
    let run = page_of_run("run", &hosts);
    assert!(run.contains("Hosts that this page has no room for") && run.contains("Smaller rows that are left out"));
    for page in [run, comparison(&space)] {
        assert!((Report::MAX_PAGE_BYTES / 10..=Report::MAX_PAGE_BYTES).contains(&page.len()), "{}", page.len());
    }
}

#[test]
fn nesting_100_000_deep_needs_no_stack() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "main");
        line.add_event("step", 0..1, step(0));
        line.add_event("step", 1..300_000, step(1));
        (1..100_000).for_each(|depth| line.add_event("f", depth + 1..300_000 - depth, []));
    });
    assert!(page(&space).len() <= Report::MAX_PAGE_BYTES);
}

fn extreme() -> impl Strategy<Value = u64> {
    prop_oneof![0..9_u64, Just(MILLI), 0..1_u64 << 52]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_times_and_values_are_drawn_and_names_stay_text(
        events in prop::collection::vec((0..4_u8, extreme(), extreme(), prop::num::f64::ANY), 0..16),
    ) {
        const NAME: &str = "</script><b>\"'\u{1b}";
        let space = build(|builder| {
            for (&(kind, start, length, number), n) in events.iter().zip(0..) {
                let (times, value) = (start..start + length, [(NAME, Value::Float(number))]);
                match kind {
                    0 => builder.host_plane().line(1, "_counters_").add_event(NAME, start..start, value),
                    1 => builder.device_plane(NAME).line(0, NAME).add_event(NAME, times, value),
                    _ => builder.host_plane().line(0, NAME).add_event(NAME, times, step(n).into_iter().chain(value)),
                }
            }
        });
        for page in [page_of_run(NAME, &[(NAME.into(), report(&space))]), comparison(&space)] {
            prop_assert_eq!((page.matches("</script>").count(), page.find("<b>"), page.find('\u{1b}')), (1, None, None));
            // A value that is not a number may be a label, and must never be a position.
            let is_broken = |word: &&str| !word.starts_with("title=") && ["NaN%", "\"NaN", "inf%"].iter().any(|bad| word.contains(bad));
            prop_assert_eq!(page.split(' ').find(is_broken), None);
        }
    }
}

#[test]
fn the_librarys_report_leaves_out_private_text_unless_it_is_asked_for() {
    let space = build(|builder| {
        for n in 0..9 {
            let arguments = step(n).into_iter().chain([("prompt", "my diagnosis".into())]);
            builder.host_plane().line(0, "main").add_event("infer", 100 * n..105 * n + 50, arguments);
        }
    });
    assert!(Report::of(&space).page("run").contains("(withheld)"));
    assert!(!Report::of(&space).page("run").contains("diagnosis") && page(&space).contains("diagnosis"));
}

/// The text of each finding at the top of a page.
fn findings_on(page: &str) -> Vec<String> {
    let lead = page.split_once("<nav>").unwrap().0;
    let plain = |item: &str| without_tags(item.split_once("</dd>").unwrap().0).replace("&gt;", ">");
    lead.split("<dd>").skip(1).map(plain).collect()
}

fn texts(findings: Vec<Finding>) -> Vec<String> {
    findings.iter().map(ToString::to_string).collect()
}

/// For each step, the microseconds of its three spans and of its kernel. With `has_requests`, an activity is around each.
fn host(steps: &[[u64; 4]], has_requests: bool) -> Space {
    build(|builder| {
        let mut at = 0;
        for (micros, n) in steps.iter().zip(0..) {
            let (start, launch) = (at, [("correlation_id", Value::Uint(n + 1))]);
            for (name, micros) in ["gemm", "norm", "all-reduce"].iter().zip(micros) {
                let arguments = launch.clone().into_iter().filter(|_| *name == "gemm");
                builder.host_plane().line(0, "main").add_event(name, at..at + 1000 * micros, arguments);
                at += 1000 * micros;
            }
            builder.host_plane().line(0, "main").add_event("batch", start..at + 1, step(n));
            builder.device_plane("npu").line(0, "stream").add_event("kernel", start..start + 1000 * micros[3], launch);
            if has_requests {
                builder.host_plane().activity_line(0, "requests").add_event("request", start..at + 500, []);
            }
            at += 1000;
        }
    })
}

fn hosts() -> impl Strategy<Value = Vec<Vec<[u64; 4]>>> {
    prop::collection::vec(prop::collection::vec(prop::array::uniform4(1..400_u64), 2..9), 1..4)
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_page_has_the_findings_of_summary_and_slowest(hosts in hosts(), has_requests: bool, warmup in 0..2_usize) {
        let spaces: Vec<_> = hosts.iter().map(|steps| host(steps, has_requests)).collect();
        let mut options = SlowestOptions::default();
        options.warmup = warmup;
        let named = || spaces.iter().enumerate().map(|(index, space)| (format!("h{index}"), space));
        let reports: Vec<_> = named().map(|(name, space)| (name, Report::with_all_text(space, &options).unwrap())).collect();
        let on_page = findings_on(&page_of_run("run", &reports));

        let of_summary = options.selection.clone().into();
        let run = RunSummary::new(named().map(|(name, space)| (name, Summary::with_options(space, &of_summary).unwrap())));
        let (of_summary, others): (Vec<_>, Vec<_>) = on_page.into_iter().partition(|text| texts(run.findings()).contains(text));
        prop_assert_eq!(of_summary, texts(run.findings()));
        options.root = has_requests.then(|| "request".into());
        let of_slowest = spaces.iter().map(|space| texts(Slowest::with_options(space, &options).unwrap().findings()));
        prop_assert!(of_slowest.into_iter().any(|all| others.iter().all(|text| all.contains(text))), "{others:?}");
    }

    #[test]
    fn a_comparisons_page_has_the_findings_of_diff(base in hosts(), new in hosts()) {
        let side = |runs: &[Vec<_>]| Vec::from_iter(runs.iter().map(|steps| RunSummary::from(Summary::of(&host(steps, false)))));
        let (diff, gate) = (Diff::between(&side(&base), &side(&new)), Gate::default());
        prop_assert_eq!(findings_on(&page_of_comparison("", &diff, &gate.judge(&diff).unwrap())), texts(diff.findings()));
    }
}

#[test]
fn two_steps_that_are_nearly_alike_get_no_headline_and_no_chart() {
    let page = page(&host(&[[300, 300, 400, 1], [300, 326, 400, 1]], false));
    assert!(!page.contains("#slow-1") && !page.contains("<svg"), "{:?}", findings_on(&page));
}

#[test]
fn a_page_says_that_it_is_filtered_without_a_private_value() {
    let space = build(|builder| {
        for n in 0..9 {
            let arguments = step(n).into_iter().chain([("prompt", "my diagnosis".into()), ("tokens", Value::Uint(n))]);
            builder.host_plane().line(0, "main").add_event("infer", 100 * n..100 * n + 50, arguments);
        }
    });
    let mut options = SlowestOptions::default();
    (options.warmup, options.steps) = (1, Some(2..=7));
    options.question.conditions = ["tokens>2", "prompt=my diagnosis"].map(|text| text.parse().unwrap()).into();
    assert_eq!(
        findings_on(&Report::with_options(&space, &options).unwrap().page("run"))[0],
        "This is only about the steps 2 to 7, what follows a warm-up of 1 step, what has tokens > 2 and what has prompt = (withheld)."
    );
}
