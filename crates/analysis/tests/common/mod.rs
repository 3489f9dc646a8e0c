//! Profiles whose times are known.
#![allow(dead_code)]

use std::ops::Range;
use std::time::Instant;

use prost::Message;
use tracewright_analysis::Summary;
use tracewright_analysis::slowest::PathExcess;
use tracewright_xplane::internal::proto::{
    XEvent, XEventMetadata, XLine, XPlane, XSpace, XStat, XStatMetadata, x_event, x_stat,
};
use tracewright_xplane::{Space, SpaceBuilder, Value};

pub const MILLI: u64 = 1_000_000;

/// A stretch of milliseconds, in nanoseconds.
pub fn millis(Range { start, end }: Range<u64>) -> Range<u64> {
    start * MILLI..end * MILLI
}

pub fn build(fill: impl FnOnce(&mut SpaceBuilder)) -> Space {
    let mut builder = SpaceBuilder::new(Instant::now());
    fill(&mut builder);
    builder.finish(Instant::now())
}

pub fn step(number: u64) -> [(&'static str, Value<'static>); 2] {
    [("_r", Value::Int(1)), ("step_num", Value::Int(number as i64))]
}

pub fn produces(id: u64) -> [(&'static str, Value<'static>); 2] {
    [("_pt", Value::Int(0)), ("_p", Value::Uint(id))]
}

pub fn consumes(id: u64) -> [(&'static str, Value<'static>); 2] {
    [("_ct", Value::Int(0)), ("_c", Value::Int(id as i64))]
}

pub fn lifetime(id: u64) -> [(&'static str, Value<'static>); 1] {
    [("_lifetime", Value::Uint(id))]
}

pub fn poll_of(id: u64) -> [(&'static str, Value<'static>); 1] {
    [("_poll_of", Value::Uint(id))]
}

/// Each path with its excess in milliseconds and its calls.
pub fn outline<'a>(paths: impl IntoIterator<Item = &'a PathExcess>) -> Vec<String> {
    paths.into_iter().map(|path| format!("{} +{} ×{}", path.path, path.excess_ps / 1000 / MILLI, path.count)).collect()
}

/// Each row of the host with its calls and its total in milliseconds.
pub fn rows(summary: &Summary) -> Vec<String> {
    let rows = summary.planes[0].rows.iter();
    rows.map(|row| format!("{} ×{} {}", row.path, row.count, row.total_ps / 1000 / u128::from(MILLI))).collect()
}

/// The names of a foreign file. Event `n` has the id `-n`.
pub const NAMES: [&str; 4] = ["a", "b", "c", "a"];

pub fn event(name: usize, start_ps: i64, duration_ps: i64) -> XEvent {
    XEvent {
        metadata_id: -(name as i64),
        duration_ps,
        data: Some(x_event::Data::OffsetPs(start_ps)),
        stats: Vec::new(),
    }
}

pub fn aggregated(name: usize, calls: i64, duration_ps: i64) -> XEvent {
    XEvent { data: Some(x_event::Data::NumOccurrences(calls)), ..event(name, 0, duration_ps) }
}

pub fn asynchronous(event: XEvent) -> XEvent {
    XEvent { stats: vec![XStat { metadata_id: -1, value: Some(x_stat::Value::Int64Value(1)) }], ..event }
}

/// A file as other producers write them: negative ids, two for one name, lines
/// of one name that count from 1970, and a field that we do not know.
pub fn foreign(lines: Vec<Vec<XEvent>>) -> Space {
    let line = |events| XLine { name: "t".into(), timestamp_ns: 1_700_000_000_000_000_000, events, ..XLine::default() };
    let name =
        |(name, place): (&str, i64)| (-place, XEventMetadata { id: -place, name: name.into(), ..Default::default() });
    let plane = XPlane {
        name: "/host:CPU".into(),
        lines: lines.into_iter().map(line).collect(),
        event_metadata: NAMES.into_iter().zip(0..).map(name).collect(),
        stat_metadata: [(-1, XStatMetadata { id: -1, name: "_a".into(), ..Default::default() })].into(),
        ..XPlane::default()
    };
    let mut file = XSpace { planes: vec![plane], ..XSpace::default() }.encode_to_vec();
    file.extend(b"\x7a\x03new");
    Space::decode(file).unwrap()
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
