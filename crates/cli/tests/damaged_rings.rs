//! All that `recover` does with a file, on ring files that are cut, torn or random. It is a file of its own since it
//! measures the whole process's heap.

#![allow(unsafe_code)]

mod stored_rings;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::{fs, io};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use stored_rings::stored_ring;
use tracewright_analysis::Summary;
use tracewright_analysis::summary::LastMoments;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_ring_file::internal::{DeadRing, ReadError};
use tracewright_session::internal::Recovered;

/// An intact file of 1 MB takes about 2 MB. One damaged call site can make its tables take up to 60 MB.
const MAX_HEAP_BYTES: usize = 80 << 20;
/// The stored rings have nearly all of their chunks in so many bytes at their start.
const USED_BYTES: usize = 400_000;
const SECTOR: usize = 512;

struct PeakCounter;

/// The tests measure one heap, so their cases take turns.
static TURN: Mutex<()> = Mutex::new(());
static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for PeakCounter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: PeakCounter = PeakCounter;

/// Each stored ring, and its number of events.
static RINGS: LazyLock<[(Vec<u8>, u64); 2]> = LazyLock::new(|| {
    ["load", "device"].map(stored_ring).map(|ring| {
        let (events, _) = recover(&ring).unwrap();
        (ring, events)
    })
});

/// The rings with samples and with GPU work, which are nearly empty. Each comes with the places of its words that are in
/// use after the header.
static SAMPLED: LazyLock<[(Vec<u8>, Vec<usize>); 2]> = LazyLock::new(|| {
    ["sampled", "gpu"].map(stored_ring).map(|ring| {
        let used = (4096..ring.len()).step_by(8).filter(|&at| ring[at..at + 8] != [0; 8]).collect();
        (ring, used)
    })
});

/// The number of events, and whether the profile says that it is partial.
fn recover(bytes: &[u8]) -> Result<(u64, bool), ReadError> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    let recovered = Recovered::read(&DeadRing::claim(file.path())?)?;
    let space = recovered.profile.space();
    space.write_to(io::sink())?;
    assert!(LastMoments::of(space).to_string().starts_with("at the end\n"));
    let mut options = SummaryOptions::default();
    (options.inside, options.memory) = (Some("lookup".into()), true);
    assert!(
        Summary::with_options(space, &options).map_or(true, |summary| summary.to_string().contains("inside lookup"))
    );
    let is_partial = space.warnings().iter().any(|warning| warning.starts_with("This profile is partial"));
    Ok((Summary::of(space).health.events, is_partial))
}

#[derive(Clone, Debug)]
enum Damage {
    Cut(Index),
    /// Whole sectors are filled with a pattern, as by a write that never finished.
    Torn(Index, usize, Vec<u8>),
    /// Sectors from elsewhere in the file are there instead.
    Misplaced(Index, usize, Index),
    /// Single words are changed, which need not be noticed.
    Words(Vec<(Index, u64)>),
    /// So many bytes of the file's start, and then noise.
    Noise(usize, Vec<u8>),
}

fn any_damage() -> impl Strategy<Value = Damage> {
    let noise = || prop::collection::vec(any::<u8>(), 0..20_000);
    let pattern = prop_oneof![Just(vec![0]), Just(vec![0xff]), prop::collection::vec(any::<u8>(), 4096)];
    let word = prop_oneof![any::<u64>(), 0..64_u64, Just(u64::MAX)];
    prop_oneof![
        any::<Index>().prop_map(Damage::Cut),
        (any::<Index>(), 1..64_usize, pattern).prop_map(|(at, sectors, pattern)| Damage::Torn(at, sectors, pattern)),
        (any::<Index>(), 1..64_usize, any::<Index>())
            .prop_map(|(to, sectors, from)| Damage::Misplaced(to, sectors, from)),
        prop::collection::vec((any::<Index>(), word), 1..200).prop_map(Damage::Words),
        (prop_oneof![Just(0), 0..8192_usize], noise()).prop_map(|(kept, noise)| Damage::Noise(kept, noise)),
    ]
}

impl Damage {
    fn apply(&self, ring: &mut Vec<u8>) {
        let sector = |index: &Index| index.index(USED_BYTES / SECTOR) * SECTOR;
        match self {
            Self::Cut(at) => ring.truncate(at.index(USED_BYTES)),
            Self::Torn(at, sectors, pattern) => {
                let torn = &mut ring[sector(at)..][..sectors * SECTOR];
                torn.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, fill)| *byte = *fill);
            }
            Self::Misplaced(to, sectors, from) => {
                ring.copy_within(sector(from)..sector(from) + sectors * SECTOR, sector(to))
            }
            Self::Words(words) => {
                for (at, word) in words {
                    ring[at.index(USED_BYTES / 8) * 8..][..8].copy_from_slice(&word.to_le_bytes());
                }
            }
            Self::Noise(kept, noise) => drop(ring.splice(kept.., noise.iter().copied())),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_gives_an_error_or_a_profile_that_says_it_is_partial(which in 0..2_usize, damage in any_damage()) {
        let _turn = TURN.lock();
        let (mut ring, all_events) = RINGS[which].clone();
        damage.apply(&mut ring);
        PEAK.store(HELD.load(Relaxed), Relaxed);
        match recover(&ring) {
            Err(error) => prop_assert!(error.to_string().contains("ring file"), "{error}"),
            Ok((_, true)) => {}
            Ok((events, false)) => match damage {
                Damage::Cut(_) | Damage::Noise(..) => prop_assert!(false, "the file's size was not noticed"),
                Damage::Torn(..) => prop_assert_eq!(events, all_events),
                // Records from elsewhere in the ring, and a changed time or number, can pass for the real ones.
                Damage::Misplaced(..) | Damage::Words(_) => {}
            },
        }
        prop_assert!(PEAK.load(Relaxed) < MAX_HEAP_BYTES, "{} bytes", PEAK.load(Relaxed));
    }

    #[test]
    fn changed_samples_are_read_in_bounded_memory(which in 0..2_usize, changes in prop::collection::vec((any::<Index>(), any::<u64>(), 0..64_u32), 1..30)) {
        let _turn = TURN.lock();
        let (mut ring, used) = SAMPLED[which].clone();
        for (at, word, shift) in changes {
            ring[*at.get(&used)..][..8].copy_from_slice(&(word >> shift).to_le_bytes());
        }
        PEAK.store(HELD.load(Relaxed), Relaxed);
        prop_assert!(recover(&ring).is_ok());
        prop_assert!(PEAK.load(Relaxed) < MAX_HEAP_BYTES, "{} bytes", PEAK.load(Relaxed));
    }
}
