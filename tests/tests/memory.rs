//! What recording and stopping take, each case in a process of its own.
//!
//! The budget is small, so that an unoptimised build is quick. `cargo xtask release-check` sets
//! `MEMORY_TEST_BUDGET_MIB` to the default budget.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]

use std::process::Command;

use serde_json::Value;

const POOL_MIB: f64 = 32.0;

fn budget_mib() -> u32 {
    std::env::var("MEMORY_TEST_BUDGET_MIB").map_or(32, |text| text.parse().unwrap())
}

fn run(case: &str, mebibytes: &[u32]) -> Value {
    let mut program = Command::new(env!("CARGO_BIN_EXE_memory-program"));
    let output = program.arg(case).args(mebibytes.iter().map(u32::to_string)).output().unwrap();
    assert!(output.status.success(), "{case}: {}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    let report = serde_json::from_slice(&output.stdout).unwrap();
    println!("{case}: {report}");
    report
}

fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap()
}

/// The first chunks of thousands of short threads fill one of glibc's secondary heaps, and glibc cannot be made to trim
/// the free end of such a heap. That is up to 4 KiB a thread, and this case has a thread for each 48,000 B of budget.
fn mib_left_with_malloc(case: &str) -> f64 {
    if case == "handed-over" { f64::from(budget_mib()) * 4096.0 / 48_000.0 } else { 0.0 }
}

#[track_caller]
fn check(cases: &[&str], most_budgets: f64) {
    for case in cases {
        let report = run(case, &[budget_mib()]);
        assert!(number(&report, "peak_mib") <= most_budgets * f64::from(budget_mib()), "{case}: {report}");
        assert!(number(&report, "after_mib") <= POOL_MIB + 2.0 + mib_left_with_malloc(case), "{case}: {report}");
        assert_eq!(number(&report, "kept") + number(&report, "lost"), number(&report, "emitted"), "{case}");
        assert!(report["warnings"].to_string().contains("for lack of room"), "{case} did not fill its budget");
    }
}

#[test]
fn a_full_budget_of_plain_spans_peaks_at_a_quarter_more() {
    check(&["plain"], 1.25);
}

#[test]
fn a_full_budget_of_any_text_or_arguments_peaks_at_twice() {
    check(&["text", "huge-text", "arguments", "later-arguments", "keys", "names", "long-names", "steps"], 2.0);
    check(&["lists", "lists-of-hashes"], 2.0);
}

#[test]
fn a_full_budget_of_any_threads_or_overlaps_peaks_at_twice() {
    check(&["forgotten", "open-activities", "handed-over", "threads", "busy-threads", "device"], 2.0);
}

#[test]
fn a_limit_on_memory_is_a_counted_loss() {
    for (case, limit) in [("plain", 20), ("plain", 48), ("huge-text", 48), ("arguments", 48), ("names", 48)] {
        let report = run(case, &[32, limit]);
        assert_eq!(number(&report, "kept") + number(&report, "lost"), number(&report, "emitted"), "{case}");
        assert!(report["warnings"].to_string().contains("no more memory"), "{case}: {report}");
    }
}

/// Beyond the budget or the pool, `malloc` keeps a cache for each thread that has used it, and a thread that records
/// touches more of its stack. Each of those is allowed 12 KiB a thread, and the tracks of its vitals 4 KiB.
/// Among so many threads a ring's chunks are smaller than a page, and `malloc` keeps those that a snapshot held.
#[test]
fn two_thousand_threads_hold_no_more_than_twice_the_ring_or_the_pool() {
    for (case, budget, held) in [("crowd-in-ring", 16, 2.0 * 16.0), ("crowd-in-sessions", 256, POOL_MIB)] {
        let report = run(case, &[budget]);
        assert!(number(&report, "idle_mib") <= held + 56.0, "{case}: {report}");
        assert!(number(&report, "after_mib") <= held + 32.0, "{case}: {report}");
    }
}
