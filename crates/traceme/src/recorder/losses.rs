//! Counting what found no room.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::chunk::{Chunk, Written};
use crate::filter::Filter;
use crate::record::{Kind, Values};
use crate::site::{Site, filter_at};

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
    const fn new(filter: Filter) -> Self {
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

    fn total(&self) -> Lost {
        Lost {
            events: self.events.iter().map(|shard| shard.load(Relaxed)).sum(),
            amendments: self.amendments.load(Relaxed),
        }
    }
}

/// Everything that one recording asked for and did not get.
pub(super) struct Missed {
    pub(super) filter: Filter,
    pub(super) losses: Arc<Losses>,
    /// Chunks, by origin, that are being written for another recording while this one has no room.
    refused: BTreeMap<u64, Arc<Chunk>>,
    strays_at_start: Lost,
}

impl Missed {
    pub(super) fn new(filter: Filter) -> Self {
        Self {
            filter,
            losses: Arc::new(Losses::new(filter)),
            refused: BTreeMap::new(),
            strays_at_start: STRAYS.total(),
        }
    }

    pub(super) fn refuse(&mut self, chunk: &Arc<Chunk>) {
        self.refused.insert(chunk.origin, Arc::clone(chunk));
    }

    /// Hears that `chunk` will get no more records.
    pub(super) fn retire(&mut self, chunk: &Chunk, sites: &[&'static Site]) {
        if let Some(chunk) = self.refused.remove(&chunk.origin) {
            count_records(chunk, sites, &self.losses);
        }
    }

    /// One record that this recording wanted.
    pub(super) fn count(&self, kind: Kind) {
        self.losses.count(kind, self.filter, 0);
    }

    /// All that is lost, and how many of those events are strays.
    pub(super) fn so_far(&self, sites: &[&'static Site]) -> (Lost, u64) {
        let refused = Losses::new(self.filter);
        self.refused.values().for_each(|chunk| count_records(Arc::clone(chunk), sites, &refused));
        let (own, refused, strays) = (self.losses.total(), refused.total(), STRAYS.total());
        let stray_events = strays.events - self.strays_at_start.events;
        let amendments = own.amendments + refused.amendments + strays.amendments - self.strays_at_start.amendments;
        (Lost { events: own.events + refused.events + stray_events, amendments }, stray_events)
    }
}

fn count_records(chunk: Arc<Chunk>, sites: &[&'static Site], losses: &Losses) {
    let (written, mut values) = (Written::now(chunk), Values::default());
    for (at, head) in written.records() {
        losses.count(head.kind(), filter_at(&written.words()[at..], sites, &mut values), 0);
    }
}
