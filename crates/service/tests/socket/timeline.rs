use std::collections::HashMap;

use tracewright_arm_pipe::PacketKind::*;
use tracewright_arm_pipe::well_known::{self, INFERENCE, LAYER, NAME, NETWORK};
use tracewright_arm_pipe::{ClientPacket, EncodeError, Guid, Message, ServerPacket};
use tracewright_guid::StaticGuid;
use tracewright_service::{Network, ProfilingService, State, Workload};

use crate::tool::*;

fn load(service: &ProfilingService, layers: usize) -> (Network, Workload) {
    let mut network = service.network("");
    let mut last = network.layer("", &[]);
    (1..layers).for_each(|_| last = network.layer("relu", &[last]));
    let workload = network.workload(last, "Cpu");
    (network.load(), workload)
}

/// Labels by their text, and other GUIDs by a number in order of appearance.
fn outline(packets: &[ClientPacket]) -> Vec<String> {
    let mut names = HashMap::<Guid, String>::new();
    let mut next = 0..;
    let mut lines = Vec::new();
    for message in messages(packets) {
        match message {
            Message::Label { guid, text } => {
                _ = names.insert(*guid, text.replace(&std::process::id().to_string(), "PID"))
            }
            Message::EventClass { guid, name } => _ = names.insert(*guid, names[name].clone()),
            Message::Entity(guid) => _ = names.insert(*guid, next.next().unwrap().to_string()),
            Message::Event { guid, .. } => _ = names.insert(*guid, "event".into()),
            Message::Relationship { head, tail, attribute, .. } => {
                lines.push([head, attribute, tail].map(|guid| &*names[guid]).join(" "))
            }
            _ => unreachable!(),
        }
    }
    lines
}

#[test]
fn a_network_and_its_inference_are_described_as_arm_nn_describes_them() {
    let service = builder().build();
    let mut tool = Tool::activate(&service, options(true));
    let (network, workload) = load(&service, 2);
    drop(network.inference().execute(workload));
    drop(network);

    let packets = tool.drain();
    assert_eq!(kinds(&packets[..2]), [CounterDirectory, TimelineDirectory]);
    assert_eq!(packets[2], ClientPacket::TimelineMessages(well_known::messages()));
    let expected = "0 type network, 0 start_of_life event, 0 processId PID, \
        1 name <Unnamed>, 1 type layer, 0 child 1, 2 name relu, 2 type layer, 0 child 2, 1 connection 2, \
        3 type workload, 3 backendId Cpu, 2 child 3, \
        4 type inference, 0 execution_of 4, 4 start_of_life event, \
        5 type workload_execution, 4 child 5, 3 execution_of 5, 5 start_of_life event, 5 end_of_life event, \
        4 end_of_life event, 0 end_of_life event";
    assert_eq!(outline(&packets).join(", "), expected);
    assert_eq!([0, 1, 4].map(|uid| service.counter_registry().value(uid).unwrap()), [1; 3]);
}

#[test]
fn each_activation_sends_what_is_loaded_and_nothing_is_sent_between() {
    let service = builder().structure_reporter(|writer| writer.tag(StaticGuid::of("own"), NAME, "reported")).build();
    let options = options(false);
    let mut tool = Tool::activate(&service, options.clone());
    let (network, _) = load(&service, 100);
    drop(load(&service, 1));
    let mut bodies = Vec::new();
    for _ in 0..2 {
        drop(network.inference());
        assert_eq!((messages(&tool.drain()).count(), service.is_timeline_enabled()), (0, false));
        tool.send(ServerPacket::ActivateTimeline);
        let packets = tool.drain();
        assert_eq!(
            (packets[0].kind(), count_of(NETWORK, &packets), count_of(LAYER, &packets)),
            (TimelineDirectory, 1, 100)
        );
        assert!(messages(&packets).any(|message| matches!(message, Message::Label { text, .. } if text == "reported")));
        bodies.push(packets[..packets.len() - 1].to_vec());

        tool.send(ServerPacket::ActivateTimeline);
        service.configure(options.clone()).unwrap();
        drop(network.inference());
        assert_eq!((kinds(&tool.drain()), service.is_timeline_enabled()), (vec![TimelineMessages], true));
        tool.send(ServerPacket::DeactivateTimeline);
        assert_eq!(tool.drain(), []);
    }
    assert_eq!(bodies[0], bodies[1]);
}

#[test]
fn a_tools_first_activation_gets_everything_though_the_timeline_was_on() {
    let service = builder().build();
    let mut tool = Tool::activate(&service, options(true));
    let _loaded = load(&service, 1);
    for networks in [1, 1, 0] {
        assert_eq!(count_of(NETWORK, &tool.drain()), networks);
        tool.send(ServerPacket::ActivateTimeline);
    }
}

#[test]
fn a_writer_sends_on_commit_or_when_full_and_refuses_what_is_not_ascii() {
    let service = builder().build();
    let mut tool = Tool::activate(&service, options(true));
    let (mut writer, _) = (service.timeline_writer(), tool.drain());
    let label = Message::Label { guid: Guid::from_bits(1), text: "é".into() };
    assert!(matches!(writer.write(label), Err(EncodeError::NotAscii(_))));
    (0..400).for_each(|_| writer.write(Message::Entity(service.guid_generator().next().into())).unwrap());
    assert_eq!(messages(&tool.drain()).count(), 4088 / 12);
    writer.commit();
    assert_eq!(messages(&tool.drain()).count(), 400 - 4088 / 12);
}

#[test]
fn a_stalled_tool_holds_up_nothing_and_each_packet_is_delivered_or_counted() {
    let (service, mut options) = (builder().build(), options(true));
    options.queue_bytes = 50_000;
    let (mut tool, (network, workload)) = (Tool::activate(&service, options), load(&service, 1));
    let infer = || (0..20_000).for_each(|_| drop(network.inference().execute(workload)));

    infer();
    let dropped = service.dropped_packets();
    assert!(dropped > 10_000, "{dropped}");
    let _loaded_meanwhile = load(&service, 500);
    let packets = tool.drain();
    assert_eq!(count_of(INFERENCE, &packets) as u64 + dropped, 20_000);
    assert!(count_of(LAYER, &packets) > 500);

    let before = service.dropped_packets();
    infer();
    service.disconnect();
    assert_eq!(service.state(), State::NotConnected);
    let delivered = count_of(INFERENCE, &Vec::from_iter(std::iter::from_fn(|| tool.next())));
    // The service's reports of the drops, one a second, are dropped too.
    let reports = delivered as u64 + service.dropped_packets() - before - 20_000;
    assert!(reports < PATIENCE.as_secs(), "{reports}");
}
