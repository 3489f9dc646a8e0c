//! Counts what a recording asked for and did not get.
//!
//! A record is lost in one of three ways. Its thread found no recording with room, and counts it at once. Or
//! it was written for another recording, in a chunk that this one had to *refuse*. Or it is a *stray*: its thread
//! could not reach the hub, because that thread's storage was gone or it was inside the recorder already.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use tracewright_record::internal::Kind;

use super::chunk::{ChunkId, Claim, Written};
use super::plan::Plan;
use super::scan::Scan;
use super::stream::Topic;

/// With a full budget every span is a count, so threads spread their counts over several cache lines.
const SHARDS: usize = 8;

/// Strays so far, by level, with device work at level 0. A recording owns the growth during its life.
static STRAY_EVENTS: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
static STRAY_AMENDMENTS: AtomicU64 = AtomicU64::new(0);

pub(super) fn count_stray(kind: Kind, topic: Topic) {
    let counter = match topic {
        _ if kind == Kind::Amendment => &STRAY_AMENDMENTS,
        _ if !kind.is_event() => return,
        Topic::Spans(span) => &STRAY_EVENTS[usize::from(span.level)],
        Topic::Devices => &STRAY_EVENTS[0],
    };
    counter.fetch_add(1, Relaxed);
}

fn strays_so_far(plan: &Plan) -> Lost {
    let levels = usize::from(!plan.takes_devices)..usize::from(plan.filter.level) + 1;
    let stray_events = STRAY_EVENTS[levels].iter().map(|count| count.load(Relaxed)).sum();
    Lost { stray_events, arguments: STRAY_AMENDMENTS.load(Relaxed), ..Lost::default() }
}

/// What one recording has lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lost {
    /// Events that there was no room or memory for.
    pub events: u64,
    /// Further events, which a larger budget would not have saved.
    pub stray_events: u64,
    /// Arguments and links that were added to a span later.
    pub arguments: u64,
    /// Records in which a name or a text was cut to its limit.
    pub cut_texts: u64,
    /// Whether the system refused memory that the budget allowed.
    pub was_out_of_memory: bool,
}

/// A recording's counts, which threads add to without the hub's lock.
#[derive(Debug, Default)]
pub(super) struct Counts {
    events: [CachePadded<AtomicU64>; SHARDS],
    amendments: AtomicU64,
    /// How many events the process's total has had from this recording.
    published: AtomicU64,
    pub(super) cut_texts: AtomicU64,
    pub(super) was_out_of_memory: AtomicBool,
}

impl Counts {
    pub(super) fn add(&self, kind: Kind, thread_number: u64) {
        if kind.is_event() {
            self.events[thread_number as usize % SHARDS].fetch_add(1, Relaxed);
        } else if kind == Kind::Amendment {
            self.amendments.fetch_add(1, Relaxed);
        }
    }
}

/// The hub's side of one recording's losses.
#[derive(Debug)]
pub struct Losses {
    plan: Plan,
    pub(super) counts: Arc<Counts>,
    /// Chunks that this recording refused, and that are still being written.
    refused: BTreeMap<ChunkId, Claim>,
    strays_at_start: Lost,
    total: &'static AtomicU64,
}

impl Losses {
    /// `total` is where the process adds up the lost events of all such consumers, whenever they are settled.
    pub fn new(plan: Plan, total: &'static AtomicU64) -> Self {
        Self { plan, counts: Arc::default(), refused: BTreeMap::new(), strays_at_start: strays_so_far(&plan), total }
    }

    /// Counts a record of this kind that the consumer had, and could not keep.
    pub fn count(&self, kind: Kind) {
        self.counts.add(kind, 0);
    }

    pub(super) fn refuse(&mut self, chunk: &Claim) {
        self.refused.insert(chunk.id(), chunk.clone());
    }

    /// Hears that a chunk will get no more records.
    pub(super) fn retire(&mut self, chunk: ChunkId, scan: &Scan) {
        if self.refused.remove(&chunk).is_some() {
            self.counts.events[0].fetch_add(scan.events, Relaxed);
            self.counts.amendments.fetch_add(scan.amendments, Relaxed);
        }
    }

    /// The losses up to now.
    pub fn so_far(&self) -> Unsettled {
        let strays = strays_so_far(&self.plan);
        let counted = Lost {
            events: self.counts.events.iter().map(|shard| shard.load(Relaxed)).sum(),
            stray_events: strays.stray_events - self.strays_at_start.stray_events,
            arguments: self.counts.amendments.load(Relaxed) + strays.arguments - self.strays_at_start.arguments,
            cut_texts: self.counts.cut_texts.load(Relaxed),
            was_out_of_memory: self.counts.was_out_of_memory.load(Relaxed),
        };
        let refused = self.refused.values().map(Claim::written).collect();
        Unsettled { counted, refused, total: Some((self.total, Arc::clone(&self.counts))) }
    }
}

/// Losses with some chunks still to be counted, which waits until the hub's lock has been released.
#[derive(Debug, Default)]
pub struct Unsettled {
    counted: Lost,
    refused: Vec<Written>,
    total: Option<(&'static AtomicU64, Arc<Counts>)>,
}

impl Unsettled {
    /// Also brings the process's total up to date.
    pub fn settle(self) -> Lost {
        let mut lost = self.counted;
        for chunk in &self.refused {
            let scan = Scan::of_part(&chunk.claim, chunk.claim.first_index()..chunk.len());
            lost.events += scan.events;
            lost.arguments += scan.amendments;
        }
        if let Some((total, counts)) = self.total {
            let events = lost.events + lost.stray_events;
            total.fetch_add(events.saturating_sub(counts.published.fetch_max(events, Relaxed)), Relaxed);
        }
        lost
    }
}
