//! Round trips, and streams that are split, cut, damaged or out of order.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_arm_pipe::ByteOrder::{Big, Little};
use tracewright_arm_pipe::*;
use tracewright_counters::{CounterRegistry, CounterSpec};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: both calls go to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: it came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn directory() -> Directory {
    let registry = CounterRegistry::new();
    ["Npu", "Empty"].into_iter().for_each(|name| registry.register_category(name).unwrap());
    let device = registry.register_device("NPU 0", 2).unwrap();
    let set = registry.register_counter_set("set", 3).unwrap();
    let busy = CounterSpec::delta("Npu", "Busy", "Cycles").device(&device).counter_set(&set).units("cycles");
    registry.register_counter(busy).unwrap();
    registry.register_counter(CounterSpec::absolute("Npu", "Depth", "Jobs").multiplier(0.5)).unwrap();
    registry.directory()
}

fn messages() -> impl Strategy<Value = Message> {
    let guid = || any::<u64>().prop_map(Guid::from_bits);
    let kind = prop::sample::select(
        &[RelationshipKind::Retention, RelationshipKind::Execution, RelationshipKind::Data, RelationshipKind::Label][..],
    );
    prop_oneof![
        (guid(), "[\x01-\x7f]{0,9}").prop_map(|(guid, text)| Message::Label { guid, text }),
        guid().prop_map(Message::Entity),
        (guid(), guid()).prop_map(|(guid, name)| Message::EventClass { guid, name }),
        (kind, [guid(), guid(), guid(), guid()]).prop_map(|(kind, [guid, head, tail, attribute])| {
            Message::Relationship { kind, guid, head, tail, attribute }
        }),
        (any::<u64>(), any::<u32>(), guid()).prop_map(|(time_ns, id, guid)| Message::Event {
            time_ns,
            thread: id.into(),
            guid
        }),
    ]
}

/// Metadata, and then packets in any order.
fn streams() -> impl Strategy<Value = Vec<ClientPacket>> {
    let uids = || prop::collection::vec(any::<u16>(), 0..5);
    let capture = || {
        (any::<u64>(), prop::collection::vec(any::<(u16, u32)>(), 0..5))
            .prop_map(|(time_ns, values)| CounterCapture { time_ns, values })
    };
    let job = || (any::<u64>(), capture()).prop_map(|(object_id, capture)| JobCapture { object_id, capture });
    let layouts = |is_short| {
        let mut layouts = TimelineDirectory::standard();
        layouts.is_short = is_short;
        ClientPacket::TimelineDirectory(layouts)
    };
    let packet = prop_oneof![
        Just(hello()),
        Just(ClientPacket::CounterDirectory(directory())),
        Just(ClientPacket::CounterDirectory(Directory::default())),
        (any::<u32>(), uids())
            .prop_map(|(period_us, uids)| ClientPacket::PeriodicSelection(Selection { period_us, uids })),
        prop::option::of(uids().prop_map(|uids| JobSelection { object_id: 7, uids }))
            .prop_map(ClientPacket::PerJobSelection),
        capture().prop_map(ClientPacket::PeriodicCapture),
        job().prop_map(ClientPacket::PreJobCapture),
        job().prop_map(ClientPacket::PostJobCapture),
        any::<bool>().prop_map(layouts),
        prop::collection::vec(messages(), 0..6).prop_map(ClientPacket::TimelineMessages),
    ];
    prop::collection::vec(packet, 0..8).prop_map(|packets| [vec![hello()], packets].concat())
}

fn hello() -> ClientPacket {
    ClientPacket::Metadata(Metadata::new(42, "host"))
}

