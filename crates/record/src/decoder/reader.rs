//! Reads a few facts from single records, for a recorder that watches spans as they are written.

use super::text_form;
use crate::Value;
use crate::internal::keys::BEGAN_AT;
use crate::layout::values::Values;
use crate::layout::{Kind, Record};

/// Keeps its buffers from one record to the next.
#[derive(Debug, Default)]
pub struct RecordReader(Values);

impl RecordReader {
    /// The name of a span whose site has none, so that the record holds it.
    pub fn name(&mut self, record: &Record<'_>) -> Option<&str> {
        self.0.read(record)?;
        if record.head.kind() == Kind::TextSpan {
            text_form::expand(&mut self.0);
        }
        Some(self.0.text(0))
    }

    /// The arguments that a record began with. Its site has these keys, and a name or none.
    pub fn arguments<'r>(
        &'r mut self,
        record: &Record<'_>,
        keys: &'r [&str],
        has_literal_name: bool,
    ) -> Vec<(&'r str, Value<'r>)> {
        if has_literal_name {
            self.0.read(record)
        } else {
            self.name(record).map(drop)
        };
        let (values, first) = (&self.0, usize::from(!has_literal_name));
        let keyed = keys.iter().map(|key| key.strip_prefix("r#").unwrap_or(key)).zip(first..);
        let pairs = (first + keys.len()..values.len()).step_by(2).map(|key| (values.text(key), key + 1));
        keyed.chain(pairs).filter_map(|(key, index)| Some((key, values.get(index)?))).collect()
    }

    /// One of a record's values, if that is a signed integer.
    pub fn integer(&mut self, record: &Record<'_>, index: usize) -> Option<i64> {
        self.0.read(record)?;
        if let Value::Int(number) = self.0.get(index)? { Some(number) } else { None }
    }

    /// The stamp at which an activity began, if it was written later.
    pub fn began_at(&mut self, record: &Record<'_>) -> Option<u64> {
        self.0.read(record)?;
        let key = self.0.len().checked_sub(2)?;
        self.0.uint(key + 1).filter(|_| self.0.text(key) == BEGAN_AT)
    }
}
