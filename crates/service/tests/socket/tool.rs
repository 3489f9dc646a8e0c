//! A tool on a socket of its own, which makes gatord's demands of every packet.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{process, thread};

use tracewright_arm_pipe::*;
use tracewright_counters::CounterRegistry;
use tracewright_service::{ProfilingOptions, ProfilingService, ServiceBuilder, State};

/// Only so that a failure does not hang.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn builder() -> ServiceBuilder {
    ProfilingService::builder().counters(&CounterRegistry::new())
}

pub fn eventually(is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}

/// With a socket name that nothing else has.
pub fn options(timeline_enabled: bool) -> ProfilingOptions {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let mut options = ProfilingOptions::default();
    options.socket_name = format!("tracewright-test-{}-{}", process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    (options.enable_profiling, options.timeline_enabled) = (true, timeline_enabled);
    options
}

pub fn listen(options: &ProfilingOptions) -> UnixListener {
    let padded = format!("{:\0<107}", options.socket_name);
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(padded).unwrap()).unwrap()
}

pub struct Tool {
    pub socket: UnixStream,
    pub received: Vec<u8>,
    decoder: ClientDecoder,
}

impl Tool {
    pub fn accept(listener: &UnixListener) -> Self {
        let (socket, _) = listener.accept().unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, received: Vec::new(), decoder: ClientDecoder::new() }
    }

    /// Connects a service and acks it. Nothing has been read yet.
    pub fn activate(service: &ProfilingService, options: ProfilingOptions) -> Self {
        let listener = listen(&options);
        assert_eq!(service.configure(options).unwrap(), State::WaitingForAck);
        let mut tool = Self::accept(&listener);
        tool.send(ServerPacket::ConnectionAck);
        assert!(service.wait_until_active(PATIENCE));
        tool
    }

    pub fn send(&mut self, command: ServerPacket) {
        let mut bytes = Vec::new();
        command.encode(ByteOrder::Little, &mut bytes).unwrap();
        self.socket.write_all(&bytes).unwrap();
    }

    /// `None` when the service has closed the connection.
    pub fn next(&mut self) -> Option<ClientPacket> {
        loop {
            if let Some(packet) = self.decoder.next_packet().unwrap() {
                check(&packet);
                return Some(packet);
            }
            let mut buffer = [0; 4096];
            let count = Some(self.socket.read(&mut buffer).unwrap()).filter(|&count| count > 0)?;
            self.decoder.push(&buffer[..count]);
            self.received.extend(&buffer[..count]);
        }
    }

    /// Selects, and returns the packets before the echo, metadata aside, and then the echo.
    pub fn select(&mut self, period_us: u32, uids: &[u16]) -> (Vec<ClientPacket>, Selection) {
        self.send(ServerPacket::PeriodicSelection(Some(Selection { period_us, uids: uids.into() })));
        let mut before = Vec::new();
        loop {
            match self.next().unwrap() {
                ClientPacket::PeriodicSelection(echo) => return (before, echo),
                ClientPacket::Metadata(_) => {}
                packet => before.push(packet),
            }
        }
    }

    /// All that the service has to say to the commands so far. It stops any sampling.
    pub fn drain(&mut self) -> Vec<ClientPacket> {
        self.select(0, &[]).0
    }
}

fn check(packet: &ClientPacket) {
    match packet {
        ClientPacket::Metadata(metadata) => {
            assert_eq!((metadata.pid, metadata.version, metadata.packet_versions.len()), (process::id(), 1 << 22, 13));
            assert!(metadata.packet_versions.iter().all(|&(_, version)| version == 1 << 22));
        }
        ClientPacket::CounterDirectory(Directory { devices, counter_sets, counters, .. }) => {
            let devices: Vec<_> = devices.iter().map(|device| device.uid).collect();
            let sets: Vec<_> = counter_sets.iter().map(|set| set.uid).collect();
            assert!(are_unique(devices.iter().chain(&sets)) && are_unique(counters.iter().flat_map(CounterInfo::uids)));
            assert!(are_unique(counters.iter().map(|counter| (&counter.category, &counter.name))));
            assert!(counters.iter().filter_map(|counter| counter.device).all(|uid| devices.contains(&uid)));
            assert!(counters.iter().filter_map(|counter| counter.counter_set).all(|uid| sets.contains(&uid)));
        }
        ClientPacket::TimelineMessages(messages) => {
            assert!(messages.iter().map(|message| message.encoded_len().unwrap()).sum::<usize>() <= 4088);
        }
        _ => {}
    }
}

fn are_unique<T: Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.all(|item| seen.insert(item))
}

pub fn kinds(packets: &[ClientPacket]) -> Vec<PacketKind> {
    packets.iter().map(ClientPacket::kind).collect()
}

pub fn sum_of(uid: u16, packets: &[ClientPacket]) -> u64 {
    let values = packets.iter().flat_map(|packet| match packet {
        ClientPacket::PeriodicCapture(capture) => &capture.values[..],
        _ => &[],
    });
    values.filter(|&&(known, _)| known == uid).map(|&(_, value)| u64::from(value)).sum()
}

pub fn messages(packets: &[ClientPacket]) -> impl Iterator<Item = &Message> {
    packets.iter().flat_map(|packet| match packet {
        ClientPacket::TimelineMessages(messages) => &messages[..],
        _ => &[],
    })
}

/// How often an entity of this type was declared.
pub fn count_of(kind: well_known::Label, packets: &[ClientPacket]) -> usize {
    let is_typed = |message: &&Message| matches!(message, Message::Relationship { kind: RelationshipKind::Label, tail, .. } if *tail == kind.guid.into());
    messages(packets).filter(is_typed).count()
}
