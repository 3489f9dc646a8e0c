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

/// In this order, so that a search reads one cache line of it.
#[repr(C)]
struct Entry<T> {
    ends: Ends,
    key: Box<str>,
    value: T,
}

/// A key's first and last 16 bytes, which overlap in a short one. They are hashed and compared
/// in registers: the general calls for that would be half of a statistic's cost.
#[derive(Clone, Copy)]
struct Ends {
    first: u128,
    last: u128,
}

impl Ends {
    #[inline(always)]
    fn of(key: &str) -> Self {
        let bytes = key.as_bytes();
        let [first, last] = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [u128::from_ne_bytes(*first), u128::from_ne_bytes(*last)]
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [u64::from_ne_bytes(*first).into(), u64::from_ne_bytes(*last).into()]
        } else {
            [bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)).into(), 0]
        };
        Self { first, last }
    }

    /// The rest, if there is any.
    #[inline(always)]
    fn middle(key: &str) -> &[u8] {
        key.as_bytes().get(16..key.len().saturating_sub(16)).unwrap_or_default()
    }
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
    #[inline(always)]
    pub(crate) fn get_or_add(&self, key: &str, room: &Room) -> Option<&T> {
        self.search(key).ok().or_else(|| self.add(key, room)).map(|entry| &entry.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.slots.iter().filter_map(OnceBox::get).map(|entry| (&*entry.key, &entry.value))
    }

    /// The key's entry, or the empty slot where it belongs.
    #[inline(always)]
    fn search(&self, key: &str) -> Result<&Entry<T>, &OnceBox<Entry<T>>> {
        let (mut hasher, ends) = (self.hasher.build_hasher(), Ends::of(key));
        let middle = Ends::middle(key);
        hasher.write_u128(ends.first);
        hasher.write_u128(ends.last);
        if !middle.is_empty() {
            hasher.write(middle);
        }
        let mut index = hasher.finish() as usize;
        loop {
            let slot = &self.slots[index & (self.slots.len() - 1)];
            let entry = slot.get().ok_or(slot)?;
            let is_alike = (entry.ends.first ^ ends.first) | (entry.ends.last ^ ends.last) == 0;
            if is_alike && entry.key.len() == key.len() && (middle.is_empty() || Ends::middle(&entry.key) == middle) {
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
            if slot.set(Box::new(Entry { ends: Ends::of(key), key: key.into(), value: T::default() })).is_err() {
                room.0.fetch_add(1, Ordering::Relaxed);
            }
        }
        self.search(key).ok()
    }
}