fn encode(packets: &[ClientPacket], order: ByteOrder) -> Vec<u8> {
    let mut bytes = Vec::new();
    packets.iter().for_each(|packet| packet.encode(order, &mut bytes).unwrap());
    bytes
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Every packet and error, up to the first that is fatal.
fn decode(bytes: &[u8], piece: usize) -> Vec<Result<ClientPacket, DecodeError>> {
    let (mut decoder, mut results) = (ClientDecoder::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        decoder.push(piece);
        while let Some(result) = decoder.next_packet().transpose() {
            if result.as_ref().is_err_and(DecodeError::is_fatal) {
                break;
            }
            results.push(result);
        }
    }
    results.extend(decoder.finish().err().map(Err));
    results
}

fn after_hello(bytes: &[u8]) -> Vec<Result<ClientPacket, DecodeError>> {
    decode(&[&encode(&[hello()], Little), bytes].concat(), 1 << 20).split_off(1)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn packets_come_back_in_any_pieces_and_either_order(packets in streams(), is_big: bool, piece in 1..300_usize) {
        let bytes = encode(&packets, if is_big { Big } else { Little });
        prop_assert_eq!(decode(&bytes, piece), packets.into_iter().map(Ok).collect::<Vec<_>>());
    }

    #[test]
    fn a_cut_stream_keeps_its_whole_packets(packets in streams(), cut: prop::sample::Index) {
        let bytes = encode(&packets, Little);
        let cut = cut.index(bytes.len());
        let whole = (0..packets.len()).rfind(|&count| encode(&packets[..count], Little).len() <= cut).unwrap();
        let rest = cut - encode(&packets[..whole], Little).len();
        let expected = packets[..whole].iter().cloned().map(Ok).chain((rest > 0).then_some(Err(DecodeError::Truncated(rest))));
        prop_assert_eq!(decode(&bytes[..cut], 64), expected.collect::<Vec<_>>());
    }

    #[test]
    fn damage_costs_no_more_memory_than_the_bytes_that_came(
        packets in streams(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..64_u32, any::<u32>(), Just(0x00ff_ffff), Just(0xffff_0000)]), 1..4),
    ) {
        let mut bytes = encode(&packets, Little);
        for (at, word) in damage {
            let at = at.index(bytes.len() - 3);
            bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
        }
        let before = ALLOCATED.get();
        prop_assert!(!decode(&bytes, 4096).is_empty());
        let mut commands = ServerDecoder::new(Little);
        commands.push(&bytes);
        while commands.next_packet().map_or_else(|error| !error.is_fatal(), |packet| packet.is_some()) {}
        prop_assert!(ALLOCATED.get() - before < 64 * bytes.len());
    }

    #[test]
    fn any_text_can_be_a_label_and_comes_back(text in r"(\\|u|\{|\}|e9|5c|é|注|\x00|\\u\{){0,8}") {
        let label = Message::Label { guid: Guid::from_bits(0), text: escape(&text).into() };
        prop_assert!(label.encoded_len().is_ok());
        prop_assert_eq!(unescape(&escape(&text)), text);
    }

    #[test]
    fn a_message_knows_its_length(message in messages()) {
        prop_assert_eq!(message.encoded_len(), Ok(encode(&[ClientPacket::TimelineMessages(vec![message])], Big).len() - 8));
    }
}

#[test]
fn what_cannot_be_framed_is_fatal_at_once() {
    let capture =
        encode(&[ClientPacket::PeriodicCapture(CounterCapture { time_ns: 1, values: vec![] }), hello()], Little);
    assert_eq!(decode(&capture, 1), [Err(DecodeError::NoMetadata)]);
    assert_eq!(after_hello(&words(&[0x0C00_0000, 1 << 24])), [Err(DecodeError::Oversized(1 << 24))]);
    let mut future = Metadata::new(1, "");
    future.version = 2 << 22;
    assert_eq!(
        decode(&encode(&[ClientPacket::Metadata(future), hello()], Big), 9),
        [Err(DecodeError::UnsupportedVersion(2))]
    );
}

