//! A process-wide map whose parts are behind locks of their own, so that threads seldom wait for each other.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use crossbeam_utils::CachePadded;
use foldhash::fast::FixedState;
use tracewright_process::internal::{Lock, LockRank};

const SHARDS: usize = 64;

pub(crate) type Shard<K, V> = HashMap<K, V, FixedState>;

pub(crate) struct Shards<K, V>([CachePadded<Lock<Shard<K, V>>>; SHARDS]);

impl<K: Hash + Send, V: Send> Shards<K, V> {
    pub(crate) const fn new() -> Self {
        Self(
            [const { CachePadded::new(Lock::new(LockRank::Source, Shard::with_hasher(FixedState::with_seed(0)))) };
                SHARDS],
        )
    }

    /// Gives `action` the part that `key` belongs in. No user's code may run in it. `None` if this thread is inside the
    /// bridge already.
    #[inline]
    pub(crate) fn with<R>(&'static self, key: &K, action: impl FnOnce(&mut Shard<K, V>) -> Option<R>) -> Option<R> {
        // The seed differs from the parts' own, or each part would use only a few of its buckets.
        action(&mut *self.0[FixedState::with_seed(1).hash_one(key) as usize % SHARDS].lock()?)
    }

    /// Takes out the entries whose keys match.
    pub(crate) fn take_all(&'static self, matches: impl Fn(&K) -> bool) -> Vec<V> {
        let mut taken = Vec::new();
        for mut shard in self.0.iter().filter_map(|shard| shard.lock()) {
            taken.extend(shard.extract_if(|key, _| matches(key)).map(|(_, value)| value));
        }
        taken
    }
}
