//! What stays in memory between captures. A file of its own, since it measures the whole process.

#![cfg(all(target_os = "linux", not(tracewright_loom), not(tracewright_portable)))]

mod common;

use tracewright_traceme::instant;
use tracewright_traceme::recording::Recording;

fn resident_mib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    field.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}

#[test]
fn memory_stays_within_the_budget_and_then_within_the_pool() {
    let (before, text) = (resident_mib(), "x".repeat(1000));
    for _ in 0..2 {
        let recording = Recording::builder().memory_budget(100 << 20).start();
        (0..200_000).for_each(|_| instant!("filler", text = text));
        assert!((90..=104).contains(&(resident_mib() - before)));
        drop(recording);
        assert!((30..=36).contains(&(resident_mib() - before)));
    }
}