#[test]
fn unknown_and_malformed_packets_are_skipped() {
    let bad = words(&[0x0BAD_0000, 4, 9, 0x0001_0000, 0, 0x0C00_0000, 12, 1, 2, 3, 0x0401_0000, 4, 99]);
    let results = after_hello(&[bad, encode(&[hello()], Little)].concat());
    assert_eq!(results[..2], [0x0BAD_0000, 0x0001_0000].map(|header| Err(DecodeError::UnknownPacket(header))));
    assert!(matches!(results[2], Err(DecodeError::Malformed { kind: PacketKind::PeriodicCapture, .. })));
    assert!(matches!(results[3], Err(DecodeError::Malformed { kind: PacketKind::TimelineMessages, .. })));
    assert_eq!(results[4..], [Ok(hello())]);
}

#[test]
fn stream_ids_sequence_numbers_and_wide_thread_ids_are_read() {
    let mut layouts = TimelineDirectory::standard();
    layouts.thread_id_size = 8;
    let event = words(&[0x0401_0003, 1 << 24 | 28, 77, 4, 5, 0, 6, 1, 7, 0]);
    let results = after_hello(&[encode(&[ClientPacket::TimelineDirectory(layouts)], Little), event].concat());
    let expected = Message::Event { time_ns: 5, thread: 1 << 32 | 6, guid: Guid::from_bits(7) };
    assert_eq!(results[1..], [Ok(ClientPacket::TimelineMessages(vec![expected]))]);
}

#[test]
fn a_directory_whose_offsets_all_lead_to_one_long_record_is_refused() {
    let (count, name) = (10_000, vec![b'x'; 100_000]);
    let body = [
        words(&[count << 16, 24, 0, 0, 0, 0]),
        words(&vec![4 * count; count as usize]),
        words(&[1 << 16, 8, 100_000]),
        name,
    ]
    .concat();
    let (packet, before) = ([words(&[0x0002_0000, body.len() as u32]), body].concat(), ALLOCATED.get());
    assert!(matches!(after_hello(&packet)[..], [Err(DecodeError::Malformed { problem: "its records overlap", .. })]));
    assert!(ALLOCATED.get() - before < 32 * packet.len());
}

#[test]
fn commands_come_back_past_arm_nns_idle_zeros() {
    let commands = [
        ServerPacket::ConnectionAck,
        ServerPacket::RequestCounterDirectory,
        ServerPacket::PeriodicSelection(Some(Selection { period_us: 1000, uids: vec![3, 1] })),
        ServerPacket::PeriodicSelection(None),
        ServerPacket::PerJobSelection(Some(JobSelection { object_id: 9, uids: vec![] })),
        ServerPacket::ActivateTimeline,
        ServerPacket::DeactivateTimeline,
    ];
    for order in [Little, Big] {
        let mut decoder = ServerDecoder::new(order);
        for command in &commands {
            let mut bytes = vec![0; 16];
            command.encode(order, &mut bytes).unwrap();
            bytes.chunks(3).for_each(|piece| decoder.push(piece));
            assert_eq!(decoder.next_packet(), Ok(Some(command.clone())));
        }
        assert_eq!((decoder.next_packet(), decoder.finish()), (Ok(None), Ok(())));
    }
}

#[test]
fn what_cannot_be_sent_writes_nothing() {
    let mut out = vec![1];
    let label = |text: String| ClientPacket::TimelineMessages(vec![Message::Label { guid: Guid::from_bits(0), text }]);
    assert_eq!(label("é".into()).encode(Little, &mut out), Err(EncodeError::NotAscii("é".into())));
    assert_eq!(label("x".repeat(MAX_BODY_BYTES)).encode(Little, &mut out), Err(EncodeError::TooLarge));
    let mut orphans = directory();
    orphans.categories.clear();
    let orphans = ClientPacket::CounterDirectory(orphans);
    assert_eq!((orphans.encode(Little, &mut out), out), (Err(EncodeError::UnlistedCategory("Npu".into())), vec![1]));

    assert_eq!(padded_socket_name("a").unwrap()[..], [&b"a"[..], &[0; 106]].concat());
    assert_eq!(padded_socket_name(&"a".repeat(108)), Err(EncodeError::SocketName(108)));
}
