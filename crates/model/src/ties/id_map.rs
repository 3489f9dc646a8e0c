//! A map for the ids of links and lifetimes, of which a profile may have millions.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

/// So many ids in a row get neighbouring slots.
const NEIGHBOURS: u64 = 8;

/// Producers count their ids up, and use each soon after. An ordinary hash would scatter those over a table that is far
/// larger than the caches. A key's first word must be the one that counts up.
pub(super) type IdMap<K, V> = HashMap<K, V, KeepsNeighbours>;

#[derive(Clone, Default)]
pub(super) struct KeepsNeighbours(RandomState);

pub(super) struct NeighbourHasher {
    inner: <RandomState as BuildHasher>::Hasher,
    /// The lowest bits of the key's first word.
    place: Option<u64>,
}

impl BuildHasher for KeepsNeighbours {
    type Hasher = NeighbourHasher;

    #[inline]
    fn build_hasher(&self) -> NeighbourHasher {
        NeighbourHasher { inner: self.0.build_hasher(), place: None }
    }
}

impl Hasher for NeighbourHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.inner.write(bytes);
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.inner.write_u64(if self.place.is_none() { word / NEIGHBOURS } else { word });
        self.place.get_or_insert(word % NEIGHBOURS);
    }

    /// The table takes a slot from the lowest bits, and tells the keys there apart by the highest.
    #[inline]
    fn finish(&self) -> u64 {
        self.inner.finish().wrapping_add(self.place.unwrap_or(0) * (1 << 57 | 1))
    }
}
