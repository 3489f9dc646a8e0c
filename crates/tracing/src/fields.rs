//! The fields of a live span.
//!
//! A slice starts with the values that its span has at that moment. A value
//! recorded later is added to the slices that are open; one recorded between
//! slices waits for the next, or goes to the last when the span closes.

use tracewright_traceme::Value;

use crate::entered::Slice;

pub(crate) struct Fields {
    /// Keys and values in turn, oldest first.
    pairs: Vec<Value<'static>>,
    /// For each of the last pairs, the version that set it. Those before them
    /// are as the span was created.
    versions: Vec<u64>,
}

impl Fields {
    pub(crate) fn new(pairs: Vec<Value<'static>>) -> Self {
        Self { pairs, versions: Vec::new() }
    }

    pub(crate) fn pairs(&self) -> &[Value<'static>] {
        &self.pairs
    }

    pub(crate) fn version(&self) -> u64 {
        self.versions.last().copied().unwrap_or(0)
    }

    /// Adds to `slice` the values that it lacks, and returns the version that it then has.
    pub(crate) fn catch_up(&self, slice: Slice) -> u64 {
        let newer = self.versions.iter().filter(|&&version| version > slice.fields_version).count();
        slice.begun.amend(&self.pairs[self.pairs.len() - 2 * newer..]);
        self.version()
    }

    pub(crate) fn set(&mut self, key: Value<'static>, value: Value<'static>) {
        let version = self.version() + 1;
        if let Some(index) = self.pairs.iter().step_by(2).position(|known| *known == key) {
            if let Some(index) = index.checked_sub(self.pairs.len() / 2 - self.versions.len()) {
                self.versions.remove(index);
            }
            self.pairs.drain(2 * index..2 * index + 2);
        }
        self.pairs.extend([key, value]);
        self.versions.push(version);
    }

    /// Adds a pair for the slices that begin from now on, and for no earlier one.
    pub(crate) fn add_for_later_slices(&mut self, pair: [Value<'static>; 2]) {
        self.pairs.splice(..0, pair);
    }
}
