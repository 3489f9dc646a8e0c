//! Hosts that meet at a barrier, and comparisons of the ranks of a job.

mod common;

use std::ops::Range;

use common::{build, step};
use tracewright_analysis::diff::Verdict;
use tracewright_analysis::{Diff, RunSummary, Summary};
use tracewright_xplane::internal::tally;

/// Each step takes 100 ns and works for `works` of them, except that the first also waits for `first_wait`.
fn host(name: &str, numbers: Range<u64>, works: u64, first_wait: u64, barrier: &str) -> (String, Summary) {
    let space = build(|builder| {
        let mut at = 0;
        for number in numbers.clone() {
            let end = at + 100 + if number == numbers.start { first_wait } else { 0 };
            builder.host_plane().line(0, "t").add_event("train", at..end, step(number));
            builder.host_plane().line(0, "t").add_event(barrier, at + works..end, []);
            at = end;
        }
    });
    (name.into(), Summary::of(&space))
}

fn straggler(hosts: [(String, Summary); 2]) -> Option<String> {
    RunSummary::new(hosts).straggler.map(|straggler| straggler.host)
}

#[test]
fn the_wait_for_a_late_start_is_no_verdict() {
    for (numbers, barrier) in [(0..5, "barrier"), (0..5, "exchange"), (0..1, "barrier")] {
        let hosts = [host("early", numbers.clone(), 80, 5000, barrier), host("late", numbers, 80, 0, barrier)];
        assert_eq!(straggler(hosts), None, "{barrier}");
    }
    let hosts = [host("early", 0..5, 80, 5000, "barrier"), host("late", 0..5, 95, 0, "barrier")];
    assert_eq!(straggler(hosts).unwrap(), "late");
}

#[test]
fn only_the_steps_that_all_hosts_have_are_compared() {
    assert_eq!(straggler([host("longer", 0..9, 80, 5000, "barrier"), host("shorter", 4..9, 80, 0, "barrier")]), None);
    let hosts = [host("longer", 0..9, 80, 0, "barrier"), host("shorter", 4..9, 90, 0, "barrier")];
    assert_eq!(straggler(hosts).unwrap(), "shorter");
}

/// Five runs of so many ranks. `matmul` takes `factor` times as long on rank 1.
fn runs(ranks: u32, factor: f64) -> Vec<RunSummary> {
    let summary = |rank: u32, luck: f64| {
        Summary::of(&build(|builder| {
            let nanos = 1e6 * luck * if rank == 1 { factor } else { 1.0 };
            builder.host_plane().line(0, "t").add_event("matmul", 0..nanos as u64, []);
            builder.device_plane(&rank.to_string()).line(0, "s").add_event("gemm", 0..1_000_000, []);
            tally(builder).program = vec![("rank".into(), rank.to_string())];
        }))
    };
    let run = |luck| RunSummary::new((0..ranks).map(|rank| (rank.to_string(), summary(rank, luck))));
    [1.0, 1.002, 0.998, 1.001, 0.999].map(run).into()
}

#[test]
fn a_regression_on_one_rank_is_found_there() {
    let diff = Diff::between(&runs(8, 1.0), &runs(8, 1.3));
    let failing: Vec<_> = diff.regressions(10.0).map(|row| (row.rank, row.path.name())).collect();
    assert_eq!(failing, [(Some(1), "matmul")]);
    assert_eq!((diff.rows[1].rank, diff.rows[1].verdict), (None, Verdict::Slower), "the sum grew by under 4%");
    assert_eq!(diff.rows.iter().filter(|row| row.path.name() == "gemm").count(), 8);
    assert_eq!(diff.warnings, [""; 0]);
}

#[test]
fn a_missing_rank_gets_a_warning() {
    let diff = Diff::between(&runs(3, 1.0), &runs(2, 1.0));
    assert!(diff.warnings.iter().any(|warning| warning.ends_with("some lack rank 2.")), "{:?}", diff.warnings);
}

/// Each host has luck of its own, and each of its steps has more.
fn noisy_hosts(seed: u64, count: usize, lag: f64) -> RunSummary {
    let mut state = seed;
    let mut uniform = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    };
    let mut host = |index: usize| {
        let speed = 1.0 + 0.03 * uniform() + if index == 0 { lag } else { 0.0 };
        let space = build(|builder| {
            for number in 0..30 {
                let stall = if uniform() < 0.05 { 2.0 } else { 0.0 };
                let (start, nanos) = (number * 1_000_000, 1e5 * speed * (1.0 + 0.2 * uniform() + stall));
                builder.host_plane().line(0, "t").add_event("train", start..start + nanos as u64, step(number));
            }
        });
        (index.to_string(), Summary::of(&space))
    };
    RunSummary::new((0..count).map(&mut host))
}

#[test]
fn a_straggler_needs_evidence_beyond_the_noise() {
    let named = |count, lag| (0..100).filter_map(|seed| noisy_hosts(seed, count, lag).straggler).collect::<Vec<_>>();
    for count in [2, 3, 8] {
        assert_eq!(named(count, 0.0), [], "{count} equal hosts");
        let found = named(count, 0.4);
        assert!(found.len() >= 90 && found.iter().all(|straggler| straggler.host == "0"), "{count}: {}", found.len());
    }
}
