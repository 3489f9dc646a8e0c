//! Remembers what another subscriber has said of call sites.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing_core::{Interest, Metadata};

use crate::shards::Shards;

const RECENT_BITS: u32 = 8;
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
    recent: Box<[AtomicU64; 1 << RECENT_BITS]>,
}

impl Interests {
    pub(crate) fn new() -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let recent = Box::new([const { AtomicU64::new(0) }; 1 << RECENT_BITS]);
        Self { number: NEXT_NUMBER.fetch_add(1, Relaxed), era: AtomicU64::new(0), recent }
    }

    /// Makes every answer so far out of date.
    #[cfg(feature = "layer")]
    pub(crate) fn forget(&self) {
        self.era.fetch_add(1, Relaxed);
        for recent in self.recent.iter() {
            recent.store(0, Relaxed);
        }
    }

    /// Remembers what `ask` returns, unless the answers are forgotten meanwhile.
    pub(crate) fn set(&self, metadata: &'static Metadata<'static>, ask: impl FnOnce() -> Interest) -> Interest {
        let (address, era) = (ptr::from_ref(metadata).addr(), self.era.load(Relaxed));
        let (interest, place) = (ask(), (self.number, address));
        ALL.with(&place, |shard| shard.insert(place, (era, interest.clone())));
        let answer = u64::from(!interest.is_never()) + u64::from(interest.is_always());
        self.recent(address).store(address as u64 ^ era << ERA_SHIFT | answer, Relaxed);
        interest
    }

    #[inline]
    pub(crate) fn get(&self, metadata: &'static Metadata<'static>) -> Option<Interest> {
        let (address, era) = (ptr::from_ref(metadata).addr(), self.era.load(Relaxed));
        let recent = self.recent(address).load(Relaxed);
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

    #[inline]
    fn recent(&self, address: usize) -> &AtomicU64 {
        &self.recent[((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS)) as usize]
    }
}

impl Drop for Interests {
    fn drop(&mut self) {
        ALL.take_all(|&(number, _)| number == self.number);
    }
}
