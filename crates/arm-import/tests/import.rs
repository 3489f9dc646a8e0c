//! Streams as Arm NN sends them, with its quirks, and as they are after damage.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_arm_import::{ImportError, Importer, read};
use tracewright_arm_pipe::*;
use tracewright_counters::{CounterRegistry, CounterSpec};
use tracewright_xplane::{Space, Value};

const PID: u64 = 7;

/// A timeline from a platform whose hashes are not ours.
#[derive(Default)]
struct Timeline(Vec<Message>);

fn guid(number: u64) -> Guid {
    Guid::from_bits(number)
}

impl Timeline {
    fn label(&mut self, text: &str) -> Guid {
        let guid =
            guid(text.bytes().fold(1, |hash: u64, byte| hash.wrapping_mul(131).wrapping_add(byte.into())) | 1 << 63);
        self.0.push(Message::Label { guid, text: text.into() });
        guid
    }

    fn relate(&mut self, kind: RelationshipKind, head: u64, tail: Guid, attribute: Guid) {
        self.0.push(Message::Relationship { kind, guid: guid(0), head: guid(head), tail, attribute });
    }

    fn tag(&mut self, entity: u64, attribute: &str, text: &str) {
        let (attribute, text) = (self.label(attribute), self.label(text));
        self.relate(RelationshipKind::Label, entity, text, attribute);
    }

    fn keep(&mut self, head: u64, tail: u64, attribute: &str) {
        let attribute = self.label(attribute);
        self.relate(RelationshipKind::Retention, head, guid(tail), attribute);
    }

    fn event(&mut self, entity: u64, class: &str, time_ns: u64, thread: u64) {
        let (name, event) = (self.label(class), guid(1_000_000 + self.0.len() as u64));
        let class = guid(name.to_bits() ^ 1);
        self.0.extend([
            Message::EventClass { guid: class, name },
            Message::Event { time_ns: 5000 + time_ns, thread, guid: event },
        ]);
        self.relate(RelationshipKind::Execution, entity, event, class);
    }

    /// Network 100, whose layer n has the workload 10 + n.
    fn network(names: &[&str], lists_all_under_each: bool) -> Self {
        let (mut timeline, count) = (Self::default(), names.len() as u64);
        timeline.tag(100, "type", "network");
        for (name, layer) in names.iter().zip(0..) {
            timeline.tag(layer, "name", name);
            timeline.tag(layer, "type", "layer");
            timeline.keep(100, layer, "child");
            for workload in if lists_all_under_each { 10..10 + count } else { 10 + layer..11 + layer } {
                timeline.tag(workload, "type", "workload");
                timeline.tag(workload, "backendId", "CpuRef");
                timeline.keep(layer, workload, "child");
            }
        }
        timeline
    }

    /// Runs workload 10 + n on `threads[n]`, for 10 ns each.
    fn inference(&mut self, start: u64, threads: &[u64], ends: bool) {
        let inference = 1000 + start;
        self.tag(inference, "type", "inference");
        self.keep(100, inference, "execution_of");
        self.event(inference, "start_of_life", start, PID);
        for (&thread, n) in threads.iter().zip(0..) {
            let execution = inference + 1 + n;
            self.tag(execution, "type", "workload_execution");
            self.keep(inference, execution, "child");
            self.keep(10 + n, execution, "execution_of");
            self.event(execution, "start_of_life", start + 10 * n, thread);
            self.event(execution, "end_of_life", start + 10 * n + 10, thread);
        }
        if ends {
            self.event(inference, "end_of_life", start + 50, PID);
        }
    }

    fn bytes(&self) -> Vec<u8> {
        stream(self.0.chunks(7).map(|messages| ClientPacket::TimelineMessages(messages.into())))
    }
}

fn stream(packets: impl IntoIterator<Item = ClientPacket>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let all = [ClientPacket::Metadata(Metadata::new(PID as u32, "app"))].into_iter().chain(packets);
    all.for_each(|packet| packet.encode(ByteOrder::Big, &mut bytes).unwrap());
    bytes
}

