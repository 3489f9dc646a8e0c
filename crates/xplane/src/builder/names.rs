use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::wire::{self, number};

const RECENT: usize = 64;

/// Gives each distinct name an id, counting from 1.
///
/// The names lie in one buffer, since a capture may have a new one in every span.
#[derive(Debug, Default)]
pub(super) struct Names {
    text: String,
    ranges: Vec<Range<usize>>,
    /// Indices into `ranges`.
    table: HashTable<usize>,
    hasher: RandomState,
    /// By a name's address: where in `text` the last name there was found, and its id. Most names are literals, so
    /// this spares the hash and the search.
    recent: Recent,
}

#[derive(Debug)]
struct Recent(Box<[(Range<usize>, u64); RECENT]>);

impl Default for Recent {
    fn default() -> Self {
        Self(Box::new([const { (0..0, 0) }; RECENT]))
    }
}

impl Names {
    #[inline(always)]
    pub(super) fn id(&mut self, name: &str) -> u64 {
        // Addresses from an allocator differ only in their middle bits, which the multiplication brings to the top.
        let slot =
            ((name.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT.ilog2())) as usize;
        match &self.recent.0[slot] {
            (range, id @ 1..) if &self.text.as_bytes()[range.clone()] == name.as_bytes() => *id,
            _ => self.search(name, slot),
        }
    }

    /// Whether there are `count` names, or their text takes `bytes`.
    #[inline]
    pub(super) fn has_reached(&self, count: usize, bytes: usize) -> bool {
        self.ranges.len() >= count || self.text.len() >= bytes
    }

    /// The name that has an id.
    pub(super) fn get(&self, id: u64) -> &str {
        &self.text[self.ranges[id as usize - 1].clone()]
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.find(self.hasher.hash_one(name), name).is_some()
    }

    fn find(&self, hash: u64, name: &str) -> Option<usize> {
        self.table.find(hash, |&index| &self.text.as_bytes()[self.ranges[index].clone()] == name.as_bytes()).copied()
    }

    fn search(&mut self, name: &str, slot: usize) -> u64 {
        let hash = self.hasher.hash_one(name);
        let index = self.find(hash, name).unwrap_or_else(|| self.insert(hash, name));
        self.recent.0[slot] = (self.ranges[index].clone(), index as u64 + 1);
        index as u64 + 1
    }

    #[cold]
    fn insert(&mut self, hash: u64, name: &str) -> usize {
        let Self { text, ranges, table, hasher, .. } = self;
        ranges.push(text.len()..text.len() + name.len());
        text.push_str(name);
        *table.insert_unique(hash, ranges.len() - 1, |&index| hasher.hash_one(&text[ranges[index].clone()])).get()
    }

    /// Changes how one name is written. It cannot be looked up afterwards.
    pub(super) fn respell(&mut self, id: u64, spell: fn(&str) -> String) {
        let range = &mut self.ranges[id as usize - 1];
        let name = spell(&self.text[range.clone()]);
        *range = self.text.len()..self.text.len() + name.len();
        self.text.push_str(&name);
    }

    /// Writes the names as the map in field `field` of a plane. `more` may add
    /// fields to a name's metadata.
    pub(super) fn encode(self, field: u64, out: &mut Vec<u8>, more: impl Fn(&str, &mut Vec<u8>)) {
        drop(self.table);
        for (range, id) in self.ranges.into_iter().zip(1..) {
            let name = &self.text[range];
            wire::put_message(out, field, |out| {
                wire::put_integer(out, number::ENTRY_KEY, id);
                wire::put_message(out, number::ENTRY_VALUE, |out| {
                    wire::put_integer(out, number::METADATA_ID, id);
                    wire::put_bytes(out, number::METADATA_NAME, name.as_bytes());
                    more(name, out);
                });
            });
        }
    }
}
