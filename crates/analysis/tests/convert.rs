//! Conversions, read back. Perfetto's own schema checks that format in `cargo xtask interop`.

mod common;

use std::collections::BTreeMap;
use std::io;

use common::*;
use proptest::prelude::*;
use serde_json::{Value as Json, json};
use tracewright_analysis::convert;
use tracewright_xplane::{Space, Value};

fn chrome(hosts: &[&Space]) -> (Vec<Json>, Vec<String>) {
    let mut file = Vec::new();
    let notes = convert::chrome(hosts.iter().copied(), &mut file).unwrap();
    (serde_json::from_slice::<Json>(&file).unwrap()["traceEvents"].as_array().unwrap().clone(), notes)
}

fn of_phase<'a>(events: &'a [Json], phases: &'a str) -> impl Iterator<Item = &'a Json> {
    events.iter().filter(|event| phases.contains(event["ph"].as_str().unwrap()))
}

fn nanos(micros: &Json) -> i64 {
    (micros.as_f64().unwrap_or(0.0) * 1000.0).round() as i64
}

#[test]
fn arguments_keep_their_types_and_repeats() {
    let name = "<script>\"\\\n\u{1b};";
    let stats = [
        ("n", Value::Int(-1)),
        ("n", Value::Uint(u64::MAX)),
        ("f", Value::Float(1e300)),
        ("nan", Value::Float(f64::NAN)),
        (name, Value::Text("007".into())),
        ("raw", Value::Bytes(b"a\xff")),
    ];
    let space = build(|builder| builder.host_plane().line(0, name).add_event(name, 1001..3000, stats));
    let (events, _) = chrome(&[&space]);
    let args = json!({"n": -1, "n (2)": u64::MAX, "f": 1e300, "nan": "NaN", name: "007", "raw": "a\\xff"});
    assert_eq!(events[1]["args"]["name"], name);
    assert_eq!(
        events[2],
        json!({"ph": "X", "pid": 1, "tid": 2, "name": name, "ts": 1.001, "dur": 1.999, "args": args})
    );
}

#[test]
fn every_link_is_one_flow_even_if_its_id_is_used_again() {
    let space = build(|builder| {
        let launch = || [("correlation_id", Value::Uint(1))];
        let mut main = builder.host_plane().line(0, "main");
        main.add_event("send", 10..20, produces(1));
        main.add_event("send again", 50..60, produces(1));
        main.add_event("unheard", 61..62, produces(2));
        main.add_event("launch", 70..71, launch());
        main.add_event("raw", 80..81, [("flow", Value::Uint(1 << 2 | 2))]);
        let mut worker = builder.host_plane().line(1, "worker");
        for start in [30, 40, 65] {
            worker.add_event("take", start..start + 1, consumes(1));
        }
        worker.add_event("relay", 82..83, [("flow", Value::Uint(1 << 2 | 3))]);
        worker.add_event("sink", 84..85, [("flow", Value::Uint(1 << 2 | 1))]);
        builder.device_plane("npu").line(0, "stream").add_event("kernel", 90..99, launch());
    });
    let [mut a, mut b] = [space.clone(), space];
    a.set_host_name("a");
    b.set_host_name("b");
    let (events, _) = chrome(&[&a, &b]);
    let mut flows = BTreeMap::<_, Vec<_>>::new();
    of_phase(&events, "sf").for_each(|end| flows.entry(end["id"].as_u64()).or_default().push(nanos(&end["ts"])));
    assert!(
        flows.values().eq([[10, 30], [10, 40], [50, 65], [70, 90], [80, 82], [82, 84]].repeat(2).iter()),
        "{flows:?}"
    );
    assert_eq!(of_phase(&events, "M").last().unwrap()["args"]["name"], "stream");
    assert!(of_phase(&events, "M").any(|event| event["args"]["name"] == "b: /device:CUSTOM:npu"));
}

