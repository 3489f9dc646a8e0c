//! One recording's share of the recorder: its budget and its chunks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::chunk::{Chunk, Position, Written};
use super::losses::{Losses, Lost, STRAYS};
use super::thread::Thread;
use crate::filter::Filter;
use crate::record::{Head, Kind, Values, record_words};
use crate::site::{Site, filter_of};

pub(crate) struct Ledger {
    pub(super) id: u64,
    pub(super) filter: Filter,
    pub(super) room: usize,
    pub(super) losses: Arc<Losses>,
    budget: usize,
    /// In order of origin.
    chunks: Vec<Arc<Chunk>>,
    /// Chunks, by origin, that are being written for another recording after
    /// this one ran out of room. Their records are this one's losses.
    refused: BTreeMap<u64, Arc<Chunk>>,
    /// Threads that ended an activity.
    enders: BTreeMap<u64, Arc<Thread>>,
    strays_at_start: Lost,
}

/// What a recording holds when it stops.
#[derive(Debug, Default)]
pub(crate) struct Harvest {
    pub(crate) chunks: Vec<Written>,
    pub(crate) enders: BTreeMap<u64, Arc<Thread>>,
    pub(crate) sites: Vec<&'static Site>,
    pub(crate) lost: Lost,
    /// The part of `lost.events` that never reached the hub.
    pub(crate) stray_events: u64,
    pub(crate) bytes: usize,
}

impl Ledger {
    pub(super) fn new(id: u64, filter: Filter, budget: usize) -> Self {
        Self {
            id,
            filter,
            room: budget,
            losses: Arc::new(Losses::new(filter)),
            budget,
            chunks: Vec::new(),
            refused: BTreeMap::new(),
            enders: BTreeMap::new(),
            strays_at_start: STRAYS.total(),
        }
    }

    pub(super) fn enter(&mut self, chunk: &Arc<Chunk>) {
        if let Some(room) = self.room.checked_sub(Chunk::cost(chunk.words.len(), &chunk.thread)) {
            self.room = room;
            self.chunks.push(Arc::clone(chunk));
        } else {
            self.refused.insert(chunk.origin, Arc::clone(chunk));
        }
    }

    /// Hears that `chunk` will get no more records.
    pub(super) fn retire(&mut self, chunk: &Chunk, sites: &[&'static Site]) {
        if let Some(chunk) = self.refused.remove(&chunk.origin) {
            self.count_as_lost(&Written::now(chunk), sites);
        }
    }

    /// Fills in an end for a thread that is not writing the span's chunk.
    pub(super) fn end(&mut self, position: Position, stamp: u64, ender: Option<&Arc<Thread>>) {
        let after = self.chunks.partition_point(|chunk| chunk.origin <= position.0);
        let Some(chunk) = self.chunks[..after].last() else { return };
        let Some(index) = chunk.index_of(position) else { return };
        if let Some(thread) = ender {
            chunk.words[index + 1].store(thread.number(), Relaxed);
            // An admitted begin gets its end even over budget.
            self.enders.entry(thread.number()).or_insert_with(|| {
                self.room = self.room.saturating_sub(thread.bytes());
                Arc::clone(thread)
            });
        }
        chunk.words[index].store(stamp, Relaxed);
    }

    pub(super) fn harvest(mut self, sites: &[&'static Site]) -> Harvest {
        for chunk in std::mem::take(&mut self.refused).into_values() {
            self.count_as_lost(&Written::now(chunk), sites);
        }
        let (own, strays) = (self.losses.total(), STRAYS.total());
        let stray_events = strays.events - self.strays_at_start.events;
        Harvest {
            stray_events,
            chunks: self.chunks.into_iter().map(Written::now).collect(),
            enders: self.enders,
            sites: sites.to_vec(),
            lost: Lost {
                events: own.events + stray_events,
                amendments: own.amendments + strays.amendments - self.strays_at_start.amendments,
            },
            bytes: self.budget - self.room,
        }
    }

    fn count_as_lost(&self, written: &Written, sites: &[&'static Site]) {
        let (mut words, mut values) = (written.words(), Values::default());
        while let Some(head) = words.first() {
            let head = Head(head.load(Relaxed));
            values.clear();
            if head.has_body() && head.kind() != Kind::Amendment {
                values.read_body(&words[head.kind().fixed_words()..]);
            }
            self.losses.count(head.kind(), filter_of(Site::of(head, sites), &values), 0);
            words = &words[record_words(words)..];
        }
    }
}
