//! Gates, paired runs, and the warnings about sides that are not alike, on runs whose times are known.

mod common;

use common::{build, step};
use tracewright_analysis::diff::Gate;
use tracewright_analysis::diff::{DiffRow, Measure, Verdict};
use tracewright_analysis::internal::Pairs;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, RunSummary, Summary};
use tracewright_xplane::internal::tally;
use tracewright_xplane::{Space, Value};

/// A step for each of these times, in microseconds.
fn steps_of(micros: impl IntoIterator<Item = f64>) -> Space {
    build(|builder| {
        for (micros, number) in micros.into_iter().zip(0..) {
            let start = number * 1_000_000_000;
            builder.host_plane().line(0, "main").add_event("infer", start..start + (micros * 1e3) as u64, step(number));
        }
    })
}

fn paired(runs: impl IntoIterator<Item = [Space; 2]>) -> Pairs {
    let mut pairs = Pairs::new(SummaryOptions::default());
    runs.into_iter().for_each(|pair| pairs.add(pair.map(|run| pairs.read(&run).unwrap())));
    pairs
}

fn above(percent: f64) -> Gate {
    changed(Gate::default(), |gate| gate.fail_above = Some(percent))
}

fn changed(mut gate: Gate, change: impl FnOnce(&mut Gate)) -> Gate {
    change(&mut gate);
    gate
}

fn assert_interval(interval: Option<(f64, f64)>, expected: (f64, f64)) {
    let (low, high) = interval.unwrap();
    assert!((low - expected.0).abs() < 0.02 && (high - expected.1).abs() < 0.02, "{low} {high}");
}

/// The references are SciPy's, on the logarithms of the ratios and at 97.5%: `ttest_1samp` for six pairs, and for
/// fourteen `ttest_ind` against zeros with `trim`, which is Yuen's test.
#[test]
fn intervals_of_pairs_are_those_of_scipy() {
    let new = [1040, 1062, 1055, 1048, 1300, 1051, 1046, 900, 1058, 1044, 1066, 1049, 1053, 1057];
    for (count, expected) in [(6, (-2.669, 21.858)), (14, (4.526, 5.936))] {
        let diff = paired(new[..count].iter().map(|&micros| [1000, micros].map(|micros| steps_of([micros.into()]))))
            .diff(&Gate::default());
        assert_interval(diff.rows[0].mean.unwrap().interval_percent, expected);
        assert_interval(diff.rows[0].p50.unwrap().interval_percent, expected);
    }
}

/// The reference is from SciPy's `mstats.winsorize` and `t.interval` at 98.75%, without the three slowest runs of each
/// side, which leaves the narrowest interval.
#[test]
fn disturbed_runs_do_not_hide_a_change_in_saved_runs() {
    let side = |micros: [f64; 7]| micros.map(|micros| RunSummary::from(Summary::of(&steps_of([micros]))));
    let base = side([100.0, 104.0, 151.0, 97.0, 101.0, 163.0, 102.0]);
    let diff = Diff::between(&base, &side([120.0, 178.0, 118.0, 125.0, 123.0, 121.0, 119.0]));
    assert_eq!((diff.rows[0].verdict, diff.rows[0].measure), (Verdict::Slower, Measure::P1));
    assert_interval(diff.rows[0].change().unwrap().interval_percent, (13.343, 26.025));
    assert_eq!(above(40.0).judge(&diff).unwrap().undecided.len(), 1, "a few calls may be far slower than the fastest");
}

#[test]
fn the_fastest_of_few_calls_is_not_set_against_the_fastest_of_many() {
    let side = |calls| [(); 5].map(|()| RunSummary::from(Summary::of(&steps_of(vec![100.0; calls]))));
    assert_eq!([10, 20].map(|calls| Diff::between(&side(10), &side(calls)).rows[0].p1.is_some()), [true, false]);
}

/// Steps that differ twentyfold, in pairs that differ twofold, with a stall on one side of each.
fn noisy_pairs(slowdown: impl Fn(u32) -> f64) -> Pairs {
    paired((0..12).map(|pair| {
        let base = |step: u32| 100.0 * f64::from(1 + (step * 7 + pair) % 20) * (1.0 + f64::from(pair) / 11.0);
        let stall = |side: u32, step: u32| if (pair % 2, pair) == (side, step) { 4000.0 } else { 0.0 };
        [
            steps_of((0..20).map(|step| base(step) + stall(0, step))),
            steps_of((0..20).map(|step| base(step) * slowdown(step) + stall(1, step))),
        ]
    }))
}

