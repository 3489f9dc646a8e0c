//! A chunk in a ring, together with whatever has to last as long as that chunk does.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Header, Kind, Word};
use tracewright_traceme::internal::{Buffer, Chunk, Claim, ConsumerId, Identity, OpenEvent, Scan};

pub(super) struct Entry {
    pub(super) chunk: Claim,
    /// Known once the chunk's thread has finished with it. A copy has none.
    pub(super) scan: Option<Arc<Scan>>,
    /// When its thread finished with it.
    pub(super) finished_at: u64,
    is_copy: bool,
    /// In a copy, the index of this ring's least limit for the span's name.
    pub(super) limit: Option<usize>,
    /// In a copy, whether the span nests with its thread's others.
    pub(super) nests: bool,
    /// By number, the other threads that ended its activities.
    pub(super) enders: BTreeMap<u64, Arc<Identity>>,
    /// Amendments of its records, from chunks that have been overwritten.
    pub(super) moved_amendments: Vec<MovedAmendment>,
    pub(super) moved_bytes: usize,
}

pub(super) struct MovedAmendment {
    pub(super) words: Box<[Word]>,
    /// The record's block in the ring's file, which stays for as long as this is kept.
    pub(super) _in_file: Option<Box<Buffer>>,
}

impl Entry {
    /// An entry's part in the ring's tables, which are about half full.
    pub(super) const OVERHEAD: usize = 384;

    pub(super) fn new(chunk: Claim) -> Self {
        Self {
            chunk,
            scan: None,
            finished_at: 0,
            is_copy: false,
            limit: None,
            nests: false,
            enders: BTreeMap::new(),
            moved_amendments: Vec::new(),
            moved_bytes: 0,
        }
    }

    /// The part of its cost that never changes.
    pub(super) fn chunk_bytes(&self) -> usize {
        Chunk::cost(self.chunk.words.len()) + Self::OVERHEAD
    }

    pub(super) fn bytes(&self) -> usize {
        let enders: usize = self.enders.values().map(|thread| thread.bytes()).sum();
        self.chunk_bytes() + enders + self.moved_bytes
    }

    /// Ends the record at index `at`, and returns the bytes that it took to remember the ender.
    pub(super) fn end(&mut self, at: usize, stamp: u64, ender: Option<&Arc<Identity>>) -> usize {
        self.chunk.fill_end(at, stamp, ender);
        let Some(other) = ender.filter(|thread| thread.number() != self.chunk.thread_number()) else { return 0 };
        if self.enders.insert(other.number(), Arc::clone(other)).is_none() { other.bytes() } else { 0 }
    }

    /// An entry for `excerpt`, which holds only this event.
    pub(super) fn copy_of(&self, event: &OpenEvent, excerpt: Chunk, limit: Option<usize>) -> Self {
        let mut copy =
            Self { limit, nests: event.kind.nests(), is_copy: true, ..Self::new(Claim::new(Arc::new(excerpt))) };
        if event.kind == Kind::Activity {
            let number = self.chunk.words[event.words.start + 2].load(Relaxed);
            copy.enders.extend(self.enders.get(&number).map(|ender| (number, Arc::clone(ender))));
        }
        copy
    }

    /// The stamps from before its first event's begin to after its last event's end.
    pub(super) fn stamps(&self) -> RangeInclusive<u64> {
        let or_never = |end: u64| if end == 0 { u64::MAX } else { end };
        let last = match &self.scan {
            Some(scan) => {
                let ends = scan.open.iter().map(|event| self.chunk.words[event.words.start + 1].load(Relaxed));
                ends.map(or_never).fold(self.finished_at, u64::max)
            }
            None if self.is_copy => or_never(self.end_of_copy()),
            None => u64::MAX,
        };
        Header::anchor_of(&self.chunk.words).stamp..=last
    }

    /// A chunk that is still being written may hold anything.
    pub(super) fn may_hold_open_event(&self) -> bool {
        match &self.scan {
            Some(scan) => scan.open.iter().any(|event| self.chunk.is_open_at(event.words.start)),
            None => !self.is_copy || self.end_of_copy() == 0,
        }
    }

    pub(super) fn may_hold_open_watched_span(&self, ring: ConsumerId) -> bool {
        let is_open_and_watched =
            |event: &OpenEvent| event.mark_of(ring).is_some() && self.chunk.is_open_at(event.words.start);
        match &self.scan {
            Some(scan) => scan.open.iter().any(is_open_and_watched),
            None => !self.is_copy || (self.limit.is_some() && self.end_of_copy() == 0),
        }
    }

    /// In a copy, the span's end, or 0 while it is open.
    pub(super) fn end_of_copy(&self) -> u64 {
        self.chunk.words[self.chunk.first_index() + 1].load(Relaxed)
    }
}
