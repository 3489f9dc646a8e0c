//! Comparisons of runs whose times are known.

mod common;

use common::build;
use tracewright_analysis::diff::{Measure, Verdict};
use tracewright_analysis::{Diff, RunSummary, Summary};

/// A run of `model`, whose children are the calls given, in microseconds, with a thread that waits for it.
fn run(speed: f64, calls: &[(&str, f64)]) -> RunSummary {
    let space = build(|builder| {
        let mut at = 0;
        for (name, micros) in calls {
            let end = at + (micros * 1000.0 * speed) as u64;
            builder.host_plane().line(0, "worker").add_event(name, at..end, []);
            at = end;
        }
        builder.host_plane().line(0, "worker").add_event("model", 0..at + 1, []);
        builder.host_plane().line(1, "main").add_event("wait", 0..at + 9, []);
    });
    RunSummary::new([("host".into(), Summary::of(&space))])
}

fn runs(noise: f64, calls: &[(&str, f64)]) -> Vec<RunSummary> {
    [0.0, 1.0, -1.0, 0.5, -0.5].map(|luck| run(1.0 + luck * noise, calls)).into()
}

fn outline(diff: &Diff) -> Vec<(&str, Verdict)> {
    diff.rows.iter().map(|row| (row.path.name(), row.verdict)).collect()
}

const BASE: [(&str, f64); 3] = [("gemm", 500.0), ("softmax", 300.0), ("old", 1.0)];
const SLOWER: [(&str, f64); 3] = [("gemm", 500.0), ("softmax", 360.0), ("new", 1.0)];

#[test]
fn the_cause_comes_before_its_parent_and_those_that_wait() {
    use Verdict::*;
    let diff = Diff::between(&runs(0.01, &BASE), &runs(0.01, &SLOWER));
    assert_eq!(
        outline(&diff),
        [
            ("softmax", Slower),
            ("wait", Slower),
            ("model", Slower),
            ("new", Added),
            ("old", Removed),
            ("gemm", Unchanged)
        ]
    );
    assert_eq!([5.0, 10.0, 21.0].map(|percent| diff.regressions(percent).count()), [3, 1, 0]);
    assert!(
        diff.to_string().contains("300 µs  360 µs  +20.0%  +17.7% to +22.3%     mean      1  20.9%  model > softmax"),
        "{diff}"
    );
    assert_eq!(outline(&Diff::between(&runs(0.01, &SLOWER), &runs(0.01, &BASE)))[0], ("softmax", Faster));
}

#[test]
fn a_change_within_the_noise_is_inconclusive_and_so_is_one_run_a_side() {
    for diff in
        [Diff::between(&runs(0.2, &BASE), &runs(0.2, &SLOWER)), Diff::between(&[run(1.0, &BASE)], &[run(3.0, &BASE)])]
    {
        assert_eq!((diff.verdict, diff.regressions(0.0).count()), (Verdict::Inconclusive, 0), "{diff}");
    }
    let one_against_many = Diff::between(&runs(0.01, &BASE), &[run(1.0, &SLOWER)]);
    assert_eq!(outline(&one_against_many)[0], ("softmax", Verdict::Slower));
}

#[test]
fn the_mean_finds_a_slow_few_and_the_median_sees_past_outliers() {
    let calls = |usual, last| [vec![("op", usual); 19], vec![("op", last)]].concat();
    let first = |diff: Diff| (diff.rows[0].path.name().to_owned(), diff.rows[0].verdict, diff.rows[0].measure);
    let tail = Diff::between(&runs(0.01, &calls(10.0, 10.0)), &runs(0.01, &calls(10.0, 200.0)));
    assert_eq!(first(tail), ("op".into(), Verdict::Slower, Measure::Mean));

    let stalling = |usual| [10.0, 900.0, 20.0, 400.0].map(|stall| run(1.0, &calls(usual, stall)));
    assert_eq!(first(Diff::between(&stalling(10.0), &stalling(12.0))), ("op".into(), Verdict::Slower, Measure::P50));
}

/// The references are SciPy's `ttest_ind(...).confidence_interval(1 - 0.05 / 6)` on the logarithms.
#[test]
fn intervals_are_those_of_the_t_test() {
    let side = |micros: &[f64]| micros.iter().map(|&micros| run(1.0, &[("op", micros)])).collect::<Vec<_>>();
    let base = side(&[100.0, 104.0, 97.0, 101.0]);
    for (new, expected) in [
        (&[120.0, 131.0, 118.0, 125.0][..], (10.494, 36.528)),
        (&[120.0, 131.0, 118.0, 125.0, 140.0, 122.0], (12.568, 39.240)),
    ] {
        let diff = Diff::between(&base, &side(new));
        let (low, high) =
            diff.rows.iter().find(|row| row.path.name() == "op").unwrap().mean.unwrap().interval_percent.unwrap();
        assert!((low - expected.0).abs() < 0.02 && (high - expected.1).abs() < 0.02, "{low} {high}");
    }
}

#[test]
fn the_median_does_not_overrule_the_mean() {
    let verdict = |base: &[_], new: &[_]| {
        Diff::between(base, new).rows.iter().find(|row| row.path.name() == "op").unwrap().verdict
    };
    let stalling =
        [10.0, 900.0, 20.0, 400.0].map(|stall| run(1.0, &[vec![("op", 9.5); 19], vec![("op", stall)]].concat()));
    assert_eq!(verdict(&runs(0.001, &[("op", 10.0); 20]), &stalling), Verdict::Inconclusive);

    let mixed = |short, long| runs(0.03, &[vec![("op", 1.0); short], vec![("op", 10.0); long]].concat());
    assert_eq!(verdict(&mixed(101, 99), &mixed(99, 101)), Verdict::Inconclusive);
}

#[test]
fn a_few_nanoseconds_matter_only_where_they_add_up() {
    let verdict = |rest| {
        Diff::between(&runs(0.0, &[("op", 0.02), ("rest", rest)]), &runs(0.0, &[("op", 0.03), ("rest", rest)])).verdict
    };
    assert_eq!([1000.0, 0.1].map(verdict), [Verdict::Unchanged, Verdict::Slower]);
}

#[test]
fn trivial_rows_do_not_hide_a_change_in_one_that_matters() {
    let names: Vec<_> = (0..2000).map(|n| n.to_string()).collect();
    let side =
        |micros| runs(0.05, &names.iter().map(|name| (&**name, 0.2)).chain([("op", micros)]).collect::<Vec<_>>());
    assert_eq!(outline(&Diff::between(&side(1000.0), &side(1200.0)))[0], ("op", Verdict::Slower));
}

#[test]
fn more_calls_are_pointed_out() {
    let diff = Diff::between(&runs(0.0, &[("op", 1.0); 2]), &runs(0.0, &[("op", 1.0); 4]));
    assert!(
        diff.warnings[0].starts_with("Rows whose number of calls changed: 1.") && diff.to_string().contains("2 → 4")
    );
}

#[test]
fn reruns_of_many_rows_rarely_raise_an_alarm() {
    let mut state = 1_u64;
    let mut uniform = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    };
    let names: Vec<_> = (0..30).map(|n| n.to_string()).collect();
    let mut rerun =
        || run(1.0, &names.iter().map(|name| (&**name, 80.0 + 20.0 * (uniform() + uniform()))).collect::<Vec<_>>());
    let mut side = || [(); 5].map(|()| rerun());
    let alarms = (0..200).filter(|_| Diff::between(&side(), &side()).regressions(0.0).count() > 0).count();
    assert!(alarms <= 10, "{alarms}");
}
