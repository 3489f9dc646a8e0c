//! One recording's share of the recorder: its budget and its chunks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::chunk::{Chunk, Position, Written};
use super::losses::{Lost, Missed};
use super::thread::Thread;
use crate::filter::Filter;
use crate::site::Site;

pub(crate) struct Ledger {
    pub(super) id: u64,
    pub(super) room: usize,
    pub(super) missed: Missed,
    budget: usize,
    /// In order of origin.
    chunks: Vec<Arc<Chunk>>,
    /// Threads that ended an activity.
    enders: BTreeMap<u64, Arc<Thread>>,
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
        Self { id, room: budget, missed: Missed::new(filter), budget, chunks: Vec::new(), enders: BTreeMap::new() }
    }

    pub(super) fn enter(&mut self, chunk: &Arc<Chunk>) {
        if let Some(room) = self.room.checked_sub(Chunk::cost(chunk.words.len(), &chunk.thread)) {
            self.room = room;
            self.chunks.push(Arc::clone(chunk));
        } else {
            self.missed.refuse(chunk);
        }
    }

    /// Fills in an end for a thread that is not writing the span's chunk.
    pub(super) fn end(&mut self, position: Position, stamp: u64, ender: Option<&Arc<Thread>>) {
        let after = self.chunks.partition_point(|chunk| chunk.origin <= position.0);
        let Some(chunk) = self.chunks[..after].last() else { return };
        let Some(index) = chunk.index_of(position) else { return };
        if let Some(thread) = ender {
            // An admitted begin gets its end even over budget.
            self.enders.entry(thread.number()).or_insert_with(|| {
                self.room = self.room.saturating_sub(thread.bytes());
                Arc::clone(thread)
            });
        }
        chunk.fill_end(index, stamp, ender);
    }

    pub(super) fn harvest(self, sites: &[&'static Site]) -> Harvest {
        let (lost, stray_events) = self.missed.so_far(sites);
        let chunks = self.chunks.into_iter().map(Written::now).collect();
        Harvest {
            chunks,
            enders: self.enders,
            sites: sites.to_vec(),
            lost,
            stray_events,
            bytes: self.budget - self.room,
        }
    }
}
