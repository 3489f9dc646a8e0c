//! Finds watched spans that have been open for too long.
//!
//! A span that never ends gives its thread no chance to notice, and a span must pay nothing for being watched. So
//! another thread *looks* now and then. It reads only the chunks that are old enough to hold a hung span, and reads
//! each record once, away from the hub's lock.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Address, Header, records};

use super::RingLedger;
use crate::recorder::chunk::{ChunkId, Written};
use crate::recorder::limits::Limit;
use crate::recorder::plan::RecordingId;
use crate::recorder::survey::limits_for;

/// A watched span that is still open after its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hang {
    /// Where its record is.
    pub span: Address,
    /// The index of its limit.
    pub limit: usize,
}

impl RingLedger {
    /// The chunks that were begun by `stamp`, and that may hold a watched span which is open.
    pub(crate) fn watched_chunks_from_before(&mut self, stamp: u64) -> Vec<Written> {
        self.watched.retain(|id| self.entries.get(id).is_some_and(|entry| entry.may_hold_open_watched_span()));
        let chunks = self.watched.iter().map(|id| &self.entries[id].chunk);
        chunks.filter(|chunk| Header::anchor_of(&chunk.words).stamp <= stamp).map(|chunk| chunk.written()).collect()
    }
}

/// What the looking thread remembers from one look to the next.
#[derive(Debug)]
pub(crate) struct Lookout {
    ring: RecordingId,
    /// By the index of its limit, the ticks after which a span is hung.
    hang_ticks: Vec<u64>,
    /// The index up to which each chunk has been read.
    read_up_to: BTreeMap<ChunkId, usize>,
    /// The watched spans that were open at the last look.
    open: BTreeMap<Address, OpenSpan>,
}

#[derive(Debug)]
struct OpenSpan {
    limit: Limit,
    is_reported: bool,
}

impl Lookout {
    pub(crate) fn new(ring: RecordingId, hang_ticks: Vec<u64>) -> Self {
        Self { ring, hang_ticks, read_up_to: BTreeMap::new(), open: BTreeMap::new() }
    }

    pub(crate) fn least_ticks(&self) -> u64 {
        self.hang_ticks.iter().copied().min().unwrap_or(u64::MAX)
    }

    /// Of the spans that have become hung since the last look, the one that began first. `chunks` are in order of id.
    pub(crate) fn look(&mut self, chunks: &[Written], now: u64) -> Option<Hang> {
        self.read_up_to = chunks.iter().map(|chunk| (chunk.claim.id(), self.read_on(chunk))).collect();
        let mut longest = None;
        self.open.retain(|&span, open| {
            let before = &chunks[..chunks.partition_point(|chunk| chunk.claim.id().0 <= span)];
            let Some((chunk, at)) = before.last().and_then(|chunk| Some((chunk, chunk.claim.index_of(span)?))) else {
                return false;
            };
            let is_open = chunk.get(at + 1).is_some_and(|end| end.load(Relaxed) == 0);
            let ticks = chunk.claim.ticks_since_begin(at, now);
            if is_open && !open.is_reported && ticks > self.hang_ticks[open.limit.index] {
                open.is_reported = true;
                longest = longest.max(Some((ticks, span, open.limit.index)));
            }
            is_open
        });
        longest.map(|(_, span, limit)| Hang { span, limit })
    }

    /// Notes the watched spans among the records that are new in a chunk, and returns how far it has now been read.
    fn read_on(&mut self, chunk: &Written) -> usize {
        let from = self.read_up_to.get(&chunk.claim.id()).copied().unwrap_or(chunk.claim.first_index());
        for record in records(chunk, from).filter(|record| record.head.kind().is_event() && record.second() == 0) {
            let limits = limits_for(&chunk.claim, &record).into_iter().filter(|limit| limit.ring == self.ring);
            if let Some(limit) = limits.min_by_key(|limit| limit.ticks) {
                self.open.entry(chunk.claim.address_of(record.at)).or_insert(OpenSpan { limit, is_reported: false });
            }
        }
        chunk.len()
    }
}
