//! A recording that never stops: the newest chunks push out the oldest.
//!
//! The ring is not one block of memory. It is a budget over ordinary chunks, each of which is an
//! [entry](entry). The threads' [histories](histories) choose which chunk is [overwritten](overwrite) next,
//! and a [watch](watch) keeps the ring's contents when a span takes too long. Spans that never end are found by
//! looking for [hangs](hangs). A ring may also [keep its chunks in a file](filing).

mod entry;
mod filing;
mod hangs;
mod histories;
mod open_spans;
mod overwrite;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracewright_record::internal::{Address, Anchor};

use self::entry::Entry;
use self::filing::Filing;
pub use self::filing::arena_bytes;
pub use self::hangs::Hang;
pub(crate) use self::hangs::Lookout;
use self::histories::Histories;
use self::overwrite::Retention;
pub use self::watch::Cause;
pub(super) use self::watch::exceeded_limits;
pub(crate) use self::watch::{RaisedAlarm, Watch};
use super::chunk::{Chunk, ChunkId, Claim, Written};
use super::file::Arena;
use super::identity::Identity;
use super::incidents::Incident;
use super::ledger::Holdings;
use super::log::Log;
use super::losses::{Losses, Unsettled};
use super::plan::{Plan, RecordingId};
use super::survey::Survey;
use crate::clock;

pub(crate) struct RingLedger {
    pub(super) id: RecordingId,
    pub(super) plan: Plan,
    pub(super) losses: Losses,
    pub(crate) watch: Watch,
    max_age_ticks: u64,
    /// Threads' chunks, and the copies of spans that have outlived theirs.
    entries: BTreeMap<ChunkId, Entry>,
    histories: Histories,
    /// The copies, in the order in which they would be let go.
    copies: BTreeSet<(Retention, ChunkId)>,
    /// Includes every entry that holds a watched span which is open.
    watched: BTreeSet<ChunkId>,
    filing: Option<Filing>,
    bytes: Bytes,
    chunks_in_use: usize,
    overwritten_events: u64,
}

/// What the budget is spent on. The first field includes the others.
#[derive(Default)]
struct Bytes {
    all: usize,
    /// In chunks that threads are writing, which cannot be overwritten.
    in_use: usize,
    copies: usize,
    moved_amendments: usize,
}

/// What a ring held at one moment.
#[derive(Debug)]
pub(crate) struct RingSnapshot {
    pub(crate) holdings: Holdings,
    pub(crate) at: Anchor,
    pub(crate) overwritten_events: u64,
    /// By thread number, the last end among its spans that are gone.
    pub(crate) horizons: BTreeMap<u64, u64>,
}

impl RingLedger {
    pub(crate) fn new(id: RecordingId, plan: Plan, max_age_ticks: u64, watch: Watch, file: Option<Arc<Arena>>) -> Self {
        Self {
            id,
            plan,
            losses: Losses::new(&plan, Incident::LostInRing),
            watch,
            max_age_ticks,
            entries: BTreeMap::new(),
            histories: Histories::default(),
            copies: BTreeSet::new(),
            watched: BTreeSet::new(),
            filing: file.map(Filing::new),
            bytes: Bytes::default(),
            chunks_in_use: 0,
            overwritten_events: 0,
        }
    }

    fn budget(&self) -> usize {
        self.plan.memory_budget
    }

    /// The most that a new chunk may cost. One huge record must not wipe out the history.
    pub(super) fn room(&self) -> usize {
        self.budget().saturating_sub(self.bytes.in_use).min(self.budget() / 4).saturating_sub(Entry::OVERHEAD)
    }

    /// A larger chunk spreads the cost of its hand-off over more spans, but an idle thread cannot give its chunk
    /// back. So chunks get smaller as those in use take up more of the ring. The first dozens of threads share a
    /// quarter of it. The next hundreds get a thousandth each, until five eighths are taken. Any more share a sixteenth.
    pub(super) fn fair_chunk_words(&self) -> usize {
        let left_of = |eighths: usize| (self.budget() / 8 * eighths).saturating_sub(self.bytes.in_use);
        let among_dozens = left_of(2) / 8;
        let among_hundreds = (left_of(5) / 16).min(self.budget() / 1024);
        let among_thousands = self.budget() / 16 / (self.chunks_in_use + 1);
        among_dozens.max(among_hundreds).max(among_thousands) / size_of::<u64>()
    }

    pub(super) fn enter(&mut self, chunk: &Claim) {
        if Chunk::cost(chunk.words.len()) > self.room() {
            return self.losses.refuse(chunk);
        }
        let entry = Entry::new(chunk.clone());
        self.bytes.all += entry.bytes();
        self.bytes.in_use += entry.chunk_bytes();
        self.chunks_in_use += 1;
        self.insert_entry(entry);
        self.histories.begin(chunk.thread_number(), chunk.id());
        self.make_room();
    }

