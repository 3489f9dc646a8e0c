//! Selecting, grouping and dividing by arguments.

mod common;

use common::*;
use tracewright_analysis::slowest::SlowestOptions;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, Hint, Question, RunSummary, SelectionError, Slowest, Summary};
use tracewright_xplane::{Space, Value};

/// Every fourth step is a prefill at 2 ms a token, of 100 tokens or more. The others decode one token in `decode_ms`.
/// Step 9 stalls for 50 ms. A step's `gemm` runs on a worker, and has no arguments of its own.
fn engine(decode_ms: u64) -> Space {
    build(|builder| {
        for n in 0..16 {
            let (phase, tokens) = if n % 4 == 0 { ("prefill", 100 + n) } else { ("decode", 1) };
            let work = if n % 4 == 0 { 2 * tokens } else { decode_ms };
            let at = |length| millis(1000 * n..1000 * n + length);
            let arguments = [("phase", phase.into()), ("tokens", Value::Uint(tokens))];
            let marks = step(n).into_iter().chain(produces(n)).chain(arguments);
            builder.host_plane().line(0, "engine").add_event("step", at(work + u64::from(n == 9) * 50), marks);
            builder.host_plane().line(1, "worker").add_event("gemm", at(work), consumes(n));
        }
    })
}

fn question(conditions: &[&str], group_by: Option<&str>, per: Option<&str>) -> Question {
    let mut question = Question::default();
    question.conditions = conditions.iter().map(|condition| condition.parse().unwrap()).collect();
    (question.group_by, question.per) = (group_by.map(Into::into), per.map(Into::into));
    question
}

fn summary(space: &Space, question: Question) -> Result<Summary, SelectionError> {
    let mut options = SummaryOptions::default();
    options.question = question;
    Summary::with_options(space, &options)
}

/// Each slow step's number, and its excess in milliseconds.
fn slowest(question: Question) -> Vec<(i64, u64)> {
    let mut options = SlowestOptions::default();
    options.question = question;
    let slowest = Slowest::with_options(&engine(10), &options).unwrap().slowest;
    slowest.iter().map(|step| (step.number, step.excess_ps / 1000 / MILLI)).collect()
}

#[test]
fn conditions_select_spans_by_what_they_inherit() {
    let selected = |conditions| rows(&summary(&engine(10), question(conditions, None, None)).unwrap());
    assert_eq!(selected(&["phase=decode"]), ["step ×12 170", "gemm ×12 120"]);
    assert_eq!(selected(&["tokens>100", "tokens<=108"]), ["step ×2 424", "gemm ×2 424"]);
    assert_eq!(slowest(question(&["phase=decode"], None, None)), [(9, 50)]);
}

#[test]
fn a_step_is_set_against_its_own_group_in_one_list() {
    assert_eq!(slowest(Question::default()), [(9, 50), (12, 16), (8, 8)]);
    assert_eq!(slowest(question(&[], Some("phase"), None)), [(9, 50), (12, 16), (8, 8)]);
    assert_eq!(slowest(question(&[], Some("phase"), Some("tokens"))), [(9, 50)]);
}

#[test]
fn rows_are_grouped_and_divided() {
    let summary = summary(&engine(10), question(&[], Some("phase"), Some("tokens"))).unwrap();
    let gemms = summary.planes[0].rows.iter().filter(|row| row.path.name() == "gemm");
    assert_eq!(
        gemms.map(|row| (row.group.as_deref(), row.count, row.per_unit_ps)).collect::<Vec<_>>(),
        [(Some("decode"), 12, Some(1e10)), (Some("prefill"), 4, Some(2e9))]
    );
}

#[test]
fn an_argument_that_explains_the_spread_is_pointed_to() {
    let slowest = Slowest::of(&engine(10)).unwrap();
    assert_eq!(slowest.steps[0].hint, Some(Hint::GroupBy("phase".into())));
    assert!(slowest.to_string().contains("--group-by phase"), "{slowest}");

    let hint = |time: fn(u64) -> u64| {
        let space = build(|builder| {
            for n in 1..=20 {
                let marks = step(n).into_iter().chain([("tokens", Value::Uint(n)), ("shard", Value::Uint(n % 2))]);
                builder.host_plane().line(0, "main").add_event("step", millis(1000 * n..1000 * n + time(n)), marks);
            }
        });
        Summary::of(&space).steps.remove(0).hint
    };
    assert_eq!(
        [hint(|n| 3 * n), hint(|n| 1 + n * n % 11 * 9), hint(|_| 5)],
        [Some(Hint::Per("tokens".into())), None, None]
    );
    let with_stall = hint(|n| if n == 8 { 900 } else { 4 + n % 2 * 4 });
    assert_eq!(with_stall, Some(Hint::GroupBy("shard".into())));
}

#[test]
fn a_diff_finds_the_one_group_that_is_slower() {
    let runs = |decode_ms: u64| -> Vec<_> {
        let run = |luck| summary(&engine(decode_ms + luck), question(&[], Some("phase"), None)).unwrap();
        [0, 1, 0, 1, 0].map(|luck| RunSummary::new([("host".into(), run(luck))])).into()
    };
    let diff = Diff::between(&runs(20), &runs(40));
    let mut slower: Vec<_> = diff.regressions(10.0).map(|row| (row.path.name(), row.group.as_deref())).collect();
    slower.sort_unstable();
    assert_eq!(slower, [("gemm", Some("decode")), ("step", Some("decode"))], "{diff}");
}

#[test]
fn a_diff_per_unit_sees_through_a_larger_input() {
    let regressions = |per, tokens: u64, micros_each: u64| {
        let runs = |tokens: u64, micros_each: u64| -> Vec<_> {
            let run = |luck: u64| {
                let space = build(|builder| {
                    let nanos = 0..tokens * micros_each * (1000 + luck);
                    builder.host_plane().line(0, "main").add_event("prefill", nanos, [("tokens", tokens.into())]);
                });
                RunSummary::new([("host".into(), summary(&space, question(&[], None, per)).unwrap())])
            };
            (0..5).map(run).collect()
        };
        Diff::between(&runs(100, 50), &runs(tokens, micros_each)).regressions(10.0).count()
    };
    assert_eq!([regressions(None, 200, 50), regressions(Some("tokens"), 200, 50)], [1, 0]);
    assert_eq!([regressions(None, 50, 100), regressions(Some("tokens"), 50, 100)], [0, 1]);
}

#[test]
fn a_question_that_cannot_be_answered_says_why() {
    let refusal = |space: &Space, question| summary(space, question).unwrap_err();
    let misspelt = refusal(&engine(10), question(&["token>5"], None, None)).to_string();
    assert!(["\"token\"", "phase", "tokens"].iter().all(|word| misspelt.contains(word)), "{misspelt}");
    assert_eq!(refusal(&engine(10), question(&[], None, Some("phase"))), SelectionError::NotAnAmount("phase".into()));
    assert_eq!(refusal(&engine(10), question(&["tokens>999"], None, None)), SelectionError::NothingMatches);
    let ids = build(|builder| {
        (0..1001).for_each(|n| builder.host_plane().line(0, "main").add_event("op", n..n + 1, [("id", n.into())]));
    });
    assert_eq!(refusal(&ids, question(&[], Some("id"), None)), SelectionError::TooManyGroups("id".into()));
}
