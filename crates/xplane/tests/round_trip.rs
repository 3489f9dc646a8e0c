//! The hand-written encoder and reader, against prost's generated types.

use std::ops::Range;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use tracewright_record::internal::ThreadCpu;
use tracewright_xplane::internal::proto::{XEvent, XLine, XPlane, XSpace, x_event, x_stat};
use tracewright_xplane::internal::{tally, thread_cpu};
use tracewright_xplane::{Space, SpaceBuilder, Value};

fn file_of(space: &Space) -> Vec<u8> {
    let mut file = Vec::new();
    space.write_to(&mut file).unwrap();
    assert_eq!(file.len() as u64, space.encoded_len());
    file
}

fn build(fill: impl FnOnce(&mut SpaceBuilder)) -> Space {
    let mut builder = SpaceBuilder::new(Instant::now());
    fill(&mut builder);
    Space::decode(file_of(&builder.finish(Instant::now()))).unwrap()
}

/// Each line of the first plane, as `line: event event`.
fn outline(space: &Space) -> Vec<String> {
    let lines = space.planes()[0].lines();
    lines.map(|line| line.events().fold(format!("{}:", line.name()), |text, event| text + " " + event.name())).collect()
}

fn spans(events: &[(&str, Range<u64>)]) -> Space {
    build(|builder| {
        for (name, nanos) in events {
            builder.host_plane().line(0, "t").add_event(name, nanos.clone(), []);
        }
    })
}

#[test]
fn reads_the_smallest_known_file() {
    let hex = "0a2212092f686f73743a4350551a0a22080801100018c0843d2209080112050801120161";
    let file = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    let space = Space::decode(file).unwrap();
    let event = space.planes()[0].lines().next().unwrap().events().next().unwrap();
    assert_eq!((space.planes()[0].name(), event.name(), event.duration_ps()), ("/host:CPU", "a", 1_000_000));
}

#[test]
fn prost_reads_every_kind_of_stat() {
    let long = "é".repeat(9000);
    let stats = [
        ("int", Value::Int(-1)),
        ("uint", Value::Uint(u64::MAX)),
        ("float", Value::Float(0.5)),
        ("text", Value::Text(long.as_str().into())),
        ("bytes", Value::Bytes(&[0, 255])),
    ];
    let space = build(|builder| builder.host_plane().line(0, "main").add_event("fc:MatMul", 2..5, stats.clone()));
    assert_eq!(
        space.planes()[0].lines().next().unwrap().events().next().unwrap().arguments().collect::<Vec<_>>(),
        stats
    );

    let plane = XSpace::decode(&*file_of(&space)).unwrap().planes.remove(0);
    let event = &plane.lines[0].events[0];
    let metadata = &plane.event_metadata[&event.metadata_id];
    assert_eq!((&*metadata.name, &*metadata.display_name, event.duration_ps), ("fc:MatMul", "MatMul", 3000));
    let read: Vec<_> = event
        .stats
        .iter()
        .map(|stat| (&*plane.stat_metadata[&stat.metadata_id].name, stat.value.clone().unwrap()))
        .collect();
    use x_stat::Value::*;
    assert_eq!(
        read,
        [
            ("int", Int64Value(-1)),
            ("uint", Uint64Value(u64::MAX)),
            ("float", DoubleValue(0.5)),
            ("text", StrValue(long)),
            ("bytes", BytesValue(vec![0, 255]))
        ]
    );
}

#[test]
fn completion_order_is_sorted_with_parents_first() {
    assert_eq!(outline(&spans(&[("b", 0..4), ("c", 4..9), ("a", 0..9)])), ["t: a b c"]);
}

#[test]
fn a_partial_overlap_takes_its_children_to_a_sibling_line() {
    let space = spans(&[("step", 0..99), ("a", 1..10), ("b", 5..15), ("in-b", 6..7), ("next", 20..30)]);
    assert_eq!(outline(&space), ["t: step a next", "t (2): b in-b"]);
    assert!(space.planes()[0].lines().map(|line| line.is_sibling()).eq([false, true]));
}

