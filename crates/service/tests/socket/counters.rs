use std::thread;
use std::time::Duration;

use tracewright_arm_pipe::{ClientPacket, CounterCapture, PacketKind, Selection, ServerPacket};
use tracewright_counters::CounterSpec;
use tracewright_service::{CaptureData, now_ns};

use crate::tool::*;

#[test]
fn a_selection_is_tidied_and_echoed() {
    let service = builder().build();
    let mut tool = Tool::activate(&service, options(false));
    assert_eq!(tool.select(1, &[4, 99, 1, 4]).1, Selection { period_us: 10_000, uids: vec![1, 4, 4] });
    let data = service.capture_data();
    assert_eq!((data.period, data.host_uids), (Duration::from_millis(10), vec![1, 4]));
    assert_eq!(tool.select(10_001, &[]).1, Selection { period_us: 10_001, uids: vec![] });
    assert_eq!(tool.select(0, &[2]), (vec![], Selection { period_us: 0, uids: vec![2] }));

    tool.send(ServerPacket::PeriodicSelection(None));
    assert_eq!(tool.next(), Some(ClientPacket::PeriodicSelection(Selection::default())));
    assert_eq!(service.capture_data(), CaptureData::default());
}

#[test]
fn deltas_add_up_under_concurrent_adds_and_a_level_is_sent_in_every_round() {
    let service = builder().build();
    let registry = service.counter_registry();
    registry.register_category("Host").unwrap();
    let total = registry.register_counter(CounterSpec::delta("Host", "total", "d")).unwrap();
    let level = registry.register_counter(CounterSpec::absolute("Host", "level", "d")).unwrap();
    level.set(3);
    let (mut tool, began) = (Tool::activate(&service, options(false)), now_ns());
    tool.select(10_000, &[total.uid(), level.uid()]);

    let mut packets = thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(|| (0..500_000).for_each(|_| _ = total.add(50_000)))));
        Vec::from([(); 3].map(|()| tool.next().unwrap()))
    });
    service.disconnect();
    packets.extend(std::iter::from_fn(|| tool.next()));
    assert_eq!((sum_of(total.uid(), &packets), total.value()), (50_000_000_000, 50_000_000_000));
    assert!(sum_of(level.uid(), &packets) >= 2 * 3);
    assert!(matches!(&packets[0], ClientPacket::PeriodicCapture(first) if (began..now_ns()).contains(&first.time_ns)));
}

#[test]
fn counters_that_come_later_are_announced_however_many() {
    let service = builder().build();
    let mut tool = Tool::activate(&service, options(false));
    tool.drain();
    let registry = service.counter_registry();
    ["Empty", "Many"].into_iter().for_each(|name| registry.register_category(name).unwrap());
    let uids = Vec::from_iter(
        (0..1000).map(|n| registry.register_counter(CounterSpec::delta("Many", n.to_string(), "d")).unwrap().uid()),
    );
    while tool.next().unwrap() != ClientPacket::CounterDirectory(registry.directory()) {}

    uids.iter().for_each(|&uid| _ = registry.add(uid, 2).unwrap());
    tool.select(10_000, &uids);
    let packets = tool.drain();
    assert!(uids.iter().all(|&uid| sum_of(uid, &packets) == 2));
}

#[test]
fn packets_can_be_sent_by_hand_while_connected() {
    let service = builder().build();
    let (sender, capture) = (service.counter_sender(), CounterCapture { time_ns: 1, values: vec![(4, 9)] });
    assert!(!sender.send_metadata());
    let mut tool = Tool::activate(&service, options(false));
    tool.drain();
    assert!(sender.send_metadata() && sender.send_directory() && sender.send_selection(Selection::default()));
    assert!(sender.send_capture(capture.clone()));
    let packets = [(); 4].map(|()| tool.next().unwrap());
    assert_eq!(
        kinds(&packets[..3]),
        [PacketKind::Metadata, PacketKind::CounterDirectory, PacketKind::PeriodicSelection]
    );
    assert_eq!(packets[3], ClientPacket::PeriodicCapture(capture));
}
