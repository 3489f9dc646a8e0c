//! Finds a span's key by the id that another subscriber gave it, without a lock.
//!
//! Each id has one place here. A span that finds its place taken is kept somewhere slower, by whoever asks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracing_core::span::Id;

use crate::key::SpanKey;
use crate::roots;

const PLACE_BITS: u32 = 12;
/// The bits of an id above these count how often `tracing-subscriber`'s registry has reused a slot. Leaving them out
/// gives a thread's spans the same few places again and again, which stay in its cache.
const BITS_OF_A_SLOT: u32 = 51;

/// Dropping it releases the spans that it still has.
pub(crate) struct KeysById(Box<[Place; 1 << PLACE_BITS]>);

struct Place {
    /// 0 while the place is free.
    id: AtomicU64,
    key: AtomicU64,
}

impl KeysById {
    pub(crate) fn new() -> Self {
        let places: Box<[Place]> = (0..1 << PLACE_BITS).map(|_| Place { id: 0.into(), key: 0.into() }).collect();
        Self(places.try_into().unwrap_or_else(|_| unreachable!("the length is that of the type")))
    }

    #[inline(always)]
    fn place(&self, id: &Id) -> &Place {
        let slot = id.into_u64() & ((1 << BITS_OF_A_SLOT) - 1);
        &self.0[(slot.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - PLACE_BITS)) as usize]
    }

    /// Returns whether the id's place was free. Call it before any other thread can have the id.
    #[inline]
    pub(crate) fn try_insert(&self, id: &Id, key: SpanKey) -> bool {
        let place = self.place(id);
        let is_free = place.id.compare_exchange(0, id.into_u64(), Acquire, Relaxed).is_ok();
        if is_free {
            place.key.store(key.0, Relaxed);
        }
        is_free
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: &Id) -> Option<SpanKey> {
        let place = self.place(id);
        (place.id.load(Relaxed) == id.into_u64()).then(|| SpanKey(place.key.load(Relaxed)))
    }

    /// Call this once the span has no handle left.
    #[inline]
    pub(crate) fn remove(&self, id: &Id) -> Option<SpanKey> {
        let key = self.get(id)?;
        self.place(id).id.store(0, Release);
        Some(key)
    }
}

impl Drop for KeysById {
    fn drop(&mut self) {
        for place in self.0.iter().filter(|place| place.id.load(Relaxed) != 0) {
            roots::release(SpanKey(place.key.load(Relaxed)));
        }
    }
}