#[test]
fn paired_steps_show_a_small_change_through_shared_noise() {
    let outcome = |mut pairs: Pairs| {
        let row = pairs.diff(&Gate::default()).rows.remove(0);
        (row.verdict, row.measure, row.change().unwrap().percent.round(), pairs.settle(&above(2.0)))
    };
    assert_eq!(outcome(noisy_pairs(|_| 1.05)), (Verdict::Slower, Measure::P50, 5.0, true));
    // The mean is still too noisy to rule out a few slow steps, so more pairs are wanted.
    assert_eq!(outcome(noisy_pairs(|_| 1.0)), (Verdict::Unchanged, Measure::P50, 0.0, false));
    assert_eq!(outcome(noisy_pairs(|_| 1.01)).0, Verdict::Unchanged, "that much is the luck of a build");
    let (verdict, measure, ..) = outcome(noisy_pairs(|step| if step % 5 == 0 { 5.0 } else { 1.0 }));
    assert_eq!((verdict, measure), (Verdict::Slower, Measure::Mean));
}

#[test]
fn a_change_is_beyond_the_luck_of_a_build_if_its_ordinary_interval_is() {
    let row = |percent: f64| {
        let pair = |luck: f64| [steps_of([100.0]), steps_of([100.0 + percent + luck])];
        let row = paired([-1.5, -1.5, 0.0, 0.0, 1.5, 1.5].map(pair)).diff(&above(2.0)).rows.remove(0);
        let (low, _) = row.change().unwrap().interval_percent.unwrap();
        assert!((0.0..2.0).contains(&low), "{low}");
        row.verdict
    };
    assert_eq!([3.0, 3.6].map(row), [Verdict::Unchanged, Verdict::Slower]);
}

#[test]
fn a_small_row_may_have_more_luck() {
    let verdict = |(rest_nanos, percent): (u64, u64)| {
        let run = |nanos: u64| {
            build(|builder| {
                let mut line = builder.host_plane().line(0, "main");
                line.add_event("pass", 0..nanos + rest_nanos, step(0));
                line.add_event("softmax", 0..nanos, []);
            })
        };
        let diff = paired((0..6).map(|_| [run(100_000), run(100_000 + 1000 * percent)])).diff(&above(2.0));
        diff.rows.iter().find(|row| row.path.name() == "softmax").unwrap().verdict
    };
    let cases = [(2_000_000, 7), (10_000_000, 7), (900_000_000, 12)];
    assert_eq!(cases.map(verdict), [Verdict::Slower, Verdict::Inconclusive, Verdict::Slower]);
}

#[test]
fn a_comparison_settles_no_sooner_than_its_fifth_pair() {
    let settles = |count| paired((0..count).map(|_| [steps_of([100.0]), steps_of([100.0])])).settle(&above(2.0));
    assert_eq!([1, 4, 5].map(settles), [false, false, true]);
}

/// `matmul` is 90% of a run, `noisy` varies widely, and `tiny` takes so many microseconds.
fn model_runs(tiny: u64) -> [RunSummary; 5] {
    [300, 900, 500, 1200, 700].map(|noisy| {
        let space = build(|builder| {
            let mut line = builder.host_plane().line(0, "main");
            line.add_event("mlp", 0..9_000_000, []);
            line.add_event("matmul", 0..9_000_000, []);
            line.add_event("noisy", 10_000_000..10_000_000 + noisy * 1000, []);
            line.add_event("tiny", 20_000_000..20_000_000 + tiny * 1000, []);
        });
        Summary::of(&space).into()
    })
}

