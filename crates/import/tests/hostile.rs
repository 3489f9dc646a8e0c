//! Input that is wrong, endless or random gets an error or a profile, and never a panic.

use std::io::{self, Read};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tracewright_analysis::{Slowest, Summary, convert};
use tracewright_import::internal::{Depth, is_json, skim};
use tracewright_import::read;
use tracewright_xplane::Space;

fn refusal(input: impl Read) -> String {
    read(input).unwrap_err().to_string()
}

#[test]
fn wrong_files_are_refused_with_their_cause() {
    for (file, cause) in [
        (r#"[{"ph" "X"}]"#, "damaged at byte 7, where a colon should be"),
        (r#"[{"ph":"i","name":"a","ts":1}] [{}]"#, "at byte 31, where the end of the one trace"),
        (r#"{"vocab": {"a": 1}}"#, "no Chrome trace: it has no array `traceEvents`"),
        (r#"{"shared": {}, "profiles": []}"#, "speedscope"),
        ("[1, 2]", "no element has a `ph`"),
        (r#"{"traceEvents": [{"ph":"X"}]}"#, "no event that can be used. Events that could not be used: 1"),
        ("", "no Chrome trace"),
    ] {
        assert!(refusal(file.as_bytes()).contains(cause), "{file}: {}", refusal(file.as_bytes()));
    }
}

#[test]
fn endless_input_ends_at_a_limit() {
    let endless = |start: &'static str, byte| refusal(start.as_bytes().chain(io::repeat(byte)));
    assert!(endless("[", b'[').contains("deeper than the limit of 128"));
    assert!(endless(r#"[{"name":""#, b'a').contains("the value at byte 1 is longer than the limit"));
}

#[test]
fn an_event_is_whole_wherever_the_buffer_ends() {
    let event = r#"{"ph":"X","name":"a\"b","ts":12.5,"dur":100,"args":{"shape":[[1,"]"]]}}"#;
    for before_end in 0..event.len() + 2 {
        let space = read(format!("[{}{event}]", " ".repeat((128 << 10) - before_end)).as_bytes()).unwrap();
        let events: Vec<_> = space.planes()[0].lines().flat_map(|line| line.events()).collect();
        let found: Vec<_> = events.iter().map(|event| (event.name(), event.offset_ps(), event.duration_ps())).collect();
        assert_eq!(found, [("a\"b", 12_500_000, 100_000_000)]);
        assert!(events[0].arguments().eq([("shape", r#"[[1,"]"]]"#.into())]));
    }
}

#[test]
fn an_xspace_whose_first_length_is_a_bracket_is_no_json() {
    assert!(!is_json(b"\n[\x12\x09/host:CPU") && !is_json(b"\n{\x08\x01"));
    assert!(is_json(b"\n[\n{") && is_json(b"\xef\xbb\xbf {\"") && is_json(b"[1"));
}

fn event() -> impl Strategy<Value = String> {
    let one_of = |choices: &'static [&'static str]| prop::sample::select(choices);
    let time =
        || one_of(&["0", "1", "2.5", "7", "-3", "1e15", "9223372036854775", "-9223372036854775", "\"4\"", "nan"]);
    let phase = one_of(&["X", "X", "X", "B", "E", "b", "e", "i", "C", "M", "s"]);
    let category = one_of(&["", "cpu_op", "cuda_runtime", "kernel", "gpu_memcpy", "gpu_user_annotation", "Session"]);
    let name = one_of(&["a", "nccl", "ProfilerStep#1", "ProfilerStep#2", "model_run", "thread_name", "process_name"]);
    let arguments = one_of(&[
        "",
        r#""correlation":1,"device":0"#,
        r#""group_id":"1","step_name":"1""#,
        r#""group_id":1,"_r":1,"_p":1,"_c":1"#,
        r#""name":"/device:GPU:0""#,
        r#""name":"Steps","tracewright_sibling_of":1"#,
    ]);
    (phase, category, name, 0..2, 0..3, time(), time(), arguments).prop_map(|(ph, cat, name, pid, tid, ts, dur, args)| {
        format!(r#"{{"ph":"{ph}","cat":"{cat}","name":"{name}","pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur},"args":{{{args}}}}}"#)
    })
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_trace_with_any_damage_is_refused_or_can_be_used(
        events in prop::collection::vec(event(), 0..24),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..3),
    ) {
        let mut trace = format!(r#"{{"traceEvents":[{}],"baseTimeNanoseconds":1000000000000000000}}"#, events.join(",")).into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut trace) = byte;
        }
        let _ = skim(&*trace, Depth::StartAndRank);
        if let Ok(space) = read(&*trace) {
            let mut file = Vec::new();
            space.write_to(&mut file).unwrap();
            let summary = Summary::of(&Space::decode(file).unwrap());
            prop_assert!(summary.devices.iter().all(|device| device.busy_ps + device.idle_ps == device.window_ps));
            prop_assert!(!summary.to_string().is_empty());
            prop_assert_eq!(Slowest::of(&space).is_ok(), !summary.steps.is_empty());
            convert::chrome([&space], io::sink()).unwrap();
        }
    }
}
