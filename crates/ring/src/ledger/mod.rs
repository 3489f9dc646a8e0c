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
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;
use tracewright_record::internal::{Address, Anchor};
use tracewright_traceme::internal::{
    Buffer, ChunkId, Claim, Consumer, ConsumerId, Holdings, Identity, Log, Losses, Others, Plan, Reader, Scan, Site,
    Written, clock,
};

use self::entry::Entry;
use self::filing::Filing;
pub use self::filing::arena_bytes;
pub use self::hangs::Hang;
pub(crate) use self::hangs::HangFinder;
use self::histories::Histories;
pub use self::open_spans::open_spans;
use self::overwrite::Retention;
pub(crate) use self::watch::Trigger;
use self::watch::Watch;
pub use self::watch::{Cause, MAX_ALARMS};
use crate::file::Arena;
use crate::limits::Limits;

pub(crate) struct RingLedger {
    id: ConsumerId,
    budget: usize,
    pub(crate) losses: Losses,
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
    pub(crate) horizons: HashMap<u64, u64>,
}

impl RingLedger {
    pub(crate) fn new(
        id: ConsumerId,
        plan: Plan,
        max_age_ticks: u64,
        limits: Limits,
        file: Option<Arc<Arena>>,
        lost: &'static AtomicU64,
    ) -> Self {
        Self {
            id,
            budget: plan.memory_budget,
            losses: Losses::new(plan, lost),
            watch: Watch::new(id, limits),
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

    fn insert_entry(&mut self, entry: Entry) {
        if !self.watch.limits().is_empty() && entry.may_hold_open_watched_span(self.id) {
            self.watched.insert(entry.chunk.id());
        }
        self.entries.insert(entry.chunk.id(), entry);
    }

    pub(crate) fn snapshot(&self) -> RingSnapshot {
        self.snapshot_of(self.entries.values().collect())
    }

    /// The chunks that may have an event during these stretches, which are in order and do not overlap.
    pub(crate) fn snapshot_during(&self, stretches: &[Range<u64>]) -> RingSnapshot {
        self.snapshot_of(self.entries_during(stretches).collect())
    }

    pub(crate) fn bytes_during(&self, stretches: &[Range<u64>]) -> usize {
        self.entries_during(stretches).map(Entry::chunk_bytes).sum()
    }

    fn entries_during(&self, stretches: &[Range<u64>]) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| {
            let stamps = entry.stamps();
            let first = stretches.partition_point(|stretch| stretch.end < *stamps.start());
            stretches.get(first).is_some_and(|stretch| stretch.start <= *stamps.end())
        })
    }

    fn snapshot_of(&self, entries: Vec<&Entry>) -> RingSnapshot {
        let mut chunks = moved_amendments_of(entries.iter().copied());
        chunks.extend(entries.iter().map(|entry| entry.chunk.written()));
        let holdings = Holdings {
            chunks,
            enders: entries.iter().flat_map(|entry| entry.enders.values().cloned()).collect(),
            lost: self.losses.so_far(),
            bytes: self.bytes.all,
            first_own_address: Address::default(),
        };
        // The moment is taken under the lock, so that a span's end is never seen without those of its children.
        let at = clock::anchor();
        RingSnapshot { holdings, at, overwritten_events: self.overwritten_events, horizons: self.histories.horizons() }
    }
}

impl Consumer for RingLedger {
    fn losses(&mut self) -> &mut Losses {
        &mut self.losses
    }

    /// One huge record must not wipe out the history.
    fn room(&self) -> usize {
        self.budget.saturating_sub(self.bytes.in_use).min(self.budget / 4).saturating_sub(Entry::OVERHEAD)
    }

    fn enter(&mut self, chunk: &Claim, others: &mut Others<'_>) {
        self.list_in_file(chunk);
        let entry = Entry::new(chunk.clone());
        self.bytes.all += entry.bytes();
        self.bytes.in_use += entry.chunk_bytes();
        self.chunks_in_use += 1;
        self.insert_entry(entry);
        self.histories.begin(chunk.thread_number(), chunk.id());
        self.make_room();
        self.recall_evicted(others);
    }

