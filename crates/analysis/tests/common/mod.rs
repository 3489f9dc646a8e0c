//! Profiles whose times are known.
#![allow(dead_code)]

use std::time::Instant;

use prost::Message;
use tracewright_xplane::internal::proto::{
    XEvent, XEventMetadata, XLine, XPlane, XSpace, XStat, XStatMetadata, x_event, x_stat,
};
use tracewright_xplane::{Space, SpaceBuilder, Value};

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