#[test]
fn a_flat_line_nests_nothing_and_reuses_free_lanes() {
    let space = build(|builder| {
        for (name, nanos) in [("a", 0..9), ("b", 1..3), ("c", 4..5), ("d", 9..10)] {
            builder.host_plane().activity_line(0, "t").add_event(name, nanos, []);
        }
    });
    assert_eq!(outline(&space), ["t: a d", "t (2): b c"]);
    assert!(space.planes()[0].lines().all(|line| line.holds_activities() && !line.is_sibling()));
}

#[test]
fn merging_keeps_one_host_plane_and_everyones_names() {
    let space = build(|builder| {
        for (line, event, lost) in [("z", "first", 1), ("a", "second", 2)] {
            let mut part = SpaceBuilder::new(builder.origin());
            part.host_plane().line(0, line).add_event(event, 1..2, [(event, Value::Int(7))]);
            part.device_plane(line).line(0, "stream").add_event("kernel", 1..2, []);
            part.add_lost_events(lost);
            part.add_warning(event);
            builder.merge(part);
        }
    });
    let planes: Vec<_> = space.planes().iter().map(|plane| plane.name()).collect();
    assert_eq!(planes, ["/host:CPU", "/device:CUSTOM:z", "/device:CUSTOM:a", "Task Environment"]);
    assert_eq!(outline(&space), ["a: second", "z: first"]);
    for event in space.planes()[0].lines().flat_map(|line| line.events()) {
        assert_eq!(event.arguments().collect::<Vec<_>>(), [(event.name(), Value::Int(7))]);
        assert_eq!((event.offset_ps(), event.duration_ps()), (1000, 1000));
    }
    assert_eq!((space.lost_events(), space.warnings().join(" ")), (3, "first second".into()));
}

#[test]
fn trimming_drops_the_shortest_and_little_more_than_it_must() {
    let name_of: [fn(u64) -> String; 3] =
        [|_| "same".into(), |n| format!("{n:0200}"), |n| format!("{:0200}", n % 2000)];
    for name_of in name_of {
        let mut space = build(|builder| {
            for n in 0..4000 {
                let length = if n % 4 == 0 { 900 } else { 10 };
                builder.host_plane().line(0, "t").add_event(&name_of(n), n * 1000..n * 1000 + length, []);
            }
        });
        let limit = space.encoded_len() / 2;
        assert_eq!(space.drop_shortest_events(limit * 2 + 1), 0);
        let dropped = space.drop_shortest_events(limit);

        let space = Space::decode(file_of(&space)).unwrap();
        assert!((limit * 9 / 10..=limit).contains(&space.encoded_len()), "{} of {limit}", space.encoded_len());
        let kept: Vec<_> = space.planes()[0].lines().flat_map(|line| line.events()).collect();
        assert_eq!(kept.iter().filter(|event| event.duration_ps() == 900_000).count(), 1000);
        assert!(kept.iter().all(|event| event.name() == name_of(event.offset_ps() as u64 / 1_000_000)));
        assert_eq!((kept.len() as u64 + dropped, space.lost_events()), (4000, dropped));
        assert!(space.warnings()[0].contains("of up to 10 ns"));
    }
}