    fn end(&mut self, span: Address, stamp: u64, ender: Option<&Arc<Identity>>) -> Option<&Claim> {
        let (entry, at) = entry_at(&mut self.entries, span)?;
        self.bytes.all += entry.end(at, stamp, ender);
        let (id, owner) = (entry.chunk.id(), entry.chunk.thread_number());
        if [Retention::Open, Retention::OpenAndWatched].into_iter().any(|open| self.copies.remove(&(open, id))) {
            let ender = ender.map_or(owner, |thread| thread.number());
            self.copies.insert((self.retention_after_end(ender, owner, stamp), id));
        }
        if self.watch.limits().is_empty() { None } else { Some(&self.entries.get(&id)?.chunk) }
    }

    fn has_limit_for(&self, name: &str) -> bool {
        self.watch.limits().has_name(name)
    }

    fn reader(&self) -> Option<Arc<dyn Reader>> {
        Some(self.watch.reader.clone())
    }

    fn retire(&mut self, id: ChunkId, scan: Option<&Arc<Scan>>) {
        if let Some(entry) = self.entries.get_mut(&id) {
            self.bytes.in_use -= entry.chunk_bytes();
            self.chunks_in_use -= 1;
            (entry.scan, entry.finished_at) = (scan.cloned(), clock::now());
            self.histories.finish(entry.chunk.thread_number(), id, entry.chunk_bytes(), entry.finished_at);
            if !entry.may_hold_open_watched_span(self.id) {
                self.watched.remove(&id);
            }
        }
    }

    fn learn_site(&mut self, id: u32, site: &Site) {
        if let Some(filing) = &mut self.filing {
            for note in site.notes(id) {
                filing.site_notes.add_note(&note);
            }
        }
    }

    /// A larger chunk spreads the cost of its hand-off over more spans, but an idle thread cannot give its chunk
    /// back. So chunks get smaller as those in use take up more of the ring. The first dozens of threads share a
    /// quarter of it. The next hundreds get a thousandth each, until five eighths are taken. Any more share a sixteenth.
    fn fair_words(&self) -> Option<usize> {
        let left_of = |eighths: usize| (self.budget / 8 * eighths).saturating_sub(self.bytes.in_use);
        let among_dozens = left_of(2) / 8;
        let among_hundreds = (left_of(5) / 16).min(self.budget / 1024);
        let among_thousands = self.budget / 16 / (self.chunks_in_use + 1);
        Some(among_dozens.max(among_hundreds).max(among_thousands) / size_of::<u64>())
    }

    fn room_to_supply(&self) -> usize {
        if self.arena().is_some() { self.room() } else { 0 }
    }

    fn supply(&mut self, words: RangeInclusive<usize>, others: &mut Others<'_>) -> Option<Buffer> {
        self.buffer_in_file(words, others)
    }

    fn replace(&mut self, original: &Claim, copy: &Claim) {
        if let Some(entry) = self.entries.get_mut(&original.id()) {
            entry.chunk.replace(original, copy);
        }
        for alarm in &mut self.watch.alarms {
            Written::replace_in(&mut alarm.snapshot.holdings.chunks, original, copy);
        }
    }
}

/// The amendments that have been moved beside these entries, as chunks.
fn moved_amendments_of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Written> {
    let mut log = Log::EMPTY;
    for moved in entries.flat_map(|entry| &entry.moved_amendments) {
        log.add_amendment(&moved.words);
    }
    log.written().collect()
}

/// The entry that holds the record at `address`, and the record's index in its chunk.
fn entry_at(entries: &mut BTreeMap<ChunkId, Entry>, address: Address) -> Option<(&mut Entry, usize)> {
    let (_, entry) = entries.range_mut(..=ChunkId(address)).next_back()?;
    entry.chunk.index_of(address).map(|at| (entry, at))
}
