//! Counting what found no room.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use crate::filter::Filter;
use crate::record::Kind;

/// With a full budget every span is a count, so threads spread over several lines.
const SHARDS: usize = 8;

/// Losses of threads that cannot reach the hub: their storage is gone, or they
/// are inside the recorder already. A recording owns the growth during its life.
pub(super) static STRAYS: Losses = Losses::new(Filter { level: u8::MAX, mask: 0 });

#[derive(Debug)]
pub(super) struct Losses {
    filter: Filter,
    events: [CachePadded<AtomicU64>; SHARDS],
    amendments: AtomicU64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lost {
    pub(crate) events: u64,
    pub(crate) amendments: u64,
}

impl Losses {
    pub(super) const fn new(filter: Filter) -> Self {
        Self { filter, events: [const { CachePadded::new(AtomicU64::new(0)) }; SHARDS], amendments: AtomicU64::new(0) }
    }

    /// Counts one record, if this recording would have kept it.
    pub(super) fn count(&self, kind: Kind, span: Filter, thread_number: u64) {
        if self.filter.admits(span) {
            let counter = match kind {
                Kind::Amendment => &self.amendments,
                _ => &self.events[thread_number as usize % SHARDS],
            };
            counter.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn total(&self) -> Lost {
        Lost {
            events: self.events.iter().map(|shard| shard.load(Relaxed)).sum(),
            amendments: self.amendments.load(Relaxed),
        }
    }
}
