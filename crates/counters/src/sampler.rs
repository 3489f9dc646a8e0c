use std::collections::BTreeMap;

use crate::{Counter, CounterError, CounterRegistry};

/// Reads how counters have changed. It remembers what it has seen and writes
/// nothing, so concurrent updates and other samplers lose nothing.
///
/// A counter's first delta is its whole value. The registry is locked only after its contents have changed.
#[derive(Debug)]
pub struct Sampler {
    registry: CounterRegistry,
    revision: Option<u64>,
    cursors: BTreeMap<u16, Cursor>,
}

#[derive(Debug)]
struct Cursor {
    counter: Counter,
    seen: Option<i64>,
}

/// One look at a counter.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Reading<'a> {
    /// Which one.
    pub counter: &'a Counter,
    /// Its value, before the multiplier.
    pub value: i64,
    /// Its change since this sampler last read it.
    pub delta: i64,
    /// Whether this sampler had not read it before.
    pub is_first: bool,
}

impl CounterRegistry {
    /// A reader of changes, which takes nothing from any other.
    pub fn sampler(&self) -> Sampler {
        Sampler { registry: self.clone(), revision: None, cursors: BTreeMap::new() }
    }
}

impl Sampler {
    /// The delta read: the change since this sampler last read the counter.
    ///
    /// # Errors
    ///
    /// As for [`CounterRegistry::counter`].
    pub fn delta(&mut self, uid: u16) -> Result<i64, CounterError> {
        self.read(uid).map(|reading| reading.delta)
    }

    /// Reads one counter.
    ///
    /// # Errors
    ///
    /// As for [`CounterRegistry::counter`].
    pub fn read(&mut self, uid: u16) -> Result<Reading<'_>, CounterError> {
        self.refresh();
        let missing = || self.registry.counter(uid).err().unwrap_or(CounterError::UnknownCounter(uid));
        self.cursors.get_mut(&uid).map(Cursor::advance).ok_or_else(missing)
    }

    /// Reads every counter that has a value, in order of uid.
    pub fn read_all(&mut self) -> impl Iterator<Item = Reading<'_>> {
        self.refresh();
        self.cursors.values_mut().map(Cursor::advance)
    }

    fn refresh(&mut self) {
        let revision = Some(self.registry.revision());
        if self.revision == revision {
            return;
        }
        // A uid may have passed to a new counter, which starts from nothing.
        let carry_over = |counter: &Counter| {
            let seen = self.cursors.get(&counter.uid()).filter(|old| old.counter == *counter).and_then(|old| old.seen);
            (counter.uid(), Cursor { counter: counter.clone(), seen })
        };
        self.cursors = self.registry.catalog().counters_with_values().map(carry_over).collect();
        self.revision = revision;
    }
}

impl Cursor {
    fn advance(&mut self) -> Reading<'_> {
        let value = self.counter.value();
        let before = self.seen.replace(value);
        Reading {
            counter: &self.counter,
            value,
            delta: value.wrapping_sub(before.unwrap_or(0)),
            is_first: before.is_none(),
        }
    }
}
