//! Compares our reader with what JAX's found in other producers' files.
//!
//! Takes a folder of `NAME.xplane.pb` files, each beside its `NAME.expected.json`.

use std::collections::BTreeMap;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tracewright::Summary;
use tracewright::xplane::{Plane, Space};

fn main() -> Result<()> {
    let folder = env::args_os().nth(1).context("usage: read-foreign FOLDER")?;
    let mut checked = 0;
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        let Some(stem) = path.to_str().and_then(|path| path.strip_suffix(".xplane.pb")) else { continue };
        let expected = format!("{stem}.expected.json");
        let expected: Value = serde_json::from_slice(&fs::read(&expected).context(expected)?)?;
        let space = Space::decode(fs::read(&path)?).with_context(|| path.display().to_string())?;

        let planes: Value = space.planes().iter().map(describe).collect();
        ensure!(planes == expected["planes"], "{} differs from its expected.json", path.display());
        let events = space.planes().iter().flat_map(Plane::lines).flat_map(|line| line.events());
        let calls: i64 = events.map(|event| event.occurrences().unwrap_or(1)).sum();
        let summed: u64 = Summary::of(&space).planes.iter().flat_map(|plane| &plane.rows).map(|row| row.count).sum();
        ensure!(summed == calls as u64, "the summary of {} has {summed} of {calls} events", path.display());
        println!("{} matches: {calls} events", path.display());
        checked += 1;
    }
    ensure!(checked > 0, "{} holds no .xplane.pb file", folder.display());
    Ok(())
}

fn describe(plane: &Plane) -> Value {
    let mut by_name = BTreeMap::<&str, (u64, i64)>::new();
    for event in plane.lines().flat_map(|line| line.events()) {
        let (count, nanos) = by_name.entry(event.name()).or_default();
        *count += 1;
        *nanos += event.duration_ps() / 1000;
    }
    let lines = plane.lines().map(|line| json!({"name": line.name(), "event_count": line.events().count()}));
    let events =
        by_name.iter().map(|(&name, (count, nanos))| (name, json!({"count": count, "total_duration_ns": nanos})));
    json!({
        "name": plane.name(),
        "line_count": plane.lines().len(),
        "event_count": by_name.values().map(|(count, _)| count).sum::<u64>(),
        "lines": lines.collect::<Value>(),
        "events": events.collect::<Value>(),
    })
}