fn stat((key, stat): (&str, Value<'_>)) -> String {
    match stat {
        Value::Int(number) => format!(" {key}={number}"),
        Value::Float(number) => format!(" {key}={number}"),
        Value::Text(text) => format!(" {key}={text}"),
        other => panic!("{other:?}"),
    }
}

fn outline(space: &Space) -> Vec<String> {
    let events = space.planes()[0].lines().flat_map(|line| line.events().map(move |event| (line.name(), event)));
    let describe = |(line, event): (&str, tracewright_xplane::Event<'_>)| {
        let stats: String = event.arguments().map(stat).collect();
        format!("{line}: {} {}+{}{stats}", event.name(), event.offset_ps() / 1000, event.duration_ps() / 1000)
    };
    events.map(describe).collect()
}

fn two_inferences(lists_all_under_each: bool) -> Timeline {
    let mut timeline = Timeline::network(&["conv", "<Unnamed>", r"\u{3b2}"], lists_all_under_each);
    timeline.inference(0, &[PID; 3], true);
    timeline.inference(100, &[PID, 8], true);
    timeline
}

#[test]
fn inferences_are_steps_and_executions_have_their_layers_names() {
    let expected = [
        "main 7: inference 0+50 _r=-1 step_num=0",
        "main 7: conv 0+10 backend=CpuRef",
        "main 7: layer 2 10+10 backend=CpuRef",
        "main 7: β 20+10 backend=CpuRef",
        "main 7: inference 100+50 _r=-1 step_num=1 _pt=0 _p=1100",
        "main 7: conv 100+10 backend=CpuRef",
        "thread 8: layer 2 110+10 backend=CpuRef _ct=0 _c=1100",
    ];
    let mut both = two_inferences(false);
    both.0.extend(Timeline::network(&["conv", "<Unnamed>", r"\u{3b2}"], true).0);
    for timeline in [two_inferences(false), two_inferences(true), both] {
        let space = read(&timeline.bytes()[..]).unwrap();
        assert_eq!(outline(&space), expected);
        assert_eq!((space.host_name(), space.warnings().len(), space.started()), (Some("app"), 0, None));
    }
}

#[test]
fn what_is_unfinished_is_clipped_or_counted_and_the_rest_is_shown() {
    let mut timeline = Timeline::network(&["conv"], false);
    timeline.tag(100, "name", "mlp");
    timeline.event(100, "start_of_life", 0, PID);
    timeline.inference(10, &[PID], false);
    timeline.inference(100, &[], false);
    timeline.tag(50, "type", "upload");
    [("start_of_life", 200), ("stall", 205), ("end_of_life", 210)]
        .into_iter()
        .for_each(|(class, at)| timeline.event(50, class, at, PID));
    let space = read(&[timeline.bytes(), vec![0x0b, 0xad, 0, 0, 0, 0, 0, 0, 1, 2, 3]].concat()[..]).unwrap();
    let expected = [
        "main 7: load 0+0 network=mlp",
        "main 7: mlp 10+10 _r=-1 step_num=0 open_at_stop=1",
        "main 7: conv 10+10 backend=CpuRef",
        "main 7: upload 200+10",
        "main 7: stall 205+0 of=upload",
    ];
    assert_eq!(outline(&space), expected);
    assert_eq!((space.lost_events(), space.clipped_spans(), space.warnings().len()), (1, 1, 4));
    assert!(
        space.warnings()[0].ends_with("it ends 3 bytes into a packet.") && space.warnings()[1].contains("0x0bad0000")
    );
}

#[test]
fn a_load_from_long_before_does_not_stretch_the_profile() {
    let mut timeline = Timeline::network(&[], false);
    timeline.event(100, "start_of_life", 0, PID);
    timeline.inference(86_400_000_000_000, &[], true);
    let expected = ["main 7: inference 0+50 _r=-1 step_num=0", "main 7: load 0+0 seconds_earlier=86400"];
    assert_eq!(outline(&read(&timeline.bytes()[..]).unwrap()), expected);
}

#[test]
fn deltas_are_added_up_and_a_uid_may_change_hands() {
    let directory = |name| {
        let registry = CounterRegistry::new();
        registry.register_category("c").unwrap();
        registry.register_counter(CounterSpec::delta("c", name, "d").uid(0).cores(2).units("ops")).unwrap();
        registry.register_counter(CounterSpec::absolute("c", "level", "d").uid(2).multiplier(0.5)).unwrap();
        ClientPacket::CounterDirectory(registry.directory())
    };
    let capture =
        |time_ns, values: &[_]| ClientPacket::PeriodicCapture(CounterCapture { time_ns, values: values.into() });
    let packets = [
        capture(10, &[(1, u32::MAX), (2, 3), (9, 4)]),
        directory("old"),
        capture(20, &[(1, 1), (2, 5)]),
        directory("new"),
        capture(30, &[(1, 6)]),
    ];
    let space = read(&stream(packets)[..]).unwrap();
    let expected = [
        "c/old (core 1) 0+0 ops=4294967295",
        "c/level 0+0 value=1.5",
        "counter 9 0+0 value=4",
        "c/old (core 1) 10+0 ops=4294967296",
        "c/level 10+0 value=2.5",
        "c/new (core 1) 20+0 ops=6",
    ];
    assert_eq!(outline(&space), expected.map(|sample| format!("_counters_: {sample}")));
    assert_eq!(space.warnings().len(), 1);
}

#[test]
fn a_stream_without_metadata_is_an_error_and_an_empty_one_says_so() {
    assert!(matches!(read(&b"something else entirely"[..]), Err(ImportError::Decode(DecodeError::NoMetadata))));
    assert!(matches!(read(&stream([])[..30]), Err(ImportError::Decode(DecodeError::Truncated(30)))));
    assert!(read(&stream([])[..]).unwrap().warnings()[0].starts_with("The program sent no inference"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn order_repeats_and_pieces_change_nothing(
        messages in {
            let mut timeline = Timeline::network(&["conv", "relu"], false);
            timeline.inference(0, &[PID, 8], true);
            (Just(timeline.0.clone()), Just([timeline.0.clone(), timeline.0].concat()).prop_shuffle())
        },
        piece in 1..500_usize,
    ) {
        let mut importer = Importer::live();
        Timeline(messages.1).bytes().chunks(piece).for_each(|piece| importer.push(piece, |_| ()).unwrap());
        let space = importer.finish().unwrap();
        prop_assert_eq!(outline(&space), outline(&read(&Timeline(messages.0).bytes()[..]).unwrap()));
        prop_assert!(space.warnings().is_empty() && space.started().is_some());
    }

    #[test]
    fn any_damage_after_the_metadata_still_gives_a_profile(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..30)) {
        let (mut bytes, hello) = (two_inferences(true).bytes(), stream([]).len());
        for (at, byte) in damage {
            *at.get_mut(&mut bytes[hello..]) = byte;
        }
        let mut file = Vec::new();
        read(&bytes[..]).unwrap().write_to(&mut file).unwrap();
        prop_assert!(Space::decode(file).is_ok());
    }
}
