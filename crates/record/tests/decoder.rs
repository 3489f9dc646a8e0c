//! The decoder alone, on chunks that are made by hand: it needs no recorder, and trusts no chunk.

#![cfg(not(tracewright_loom))]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracewright_record::internal::*;

const START: u64 = 1 << 40;
const SECOND: u64 = 1_000_000_000;

struct Chunk {
    words: Vec<Word>,
    base: u64,
}

impl Chunk {
    /// A tick is about a nanosecond, and `anchor` counts from the recording's start.
    fn new(thread_number: u64, first: u64, (stamp, nanos): (u64, u64)) -> Self {
        let anchor = Anchor { stamp: START + stamp, nanos };
        let header = Header { first: Address(first), anchor, thread_number, thread_name: "t", ..Header::default() };
        let words: Vec<_> = (0..header.words()).map(|_| Word::new(0)).collect();
        header.write(&words);
        Header::mark_for_search(&words);
        Self { words, base: header.base() }
    }

    fn add(mut self, head: Head, second: u64, values: &[BodyValue<'_>]) -> Self {
        let start = self.words.len();
        self.words.extend([head.0, second].into_iter().chain(vec![0; values.words()]).map(Word::new));
        if !values.is_empty() {
            values.write(&self.words[start + 2..]);
        }
        self
    }

    fn span(self, site: u32, ticks: Range<u64>, values: &[BodyValue<'_>]) -> Self {
        let head = Head::new(Kind::Span, !values.is_empty(), site, START + ticks.start - self.base);
        self.add(head, START + ticks.end, values)
    }

    fn note(self, note: &Note) -> Self {
        let (id, values) = note.encode();
        self.add(Head::new(Kind::Note, true, id, 0), 0, &values)
    }
}

fn decode(chunks: Vec<Vec<Word>>, (stamp, nanos): (u64, u64)) -> (Vec<(String, Range<u64>)>, Findings) {
    let stop = Anchor { stamp: START + stamp, nanos };
    let window = Window { start: Anchor { stamp: START, nanos: 0 }, stop, nanos_per_tick: 1.0, ..Window::default() };
    let mut events = Vec::new();
    let findings = Decoder::new(chunks, window).decode(&mut |event: &Event<'_>| {
        let arguments: String = event.arguments().map(|(key, value)| format!(" {key}={value:?}")).collect();
        events.push((format!("{}/{}{arguments}", event.thread.number(), event.name), event.nanos.clone()));
    });
    (events, findings)
}

fn three_chunks() -> Vec<Vec<Word>> {
    let site = SiteNote { id: 1, name: Some("matmul".into()), keys: vec!["m".into()], has_unique_keys: false };
    let amendment = Head::new(Kind::Amendment, true, NO_SITE, 0);
    let chunks = [
        Chunk::new(2, 200, (0, 0)).span(NO_SITE, 5..6, &["named at run time".into()]).span(1, 7..8, &[2.into()]),
        Chunk::new(1, 100, (0, 0)).span(1, 10..30, &[512.into()]).add(amendment, 100, &["late".into(), 1.into()]),
        Chunk::new(0, 0, (0, 0)).note(&Note::Site(site)),
    ];
    chunks.map(|chunk| chunk.words).into()
}

#[test]
fn chunks_describe_themselves() {
    let expected =
        [("1/matmul m=Int(512) late=Int(1)", 10..30), ("2/named at run time", 5..6), ("2/matmul m=Int(2)", 7..8)];
    let (events, findings) = decode(three_chunks(), (100, 100));
    assert_eq!(events, expected.map(|(text, nanos)| (text.to_owned(), nanos)));
    assert_eq!(findings, Findings { events: 3, ..Findings::default() });
}

#[test]
fn a_chunk_that_is_cut_short_is_read_as_far_as_it_goes_and_counted() {
    let mut chunks = three_chunks();
    chunks[0].pop();
    let (events, findings) = decode(chunks, (100, 100));
    assert_eq!((events.len(), findings.damaged_chunks), (2, 1));
}

#[test]
fn a_body_that_states_a_wrong_length_ends_its_chunk_and_is_counted() {
    for length in [0, 1, 3, 255] {
        let chunks = three_chunks();
        let tags = &chunks[0][chunks[0].len() - 2];
        tags.store(tags.load(Relaxed) & !0xff | length, Relaxed);
        let (events, findings) = decode(chunks, (100, 100));
        assert_eq!((events.len(), findings.damaged_chunks), (2, 1), "{length}");
    }
}

/// The counter runs 0.1% fast for a day, and then 0.1% slow. One line from start to stop would be 86 seconds out.
#[test]
fn each_chunk_anchors_the_clock_again() {
    let day = 86_400 * SECOND;
    let midnight = day + day / 1000;
    let chunk = Chunk::new(1, 100, (midnight, day)).span(NO_SITE, midnight..midnight + 999_000, &["x".into()]);
    let (events, findings) = decode(vec![chunk.words], (2 * day, 2 * day));
    assert!(events[0].1.start == day && events[0].1.end.abs_diff(day + 1_000_000) <= 1, "{events:?}");
    assert!(findings.slept.is_zero() && findings.frozen.is_zero());
}

#[test]
fn a_clock_that_stood_still_changes_no_duration_and_is_reported() {
    for (stop, slept, frozen) in [((61 * SECOND, SECOND), 60, 0), ((SECOND, 61 * SECOND), 0, 60)] {
        let (events, findings) =
            decode(vec![Chunk::new(1, 100, (0, 0)).span(NO_SITE, 0..5000, &["x".into()]).words], stop);
        assert_eq!((&events[0].1, findings.slept.as_secs(), findings.frozen.as_secs()), (&(0..5000), slept, frozen));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_chunk_never_costs_the_others(
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u64>(), 0..64_u64, Just(u64::MAX)]), 1..6),
    ) {
        let chunks = three_chunks();
        damage.iter().for_each(|(index, word)| index.get(&chunks[0]).store(*word, Relaxed));
        let (events, _) = decode(chunks, (100, 100));
        prop_assert!(events.iter().any(|(text, _)| text.starts_with("1/matmul m=Int(512)")), "{events:?}");
    }
}