#[test]
fn a_gate_covers_the_rows_that_it_names_and_that_are_large_enough() {
    let diff = Diff::between(&model_runs(15), &model_runs(30));
    let judged = |gate: Gate| {
        let names = |rows: &[&DiffRow]| Vec::from_iter(rows.iter().map(|row| row.path.name())).join(" ");
        let outcome = gate.judge(&diff).map_err(|error| error.to_string())?;
        Ok::<_, String>(format!("{}; {}; {}", outcome.fails(), names(&outcome.regressions), names(&outcome.undecided)))
    };
    let named = |name: &str| changed(above(10.0), |gate| gate.names = vec![name.into()]);
    let demanding = |gate| changed(gate, |gate| gate.requires_verdict = true);
    let large = |percent| changed(above(10.0), |gate| gate.min_share_percent = percent);
    assert_eq!(judged(above(10.0)).unwrap(), "true; tiny; noisy");
    assert_eq!(judged(large(1.0)).unwrap(), "false; ; noisy");
    assert_eq!(judged(large(0.25)).unwrap(), "true; tiny; noisy", "its share after the change counts too");
    assert_eq!(judged(demanding(large(1.0))).unwrap(), "true; ; noisy");
    assert_eq!(judged(demanding(Gate::default())).unwrap(), "true; ; noisy");
    assert_eq!(judged(demanding(named("mlp > matmul"))).unwrap(), "false; ; ");
    assert_eq!(judged(named("tiny")).unwrap(), "true; tiny; ");
    assert!(judged(named("mul")).unwrap_err().contains("is called \"mul\""));
    assert!(judged(large(99.0)).unwrap_err().contains("lower --min-share"));
}

/// Three runs, whose steps have the argument that `value` gives for a run and a step.
fn runs_with(key: &str, value: impl Fn(u64, u64) -> Value<'static>) -> [RunSummary; 3] {
    [0, 1, 2].map(|run| {
        let space = build(|builder| {
            for number in 0..100 {
                let arguments = step(number).into_iter().chain([(key, value(run, number))]);
                builder.host_plane().line(0, "main").add_event("infer", number * 10..number * 10 + 5, arguments);
            }
        });
        Summary::of(&space).into()
    })
}

#[test]
fn other_arguments_are_pointed_out_and_mere_order_or_chance_is_not() {
    let warnings = |base: [RunSummary; 3], new: [RunSummary; 3]| Diff::between(&base, &new).warnings.join(" ");
    let text = |text: String| Value::Text(text.into());
    let prompts = |first: u64| runs_with("prompt", |_, number| text(format!("p{}", first + number % 2)));
    assert!(warnings(prompts(0), prompts(1)).contains("argument prompt: only the new runs have the value p2."));
    let tokens = |least: u64| runs_with("tokens", |run, number| Value::Uint(least + 100 * run + number));
    assert!(
        warnings(tokens(0), tokens(1000)).contains("tokens: its mean is 150 in the base runs, and 1150 in the new")
    );

    let shuffled = |stride: u64| runs_with("prompt", |_, number| text(format!("p{}", number * stride % 100)));
    let fresh = |side: u64| runs_with("trace", |run, number| text(format!("{side}-{run}-{number}")));
    let ids = |first: u64| runs_with("request_id", |_, number| Value::Uint(first + number));
    assert_eq!([warnings(shuffled(1), shuffled(7)), warnings(fresh(0), fresh(1)), warnings(ids(0), ids(500))], [""; 3]);
}

#[test]
fn other_threads_cpus_and_builds_are_pointed_out() {
    let side = |threads: u64, facts: &[(&str, &str)]| {
        let space = build(|builder| {
            (0..4).for_each(|call| {
                builder.host_plane().line(call % threads, "pool").add_event("op", 9 * call..9 * call + 5, [])
            });
            tally(builder).program = facts.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        });
        [(); 3].map(|()| RunSummary::from(Summary::of(&space)))
    };
    let base = side(1, &[("name", "a"), ("cpu", "Zen"), ("cores", "2"), ("debug", "false"), ("label:commit", "1")]);
    let new = side(4, &[("name", "b"), ("cpu", "Xeon"), ("cores", "8"), ("debug", "true"), ("label:commit", "2")]);
    let diff = Diff::between(&base, &new);
    assert_eq!(
        diff.warnings,
        [
            "The build profiles differ: release in the base runs, and debug in the new.",
            "The CPUs differ: Zen in the base runs, and Xeon in the new.",
            "The numbers of usable CPU cores differ: 2 in the base runs, and 8 in the new.",
            "The numbers of threads with spans differ: 1 in the base runs, and 4 in the new."
        ]
    );
    assert!(diff.to_string().ends_with("base: a (commit = 1)\nnew: b (commit = 2)"), "{diff}");
    assert_eq!([&base, &new].map(|runs| runs[0].to_string().contains("warning: This is a debug build")), [false, true]);
    assert!(Diff::between(&side(1, &[]), &base).warnings.is_empty(), "an older profile says nothing of its program");
}