#[test]
fn counters_sums_and_losses_are_kept_or_said() {
    let counters = build(|builder| {
        for (value, at) in [0.5, f64::INFINITY].into_iter().zip(0..) {
            builder.host_plane().line(0, "_counters_").add_event("load", at..at, [("v", Value::Float(value))]);
        }
        builder.add_lost_events(4);
    });
    let (events, notes) = chrome(&[&counters]);
    assert!(of_phase(&events, "CXi").map(|event| &event["args"]).eq([&json!({"v": 0.5})]));
    assert_eq!(notes, ["Events lost: 4.", "Counter samples left out, since JSON has no NaN or infinity: 1."]);

    let (events, _) = chrome(&[&foreign(vec![vec![aggregated(0, 7, 5000), aggregated(1, 2, 3000)]])]);
    let sums = of_phase(&events, "X").map(|event| (nanos(&event["ts"]), event["args"]["num_occurrences"].as_i64()));
    assert!(sums.eq([(0, Some(7)), (5, Some(2))]));
}

#[test]
fn a_thread_without_a_name_goes_by_its_id_and_a_counter_keeps_its_units() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "");
        tracewright_xplane::internal::set_thread_id(&mut line, Some(4711));
        line.add_event("work", 0..1, []);
        builder.host_plane().add_sample("queue", 0, "requests", 3.0);
    });
    let (events, mut perfetto) = (chrome(&[&space]).0, Vec::new());
    assert_eq!(
        Vec::from_iter(of_phase(&events, "MC").skip(1).map(|event| &event["args"])),
        [&json!({"name": "4711"}), &json!({"requests": 3.0})]
    );
    convert::perfetto([&space], &mut perfetto).unwrap();
    assert!(["4711", "requests"].iter().all(|text| String::from_utf8_lossy(&perfetto).contains(text)));
}

#[test]
fn a_failed_write_is_returned() {
    let space = build(|builder| (0..9999).for_each(|n| builder.host_plane().line(0, "t").add_event("e", n..n + 1, [])));
    assert_eq!(convert::perfetto([&space], &mut [0; 99][..]).unwrap_err().kind(), io::ErrorKind::WriteZero);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_events_come_back_on_tracks_where_they_nest(spans in prop::collection::vec((-9000..9000_i64, 0..6000_i64), 1..40)) {
        let (events, _) = chrome(&[&foreign(vec![spans.iter().map(|&(start, length)| event(0, start, length)).collect()])]);
        let slice = |event: &Json| (nanos(&event["ts"]), nanos(&event["ts"]) + nanos(&event["dur"]), event["tid"].as_u64());
        let slices: Vec<_> = of_phase(&events, "Xi").map(slice).collect();
        for (place, (start, end, track)) in slices.iter().enumerate() {
            for (later_start, later_end, _) in slices[place + 1..].iter().filter(|later| later.2 == *track) {
                prop_assert!(start <= later_start && (later_start >= end || later_end <= end));
            }
        }
        let first = spans.iter().map(|(start, _)| start.div_euclid(1000)).min().unwrap();
        let mut expected: Vec<_> = spans.iter().map(|&(start, length)| (start.div_euclid(1000) - first, (start + length).div_euclid(1000) - first)).collect();
        let mut found: Vec<_> = slices.iter().map(|&(start, end, _)| (start, end)).collect();
        expected.sort_unstable();
        found.sort_unstable();
        prop_assert_eq!(found, expected);
    }
}

#[test]
fn spans_too_deep_for_perfetto_get_a_warning() {
    for (depth, warnings) in [(512, 0), (515, 1)] {
        let space = build(|builder| {
            (0..depth).for_each(|at| builder.host_plane().line(0, "main").add_event("deep", at..2000 - at, []));
        });
        let notes = convert::perfetto([&space], io::sink()).unwrap();
        assert_eq!(notes, chrome(&[&space]).1);
        assert_eq!(
            notes.iter().filter(|note| note.ends_with("Perfetto will not show in their place: 3.")).count(),
            warnings
        );
        assert_eq!(notes.len(), warnings);
    }
}
