//! The fields of a live span that has [state](crate::state).
//!
//! A slice starts with the values that its span has at that moment. A value
//! recorded later is added to the slices that are open; one recorded between
//! slices waits for the next, or goes to the last when the span closes.

use tracewright_record::internal::BodyValue;
use tracing_core::{Field, Metadata};

use crate::slice::Slice;

pub(crate) struct Fields {
    /// A value for each of the call site's fields, as the span was made with it. One that was empty, or that has
    /// been recorded since, is absent. Then come keys and values in turn, oldest first.
    values: Vec<BodyValue<'static>>,
    first_pair: usize,
    /// For each of the last pairs, the version that set it.
    versions: Vec<u64>,
}

impl Fields {
    /// `first_values` are in the order of the call site's fields.
    pub(crate) fn new(mut first_values: Vec<BodyValue<'static>>, callsite: &Metadata<'_>) -> Self {
        first_values.resize(callsite.fields().len(), BodyValue::Absent);
        Self { first_pair: first_values.len(), values: first_values, versions: Vec::new() }
    }

    /// The body of a record of the span's site.
    pub(crate) fn values(&self) -> &[BodyValue<'static>] {
        &self.values
    }

    pub(crate) fn version(&self) -> u64 {
        self.versions.last().copied().unwrap_or(0)
    }

    /// Adds to `slice` the values that it lacks, and returns the version that it then has.
    pub(crate) fn catch_up(&self, slice: Slice) -> u64 {
        let newer = self.versions.iter().filter(|&&version| version > slice.fields_version).count();
        slice.begun.amend(&self.values[self.values.len() - 2 * newer..]);
        self.version()
    }

    pub(crate) fn set(&mut self, field: &Field, value: BodyValue<'static>) {
        // A site's own keys lose this prefix too.
        let key = BodyValue::from(field.name().strip_prefix("r#").unwrap_or(field.name()));
        let (version, first_set) = (self.version() + 1, self.values.len() - 2 * self.versions.len());
        if let Some(first_value) = self.values[..self.first_pair].get_mut(field.index()) {
            *first_value = BodyValue::Absent;
        }
        if let Some(index) = self.values[first_set..].iter().step_by(2).position(|known| *known == key) {
            self.versions.remove(index);
            self.values.drain(first_set + 2 * index..first_set + 2 * index + 2);
        }
        self.values.extend([key, value]);
        self.versions.push(version);
    }

    /// Adds a pair for the slices that begin from now on, and for no earlier one.
    pub(crate) fn add_for_later_slices(&mut self, pair: [BodyValue<'static>; 2]) {
        self.values.splice(self.first_pair..self.first_pair, pair);
    }

    /// Takes out the pair that was [added](Self::add_for_later_slices) last.
    pub(crate) fn remove_from_later_slices(&mut self) {
        self.values.drain(self.first_pair..self.first_pair + 2);
    }
}
