//! Finds watched spans that have been open for too long.
//!
//! A span that never ends gives its thread no chance to notice, and a span must pay nothing for being watched. So
//! another thread *looks* now and then. A finished chunk's scan has its open spans already. An unfinished chunk is
//! scanned only once it is old enough to hold a hung span, from where the last look left off and away from the hub's lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use tracewright_record::internal::{Address, Header};
use tracewright_traceme::internal::{ChunkId, Claim, ConsumerId, Scan};

use super::RingLedger;

/// A watched span that is still open after its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hang {
    /// Where its record is.
    pub span: Address,
    /// The index of its limit.
    pub limit: usize,
}

/// A chunk that may hold a watched span which is open, with its scan if it is finished.
pub(crate) type Watched = (Claim, Option<Arc<Scan>>);

impl RingLedger {
    /// In order of id.
    pub(crate) fn watched_chunks(&mut self) -> Vec<Watched> {
        self.watched.retain(|id| self.entries.get(id).is_some_and(|entry| entry.may_hold_open_watched_span(self.id)));
        self.watched.iter().map(|id| &self.entries[id]).map(|entry| (entry.chunk.clone(), entry.scan.clone())).collect()
    }
}

/// What the looking thread remembers from one look to the next.
#[derive(Debug)]
pub(crate) struct HangFinder {
    ring: ConsumerId,
    /// By the index of its limit, the ticks after which a span is hung.
    hang_ticks: Vec<u64>,
    /// The index up to which each chunk has been read.
    read_up_to: HashMap<ChunkId, usize>,
    /// The watched spans that were open at the last look, with the indices of their limits. One that has been reported
    /// has none.
    open: HashMap<Address, Option<usize>>,
}

impl HangFinder {
    pub(crate) fn new(ring: ConsumerId, hang_ticks: Vec<u64>) -> Self {
        Self { ring, hang_ticks, read_up_to: HashMap::default(), open: HashMap::default() }
    }

    /// Of the spans that have become hung since the last look, the one that began first. Second come the least ticks
    /// until another span that has begun can be hung, if any can.
    pub(crate) fn look(&mut self, chunks: &[Watched], now: u64) -> (Option<Hang>, Option<u64>) {
        let least_ticks = self.hang_ticks.iter().copied().min().unwrap_or(u64::MAX);
        let (mut read_up_to, mut waits, mut longest) = (HashMap::default(), Vec::new(), None);
        for (chunk, scan) in chunks {
            match least_ticks.checked_sub(now.saturating_sub(Header::anchor_of(&chunk.words).stamp)) {
                Some(until_old_enough) => waits.push(until_old_enough),
                None => _ = read_up_to.insert(chunk.id(), self.read_on(chunk, scan.as_deref())),
            }
        }
        self.read_up_to = read_up_to;
        self.open.retain(|&span, unreported| {
            let before = &chunks[..chunks.partition_point(|(chunk, _)| chunk.id().0 <= span)];
            let Some((chunk, at)) = before.last().and_then(|(chunk, _)| Some((chunk, chunk.index_of(span)?))) else {
                return false;
            };
            if chunk.words.get(at + 1).is_none_or(|end| end.load(Relaxed) != 0) {
                return false;
            }
            let (Some(limit), ticks) = (*unreported, chunk.ticks_since_begin(at, now)) else { return true };
            if let Some(until_hung) = self.hang_ticks[limit].checked_sub(ticks) {
                waits.push(until_hung);
            } else {
                longest = longest.max(Some((ticks, span, limit)));
                *unreported = None;
            }
            true
        });
        (longest.map(|(_, span, limit)| Hang { span, limit }), waits.into_iter().min())
    }

    /// Notes the watched spans among the records that are new in a chunk, and returns how far it has now been read.
    fn read_on(&mut self, chunk: &Claim, finished: Option<&Scan>) -> usize {
        let from = self.read_up_to.get(&chunk.id()).copied().unwrap_or(chunk.first_index());
        let scan = match finished {
            Some(scan) => scan,
            None => &Scan::of(chunk, from),
        };
        for event in scan.open.iter().filter(|event| event.words.start >= from) {
            if let Some(limit) = event.mark_of(self.ring) {
                self.open.entry(chunk.address_of(event.words.start)).or_insert(Some(limit));
            }
        }
        scan.len
    }
}