#[test]
fn wrong_files_are_refused_with_their_cause() {
    let good = file_of(&spans(&[("a", 0..1)]));
    for (file, cause) in [
        (&b""[..], "it is empty"),
        (&good[..20], "cut short"),
        (b"{\"traceEvents\":[]}", "it is JSON"),
        (b"\x0a\x02\x08\x01", "no planes"),
        (b"\x0a\x04\x40\x01\x50\x01", "a Perfetto protobuf trace; convert it"),
        (b"\x0a\x04\x08\x01\x10\x02", "a pprof profile"),
        (b"PK\x03\x04", "unpack it"),
        (b"\xff\xfe[\0", "UTF-16"),
        (&good.repeat(2), "several profiles joined"),
        (b"\x08\x07", "wrong types"),
        (b"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "cut short"),
    ] {
        let error = Space::read_from(file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let endless = Space::read_from(std::io::repeat(0)).unwrap_err();
    assert!(endless.to_string().contains("not protobuf"), "{endless}");
}

#[test]
fn thread_cpu_comes_back_whatever_the_name() {
    let named = ThreadCpu { id: 7, name: "a:1:\n".into(), time: Duration::from_nanos(9), has_spans: true };
    let exited = ThreadCpu { id: 0, name: String::new(), time: Duration::ZERO, has_spans: false };
    let threads = [named, exited];
    let space = build(|builder| tally(builder).threads.extend(threads.clone()));
    assert!(thread_cpu(&space).eq(threads));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_events_come_out_whole_sorted_and_nested(
        mut events in prop::collection::vec((0..40_u64, 0..20_u64), 0..60),
        presorted in any::<bool>(),
    ) {
        if presorted {
            events.sort_by_key(|&(start, length)| (start, std::cmp::Reverse(length)));
        }
        let space = spans(&events.iter().map(|&(start, length)| ("e", start..start + length)).collect::<Vec<_>>());
        let mut read = Vec::new();
        for line in space.planes()[0].lines() {
            let line: Vec<_> = line.events().map(|event| (event.offset_ps() as u64 / 1000, event.duration_ps() as u64 / 1000)).collect();
            for (index, &(start, length)) in line.iter().enumerate() {
                for &(later, later_length) in &line[index + 1..] {
                    prop_assert!(start < later || (start == later && length >= later_length));
                    prop_assert!(later >= start + length || later + later_length <= start + length);
                }
            }
            read.extend(line);
        }
        read.sort_unstable();
        events.sort_unstable();
        prop_assert_eq!(read, events);
    }

    #[test]
    fn a_foreign_line_can_be_read_by_start(mut events in prop::collection::vec((-3..4_i64, -2..5_i64, any::<i64>()), 0..40)) {
        let event = |&(start, duration_ps, metadata_id): &_| {
            XEvent { metadata_id, duration_ps, data: Some(x_event::Data::OffsetPs(start)), stats: Vec::new() }
        };
        let lines = vec![XLine { name: "t".into(), events: events.iter().map(event).collect(), ..XLine::default() }];
        let file = XSpace { planes: vec![XPlane { lines, ..XPlane::default() }], ..XSpace::default() };
        let space = Space::decode(file.encode_to_vec()).unwrap();
        let read = space.planes()[0].lines().flat_map(|line| line.events_by_start());
        events.sort_by_key(|&(start, length, _)| (start, std::cmp::Reverse(length)));
        prop_assert!(read.map(|event| (event.offset_ps(), event.duration_ps(), event.name_id())).eq(events));
    }

    #[test]
    fn a_damaged_file_that_prost_reads_has_the_same_events_here(at in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let mut file = file_of(&build(|builder| {
            for n in 0..5 {
                builder.host_plane().line(n % 2, "t").add_event("e", n..9, [("k", Value::Text("v".into()))]);
            }
        }));
        *at.get_mut(&mut file) = byte;
        if let (Ok(ours), Ok(theirs)) = (Space::decode(file.clone()), XSpace::decode(&*file)) {
            let ours = ours.planes().iter().flat_map(|plane| plane.lines()).flat_map(|line| line.events());
            let theirs = theirs.planes.iter().flat_map(|plane| &plane.lines).flat_map(|line| &line.events);
            prop_assert!(ours.map(|event| (event.name_id(), event.duration_ps())).eq(theirs.map(|event| (event.metadata_id, event.duration_ps))));
        }
    }
}

#[test]
fn merged_samples_share_one_line_and_those_that_are_not_finite_are_lost() {
    let space = build(|builder| {
        for (track, nanos) in [("late", 9), ("early", 1)] {
            let mut part = SpaceBuilder::new(builder.origin());
            part.host_plane().add_sample(track, nanos, "", 1.0);
            part.host_plane().add_sample(track, nanos, "", f64::NAN);
            builder.merge(part);
        }
    });
    let lines: Vec<Vec<_>> =
        space.planes()[0].lines().map(|line| line.events().map(|event| event.name()).collect()).collect();
    assert_eq!((lines, space.lost_events(), space.warnings().len()), (vec![vec!["early", "late"]], 2, 1));
}

#[test]
fn more_events_than_xprof_shows_get_a_warning() {
    let mut builder = SpaceBuilder::new(Instant::now());
    let mut line = builder.host_plane().line(0, "t");
    (0..5_000_001).for_each(|n| line.add_event("e", n..n, []));
    let space = builder.finish(Instant::now());
    assert!(matches!(space.warnings(), [only] if only.contains("5000001 events") && only.contains("XProf")));
}
