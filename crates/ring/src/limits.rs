//! How long spans may take before they trigger a snapshot.

use std::time::Duration;

use tracewright_record::internal::{Kind, Record, RecordReader, Selector};
use tracewright_traceme::internal::{Site, clock};

/// The limits of one ring. A limit goes by its index here.
#[derive(Debug)]
pub(crate) struct Limits {
    /// Which spans a limit is for, and the ticks that it may take.
    by_index: Vec<(Selector, u64)>,
}

impl Limits {
    pub(crate) fn new(limits: &[(String, Duration)]) -> Self {
        Self { by_index: limits.iter().map(|(name, limit)| (Selector::new(name), clock::ticks_in(*limit))).collect() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_index.is_empty()
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.by_index.iter().any(|(selector, _)| selector.name() == name)
    }

    pub(crate) fn ticks(&self, limit: usize) -> u64 {
        self.by_index[limit].1
    }

    pub(crate) fn least_ticks(&self) -> u64 {
        self.by_index.iter().map(|&(_, ticks)| ticks).min().unwrap_or(u64::MAX)
    }

    /// The limits for this record. Do not call it under the hub's lock.
    pub(crate) fn of(&self, record: &Record<'_>) -> Vec<usize> {
        if self.is_empty() || record.head.kind() == Kind::DeviceWork {
            return Vec::new();
        }
        let mut reader = RecordReader::default();
        let name = Site::with_id(record.head.site()).and_then(|site| site.name).or_else(|| reader.name(record));
        let mut limits: Vec<_> =
            (0..self.by_index.len()).filter(|&limit| Some(self.by_index[limit].0.name()) == name).collect();
        limits.retain(|&limit| Site::conditions_hold(&self.by_index[limit].0, record, &mut reader));
        limits
    }
}
