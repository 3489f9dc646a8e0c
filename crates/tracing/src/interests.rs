//! Remembers what another subscriber has said of call sites, and what the bridge has decided about them.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing_core::{Interest, Metadata};

use crate::shards::Shards;

const PLACE_BITS: u32 = 9;
/// Metadata is aligned, so its address leaves these bits for an answer.
const ANSWER: u64 = 3;
const ERA_SHIFT: u32 = 48;

/// By the number of their [`Interests`] and the metadata's address, with the era that each answer is from.
static ALL: Shards<(u64, usize), (u64, Interest)> = Shards::new();

pub(crate) struct Interests {
    /// Tells this subscriber's answers from those of others in the process.
    number: u64,
    era: AtomicU64,
    /// Answers that take no lock to find, each mixed with its address and its era.
    recent: Places,
}

impl Interests {
    pub(crate) fn new() -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        Self { number: NEXT_NUMBER.fetch_add(1, Relaxed), era: AtomicU64::new(0), recent: Places::new() }
    }

    /// Makes every answer so far out of date.
    #[cfg(feature = "layer")]
    pub(crate) fn forget(&self) {
        self.era.fetch_add(1, Relaxed);
        for recent in self.recent.0.iter() {
            recent.store(0, Relaxed);
        }
    }

    /// Remembers what `ask` returns, unless the answers are forgotten meanwhile.
    pub(crate) fn set(&self, metadata: &'static Metadata<'static>, ask: impl FnOnce() -> Interest) -> Interest {
        let (address, era) = (ptr::from_ref(metadata).addr(), self.era.load(Relaxed));
        let (interest, place) = (ask(), (self.number, address));
        ALL.with(&place, |shard| shard.insert(place, (era, interest.clone())));
        let answer = u64::from(!interest.is_never()) + u64::from(interest.is_always());
        self.recent.of(address).store(address as u64 ^ era << ERA_SHIFT | answer, Relaxed);
        interest
    }

    #[inline]
    pub(crate) fn get(&self, metadata: &'static Metadata<'static>) -> Option<Interest> {
        let (address, era) = (ptr::from_ref(metadata).addr(), self.era.load(Relaxed));
        let recent = self.recent.of(address).load(Relaxed);
        if recent & !ANSWER != address as u64 ^ era << ERA_SHIFT {
            return self.get_slowly(address, era);
        }
        Some(match recent & ANSWER {
            0 => Interest::never(),
            1 => Interest::sometimes(),
            _ => Interest::always(),
        })
    }

    #[inline(never)]
    fn get_slowly(&self, address: usize, era: u64) -> Option<Interest> {
        let place = (self.number, address);
        let (known_in, interest) = ALL.with(&place, |shard| shard.get(&place).cloned())?;
        (known_in == era).then_some(interest)
    }
}

impl Drop for Interests {
    fn drop(&mut self) {
        ALL.take_all(|&(number, _)| number == self.number);
    }
}

/// Whether the bridge wants each call site's spans, which spares a span the look at its target.
pub(crate) struct Decisions(Places);

impl Decisions {
    pub(crate) fn new() -> Self {
        Self(Places::new())
    }

    /// `decide` must always give a call site the same answer. It is asked each time if another site has the place.
    #[inline]
    pub(crate) fn wants(&self, metadata: &'static Metadata<'static>, decide: impl FnOnce() -> bool) -> bool {
        let address = ptr::from_ref(metadata).addr();
        let place = self.0.of(address);
        match place.load(Relaxed) {
            known if known & !ANSWER == address as u64 => known & ANSWER != 0,
            other => {
                let is_wanted = decide();
                // Call sites that share a place do not take it from each other, or threads would fight over it.
                if other == 0 {
                    place.store(address as u64 | u64::from(is_wanted), Relaxed);
                }
                is_wanted
            }
        }
    }
}

/// A word for each address, which other addresses may share.
struct Places(Box<[AtomicU64; 1 << PLACE_BITS]>);

impl Places {
    fn new() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; 1 << PLACE_BITS]))
    }

    #[inline]
    fn of(&self, address: usize) -> &AtomicU64 {
        &self.0[((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - PLACE_BITS)) as usize]
    }
}