    fn insert_entry(&mut self, entry: Entry) {
        if self.watch.limits.is_some() && entry.may_hold_open_watched_span() {
            self.watched.insert(entry.chunk.id());
        }
        self.entries.insert(entry.chunk.id(), entry);
    }

    /// Puts `copy` in the place of `original`, wherever this ring holds that chunk.
    pub(super) fn replace(&mut self, original: &Claim, copy: &Claim) {
        if let Some(entry) = self.entries.get_mut(&original.id()) {
            entry.chunk.replace(original, copy);
        }
        if let Some(alarm) = &mut self.watch.alarm {
            Written::replace_in(&mut alarm.snapshot.holdings.chunks, original, copy);
        }
    }

    /// Hears that a chunk will get no more records.
    pub(super) fn retire(&mut self, id: ChunkId, survey: &Arc<Survey>) {
        self.losses.retire(id, survey);
        if let Some(entry) = self.entries.get_mut(&id) {
            self.bytes.in_use -= entry.chunk_bytes();
            self.chunks_in_use -= 1;
            entry.survey = Some(Arc::clone(survey));
            self.histories.finish(entry.chunk.thread_number(), id, entry.chunk_bytes(), clock::now());
            if !entry.may_hold_open_watched_span() {
                self.watched.remove(&id);
            }
        }
    }

    /// Fills in an end. Returns the span's chunk if the span took long enough to be over a limit.
    pub(super) fn end(&mut self, address: Address, stamp: u64, ender: Option<&Arc<Identity>>) -> Option<Claim> {
        let (entry, at) = entry_at(&mut self.entries, address)?;
        self.bytes.all += entry.end(at, stamp, ender);
        let id = entry.chunk.id();
        let owner = entry.chunk.thread_number();
        let suspect = (entry.chunk.ticks_since_begin(at, stamp) > entry.chunk.least_limit).then(|| entry.chunk.clone());
        if [Retention::Open, Retention::OpenAndWatched].into_iter().any(|open| self.copies.remove(&(open, id))) {
            let ender = ender.map_or(owner, |thread| thread.number());
            self.copies.insert((self.retention_after_end(ender, owner, stamp), id));
        }
        suspect
    }

    pub(super) fn chunk_at(&mut self, address: Address) -> Option<Claim> {
        entry_at(&mut self.entries, address).map(|(entry, _)| entry.chunk.clone())
    }

    /// Keeps what the ring holds now, since a busy ring may turn over before anyone wakes to look. Returns
    /// whether the watch was armed.
    pub(crate) fn raise(&mut self, cause: Cause, trigger: Option<Address>) -> bool {
        let incident = if matches!(cause, Cause::Slow(_)) { Incident::SlowSpan } else { Incident::Call };
        incident.count(1);
        let Some(passed_over) = self.watch.take_turn() else { return false };
        let snapshot = self.snapshot();
        self.watch.sound(RaisedAlarm { snapshot, cause, trigger, passed_over });
        true
    }

    pub(crate) fn losses_so_far(&self) -> Unsettled {
        self.losses.so_far(&self.plan)
    }

    pub(crate) fn snapshot(&self) -> RingSnapshot {
        let mut chunks = moved_amendments_of(self.entries.values());
        chunks.extend(self.entries.values().map(|entry| entry.chunk.written()));
        let holdings = Holdings {
            chunks,
            enders: self.entries.values().flat_map(|entry| entry.enders.values().cloned()).collect(),
            lost: self.losses_so_far(),
            bytes: self.bytes.all,
            first_own_address: Address::default(),
        };
        // The moment is taken under the lock, so that a span's end is never seen without those of its children.
        let at = clock::anchor();
        RingSnapshot { holdings, at, overwritten_events: self.overwritten_events, horizons: self.histories.horizons() }
    }
}

/// The amendments that have been moved beside these entries, as chunks.
fn moved_amendments_of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Written> {
    let mut log = Log::EMPTY;
    entries.flat_map(|entry| &entry.moved_amendments).for_each(|moved| _ = log.add_amendment(&moved.words));
    log.written().collect()
}

/// The entry that holds the record at `address`, and the record's index in its chunk.
fn entry_at(entries: &mut BTreeMap<ChunkId, Entry>, address: Address) -> Option<(&mut Entry, usize)> {
    let (_, entry) = entries.range_mut(..=ChunkId(address)).next_back()?;
    entry.chunk.index_of(address).map(|at| (entry, at))
}
