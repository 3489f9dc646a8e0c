//! A recording that never stops: the newest chunks push out the oldest.

mod contents;
mod held;
mod lanes;
mod overwrite;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) use self::contents::Contents;
use self::held::Held;
use self::lanes::Lanes;
pub use self::watch::Cause;
pub(crate) use self::watch::{Alarm, Watch};
use super::chunk::{Chunk, Position, Written};
use super::ledger::Harvest;
use super::losses::Missed;
use super::memory::Pool;
use super::thread::Thread;
use crate::clock::{self, Anchor};
use crate::filter::Filter;
use crate::site::Site;

/// The keepers of copies that are still open. They sort last, so such copies go last.
const OPEN: u64 = u64::MAX - 1;
const OPEN_AND_WATCHED: u64 = u64::MAX;

pub(crate) struct RingLedger {
    pub(super) id: u64,
    pub(super) missed: Missed,
    pub(crate) watch: Watch,
    pub(super) budget: usize,
    max_age_ticks: u64,
    /// Chunks and copies, by origin.
    held: BTreeMap<u64, Held>,
    lanes: Lanes,
    /// Each copy's keeper and origin.
    copies: BTreeSet<(u64, u64)>,
    bytes: Bytes,
    chunks_in_use: usize,
    overwritten: u64,
}

#[derive(Default)]
struct Bytes {
    all: usize,
    /// In chunks that threads are writing, which cannot go.
    in_use: usize,
    copies: usize,
    moved_amendments: usize,
}

/// What a ring held at one moment.
#[derive(Debug)]
pub(crate) struct Contained {
    pub(crate) harvest: Harvest,
    pub(crate) at: Anchor,
    pub(crate) overwritten: u64,
    /// By thread: when the last of its events that is gone began.
    pub(crate) horizons: BTreeMap<u64, u64>,
}

impl RingLedger {
    pub(crate) fn new(filter: Filter, budget: usize, max_age_ticks: u64, watch: Watch) -> Self {
        let (held, lanes, copies, bytes) = Default::default();
        let missed = Missed::new(filter);
        Self {
            id: 0,
            missed,
            watch,
            budget,
            max_age_ticks,
            held,
            lanes,
            copies,
            bytes,
            chunks_in_use: 0,
            overwritten: 0,
        }
    }

    /// The most that a new chunk may cost. One huge record must not wipe out the history.
    pub(super) fn room(&self) -> usize {
        self.budget.saturating_sub(self.bytes.in_use).min(self.budget / 4).saturating_sub(Held::OVERHEAD)
    }

    /// Chunks in use share about a quarter of the ring, so they get smaller as threads multiply. An idle
    /// thread cannot give its chunk back, so the others are owed a part even once that quarter is taken.
    pub(super) fn fair_chunk_words(&self) -> usize {
        let (of_what_is_left, owed) =
            ((self.budget / 4).saturating_sub(self.bytes.in_use) / 8, self.budget / 16 / (self.chunks_in_use + 1));
        of_what_is_left.max(owed) / size_of::<u64>()
    }

    /// `recorded` is what the chunk's epoch records, which may be more than this ring asked for.
    pub(super) fn enter(&mut self, chunk: &Arc<Chunk>, recorded: Filter, sites: &[&'static Site], pool: &mut Pool) {
        if Chunk::cost(chunk.words.len(), &chunk.thread) > self.room() {
            return self.missed.refuse(chunk);
        }
        let held = Held::new(Arc::clone(chunk), recorded != self.missed.filter);
        self.bytes.all += held.bytes();
        self.bytes.in_use += held.chunk_bytes();
        self.chunks_in_use += 1;
        self.held.insert(chunk.origin, held);
        self.lanes.begin(chunk.thread.number(), chunk.origin);
        self.make_room(sites, pool);
    }

    /// Hears that `chunk` will get no more records.
    pub(super) fn retire(&mut self, chunk: &Chunk, contents: Option<&Arc<Contents>>, sites: &[&'static Site]) {
        self.missed.retire(chunk, sites);
        if let Some(held) = self.held.get_mut(&chunk.origin) {
            held.contents = contents.cloned();
            self.bytes.in_use -= held.chunk_bytes();
            self.chunks_in_use -= 1;
            self.lanes.finish(chunk.thread.number(), chunk.origin, held.chunk_bytes(), clock::now());
        }
    }

    /// Fills in an end for a thread that is not writing the span's chunk, or whose span may be slow.
    pub(super) fn end(&mut self, position: Position, stamp: u64, ender: Option<&Arc<Thread>>, sites: &[&'static Site]) {
        let Some((held, index)) = holder(&mut self.held, position) else { return };
        self.bytes.all += held.end(index, stamp, ender);
        let (origin, owner) = (held.chunk.origin, held.chunk.thread.number());
        let cause = self.watch.judge(&held.chunk, index - 1, stamp, self.missed.filter, sites);
        if [OPEN, OPEN_AND_WATCHED].into_iter().any(|keeper| self.copies.remove(&(keeper, origin))) {
            self.copies.insert((self.keeper(ender.map_or(owner, |thread| thread.number()), owner, stamp), origin));
        }
        if let Some(cause) = cause {
            self.raise(cause, position, sites);
        }
    }

    /// Keeps what the ring holds now, since a busy ring may turn over before anyone wakes to look.
    pub(crate) fn raise(&mut self, cause: Cause, culprit: Position, sites: &[&'static Site]) -> bool {
        let Some(passed_over) = self.watch.disarm() else { return false };
        let contained = self.contained(sites);
        self.watch.sound(Alarm { contained, cause, culprit, passed_over });
        true
    }

    pub(crate) fn contained(&self, sites: &[&'static Site]) -> Contained {
        let mut chunks = Vec::with_capacity(self.held.len() + 1);
        // First, since they were written before any amendment that is still in its own chunk.
        chunks.extend(held::moved_amendments(self.held.values()));
        chunks.extend(self.held.values().map(|held| Written::now(Arc::clone(&held.chunk))));
        let enders = self.held.values().flat_map(|held| held.enders.clone()).collect();
        let (lost, stray_events) = self.missed.so_far(sites);
        let harvest = Harvest { chunks, enders, sites: sites.to_vec(), lost, stray_events, bytes: self.bytes.all };
        // Under the lock, so that a span's end is never seen without those of its children.
        Contained { harvest, at: Anchor::now(), overwritten: self.overwritten, horizons: self.lanes.horizons() }
    }

    pub(crate) fn into_chunks(self) -> impl Iterator<Item = Arc<Chunk>> {
        self.held.into_values().map(|held| held.chunk)
    }
}

/// What holds the word at `position`, and its index there.
fn holder(held: &mut BTreeMap<u64, Held>, position: Position) -> Option<(&mut Held, usize)> {
    let (_, held) = held.range_mut(..position.0).next_back()?;
    held.chunk.index_of(position).map(|index| (held, index))
}
