//! Checks that a capture holds every span of every pass, and nothing else.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use tracewright::Profile;

/// What one pass of a six-layer BERT enters.
const EXPECTED: &str = "100 slices with 13 names on 18 paths (36 linear, 13 layer-norm)";

pub fn check(profile: &Profile, passes: u64) -> Result<String> {
    let summary = profile.summary();
    let (mut paths, mut counts) = (0, BTreeMap::<&str, u64>::new());
    for row in summary.planes.iter().flat_map(|plane| &plane.rows).filter(|row| row.path.to_string() != "embed") {
        paths += 1;
        *counts.entry(row.path.name()).or_default() += row.count;
    }
    let each = |count: u64| count as f64 / passes as f64;
    let each_named = |name| each(counts.get(name).copied().unwrap_or(0));
    let found = format!(
        "{} slices with {} names on {paths} paths ({} linear, {} layer-norm)",
        each(counts.values().sum()),
        counts.len(),
        each_named("linear"),
        each_named("layer-norm")
    );
    ensure!(found == EXPECTED, "a pass has {found}, and one of all-MiniLM-L6-v2 should have {EXPECTED}");
    Ok(format!("Checked a capture: each pass has {found}."))
}
