//! A hash table that only grows, up to a fixed size, and is read and written without locks.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::fast::RandomState;
use once_cell::race::OnceBox;

use crate::nesting::Level;

/// A longer key is refused, so that a key's memory is bounded.
pub(crate) const MAX_KEY_BYTES: usize = 1024;

pub(crate) struct Keys<T> {
    /// A power of two, and never more than half full, so a search ends.
    slots: Box<[OnceBox<Entry<T>>]>,
    hasher: RandomState,
}

struct Entry<T> {
    hash: u64,
    key: Box<str>,
    value: T,
}

/// How many more keys may be added. Tables may share one.
pub(crate) struct Room(AtomicUsize);

impl Room {
    pub(crate) fn new(keys: usize) -> Self {
        Self(AtomicUsize::new(keys))
    }

    fn take(&self) -> Option<()> {
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).ok().map(drop)
    }
}

impl<T: Default> Keys<T> {
    /// Its [`Room`] must be for no more than `max_keys`.
    pub(crate) fn new(max_keys: usize) -> Self {
        let slots = (0..(2 * max_keys).next_power_of_two()).map(|_| OnceBox::new()).collect();
        Self { slots, hasher: RandomState::default() }
    }

    /// The key as it is stored, with its value.
    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<(&str, &T)> {
        self.search(key).ok().map(|entry| (&*entry.key, &entry.value))
    }

    /// `None` if the key is new and is refused.
    #[inline]
    pub(crate) fn get_or_add(&self, key: &str, room: &Room) -> Option<&T> {
        self.search(key).ok().or_else(|| self.add(key, room)).map(|entry| &entry.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.slots.iter().filter_map(OnceBox::get).map(|entry| (&*entry.key, &entry.value))
    }

    #[inline]
    fn hash(&self, key: &str) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key.as_bytes());
        hasher.finish()
    }

    /// The key's entry, or the empty slot where it belongs.
    #[inline]
    fn search(&self, key: &str) -> Result<&Entry<T>, &OnceBox<Entry<T>>> {
        let hash = self.hash(key);
        let mut index = hash as usize;
        loop {
            let slot = &self.slots[index & (self.slots.len() - 1)];
            let entry = slot.get().ok_or(slot)?;
            if entry.hash == hash && *entry.key == *key {
                return Ok(entry);
            }
            index = index.wrapping_add(1);
        }
    }

    #[cold]
    fn add(&self, key: &str, room: &Room) -> Option<&Entry<T>> {
        let _level = Level::of_allocation().filter(|_| key.len() <= MAX_KEY_BYTES)?;
        while let Err(slot) = self.search(key) {
            let Some(()) = room.take() else { break };
            if slot.set(Box::new(Entry { hash: self.hash(key), key: key.into(), value: T::default() })).is_err() {
                room.0.fetch_add(1, Ordering::Relaxed);
            }
        }
        self.search(key).ok()
    }
}
