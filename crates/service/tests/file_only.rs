//! The service with no socket.

use std::fs;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tracewright_arm_pipe::PacketKind::*;
use tracewright_arm_pipe::{
    ByteOrder, ClientDecoder, ClientPacket, PacketKind, Selection, ServerDecoder, ServerPacket,
};
use tracewright_counters::{CounterRegistry, CounterSpec};
use tracewright_service::{LocalPacketHandler, ProfilingOptions, ProfilingService, State};

const PATIENCE: Duration = Duration::from_secs(60);

fn activate(change: impl FnOnce(&mut ProfilingOptions)) -> ProfilingService {
    let (service, mut options) =
        (ProfilingService::builder().counters(&CounterRegistry::new()).build(), ProfilingOptions::default());
    (options.enable_profiling, options.timeline_enabled, options.file_only) = (true, true, true);
    change(&mut options);
    assert_eq!(service.configure(options).unwrap(), State::Active);
    service
}

#[test]
fn it_acks_itself_and_the_files_hold_each_side() {
    let folder = tempfile::tempdir().unwrap();
    let [sent, received] = ["sent", "received"].map(|name| folder.path().join(name));
    let service = activate(|options| {
        (options.outgoing_capture_file, options.incoming_capture_file) = (Some(sent.clone()), Some(received.clone()));
    });
    drop(service.network("net").load());
    drop(service);

    let (mut client, mut server) = (ClientDecoder::new(), ServerDecoder::new(ByteOrder::Little));
    client.push(&fs::read(sent).unwrap());
    server.push(&fs::read(received).unwrap());
    let mut kinds = Vec::from_iter(std::iter::from_fn(|| client.next_packet().unwrap()).map(|packet| packet.kind()));
    kinds.dedup();
    assert_eq!(
        (kinds, client.finish()),
        (vec![Metadata, CounterDirectory, TimelineDirectory, TimelineMessages], Ok(()))
    );
    assert_eq!(server.next_packet(), Ok(Some(ServerPacket::ConnectionAck)));
}

#[test]
fn a_capture_period_gets_every_counter_however_late_and_a_new_file_takes_over() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
    let mut chosen = None;
    let service = activate(|options| {
        (options.outgoing_capture_file, options.capture_period) = (Some(first.clone()), Some(PATIENCE));
        chosen = Some(options.clone());
    });
    service.counter_registry().register_category("Late").unwrap();
    let late = service.counter_registry().register_counter(CounterSpec::delta("Late", "late", "d")).unwrap();
    late.add(7);
    let mut options = chosen.unwrap();
    options.outgoing_capture_file = Some(second.clone());
    service.configure(options).unwrap();
    late.add(2);
    service.disconnect();

    let sum_in = |file| {
        let (mut decoder, mut sum) = (ClientDecoder::new(), 0);
        decoder.push(&fs::read(file).unwrap());
        while let Some(packet) = decoder.next_packet().unwrap() {
            let ClientPacket::PeriodicCapture(capture) = packet else { continue };
            sum += capture.values.iter().filter(|(uid, _)| *uid == late.uid()).map(|(_, value)| value).sum::<u32>();
        }
        sum
    };
    assert_eq!([first, second].map(sum_in), [7, 2]);
}

/// Selects the count of inferences, and passes on each capture.
struct Selector(Mutex<mpsc::Sender<u32>>);

impl LocalPacketHandler for Selector {
    fn kinds(&self) -> &[PacketKind] {
        &[CounterDirectory, PeriodicCapture]
    }

    fn handle(&self, packet: &ClientPacket) -> Vec<ServerPacket> {
        let ClientPacket::PeriodicCapture(capture) = packet else {
            assert_eq!(packet.kind(), CounterDirectory);
            return vec![ServerPacket::PeriodicSelection(Some(Selection { period_us: 1, uids: vec![4] }))];
        };
        self.0.lock().unwrap().send(capture.values[0].1).unwrap();
        Vec::new()
    }
}

struct Faulty;

impl LocalPacketHandler for Faulty {
    fn handle(&self, _: &ClientPacket) -> Vec<ServerPacket> {
        panic!("a faulty handler")
    }
}

#[test]
fn a_handler_gets_its_kinds_and_may_select_beside_one_that_panics() {
    let (sender, values) = mpsc::channel();
    let service =
        activate(|options| options.local_packet_handlers = vec![Arc::new(Faulty), Arc::new(Selector(sender.into()))]);
    let (network, first) = (service.network("").load(), values.recv_timeout(PATIENCE).unwrap());
    (0..3).for_each(|_| drop(network.inference()));
    service.disconnect();
    assert_eq!(first + values.try_iter().sum::<u32>(), 3);
    assert_eq!(service.last_problem().unwrap(), "a local packet handler failed: it panicked");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported_and_its_packets_are_counted() {
    let service = activate(|options| options.outgoing_capture_file = Some("/dev/full".into()));
    service.disconnect();
    assert!(service.last_problem().unwrap().starts_with("the capture file /dev/full ends here: No space"));
    assert!(service.dropped_packets() >= 4);
}
