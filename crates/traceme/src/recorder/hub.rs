//! Everything that threads share, behind the recorder's one lock.
//!
//! The lock is held for bookkeeping only: never across I/O, a user's code or
//! the allocation of a chunk.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use super::chunk::{Chunk, Position};
use super::gate;
use super::ledger::{Harvest, Ledger};
use super::locks::{Guard, Permit, Rank};
use super::losses::{Losses, Missed};
use super::memory::{Pool, Words};
use super::ring::{Contents, RingLedger};
use super::thread::Thread;
use crate::filter::Filter;
use crate::record::MAX_SITE;
use crate::site::Site;
use crate::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard, shared};

/// A chunk's base lies this far in the past, so that a core whose counter is
/// slightly behind does not need a new chunk.
const BASE_SLACK: u64 = 1 << 32;

shared! {
    static HUB: Mutex<Hub> = Mutex::new(Hub::new());
}

pub(crate) struct Hub {
    ledgers: Vec<Ledger>,
    rings: Vec<RingLedger>,
    /// A site's id is its index here, plus one.
    sites: Vec<&'static Site>,
    pub(super) pool: Pool,
    next_origin: u64,
}

pub(crate) type HubGuard = Guard<MutexGuard<'static, Hub>>;

/// `None` if this thread has the lock already.
pub(crate) fn lock() -> Option<HubGuard> {
    let permit = Permit::for_rank(Rank::Hub)?;
    Some(permit.with(HUB.lock().unwrap_or_else(PoisonError::into_inner)))
}

impl Hub {
    const fn new() -> Self {
        Self { ledgers: Vec::new(), rings: Vec::new(), sites: Vec::new(), pool: Pool::new(), next_origin: 1 }
    }

    /// Starts a recording and returns its id.
    pub(crate) fn start(&mut self, filter: Filter, budget: usize) -> u64 {
        let id = gate::epoch() + 1;
        self.ledgers.push(Ledger::new(id, filter, budget));
        self.next_epoch();
        id
    }

    /// `None` in the child of a `fork`, which has none of its parent's recordings.
    pub(crate) fn stop(&mut self, id: u64) -> Option<Harvest> {
        let ledger = self.ledgers.remove(self.ledgers.iter().position(|ledger| ledger.id == id)?);
        self.next_epoch();
        Some(ledger.harvest(&self.sites))
    }

    /// Starts a ring and returns its id.
    pub(crate) fn start_ring(&mut self, mut ring: RingLedger) -> u64 {
        let id = gate::epoch() + 1;
        ring.id = id;
        self.rings.push(ring);
        self.rings_changed();
        id
    }

    /// With the sites that its records name.
    pub(crate) fn ring(&mut self, id: u64) -> Option<(&mut RingLedger, &[&'static Site])> {
        Some((self.rings.iter_mut().find(|ring| ring.id == id)?, &self.sites))
    }

    pub(crate) fn stop_ring(&mut self, id: u64) -> Option<RingLedger> {
        let ring = self.rings.remove(self.rings.iter().position(|ring| ring.id == id)?);
        self.rings_changed();
        Some(ring)
    }

    fn rings_changed(&mut self) {
        self.pool.keep_small(self.rings.iter().map(|ring| ring.budget.saturating_mul(2)).max().unwrap_or(0));
        self.next_epoch();
    }

    /// Ends every recording without touching its memory.
    #[cfg(all(unix, not(tracewright_loom)))]
    pub(super) fn abandon_recordings(&mut self) {
        std::mem::forget((std::mem::take(&mut self.ledgers), std::mem::take(&mut self.rings)));
        self.next_epoch();
    }

    fn next_epoch(&self) {
        gate::open(self.wanted());
    }

    fn missed(&self) -> impl Iterator<Item = &Missed> {
        self.ledgers.iter().map(|ledger| &ledger.missed).chain(self.rings.iter().map(|ring| &ring.missed))
    }

    fn wanted(&self) -> Option<Filter> {
        self.missed().map(|missed| missed.filter).reduce(Filter::union)
    }

    /// The site's id, unless there are more sites than a record can name.
    pub(crate) fn register(&mut self, site: &'static Site) -> Option<u32> {
        if site.id() == 0 && self.sites.len() < MAX_SITE as usize {
            self.sites.push(site);
            site.id.store(self.sites.len() as u32, Relaxed);
        }
        Some(site.id()).filter(|&id| id != 0)
    }

    /// The most that any recording can still take. One with room is enough for a
    /// chunk to be written.
    pub(super) fn room(&self) -> usize {
        self.ledgers.iter().map(|ledger| ledger.room).chain(self.rings.iter().map(RingLedger::room)).max().unwrap_or(0)
    }

    /// The size of chunk that suits every ring. `None` if there is no ring.
    pub(super) fn fair_chunk_words(&self) -> Option<usize> {
        self.rings.iter().map(RingLedger::fair_chunk_words).min()
    }

    pub(super) fn losses(&self) -> Vec<Arc<Losses>> {
        self.missed().map(|missed| Arc::clone(&missed.losses)).collect()
    }

    /// Makes `words` a chunk of the running recordings, if one can pay for it.
    pub(super) fn admit(&mut self, words: Words, now: u64, thread: Arc<Thread>) -> Option<Arc<Chunk>> {
        if Chunk::cost(words.len(), &thread) > self.room() {
            return None;
        }
        let origin = self.next_origin;
        self.next_origin += words.len() as u64;
        let (len, amends) = (AtomicUsize::new(0), AtomicBool::new(false));
        let least_limit = self.rings.iter().map(|ring| ring.watch.least_limit).min().unwrap_or(u64::MAX);
        let (epoch, is_in_ring, recorded) = (gate::epoch(), !self.rings.is_empty(), self.wanted()?);
        let (base, calm_until) = (now.saturating_sub(BASE_SLACK), now.saturating_add(least_limit));
        let chunk =
            Arc::new(Chunk { words, len, epoch, base, origin, least_limit, calm_until, is_in_ring, amends, thread });
        for ring in &mut self.rings {
            ring.enter(&chunk, recorded, &self.sites, &mut self.pool);
        }
        for ledger in &mut self.ledgers {
            ledger.enter(&chunk);
        }
        Some(chunk)
    }

    pub(super) fn end(&mut self, position: Position, stamp: u64, ender: Option<&Arc<Thread>>) {
        for ledger in &mut self.ledgers {
            ledger.end(position, stamp, ender);
        }
        for ring in &mut self.rings {
            ring.end(position, stamp, ender, &self.sites);
        }
    }

    /// Charges memory that is held elsewhere, by the rule for chunks.
    fn reserve(&mut self, bytes: usize) -> bool {
        let granted = self.ledgers.is_empty() || self.ledgers.iter().any(|ledger| bytes <= ledger.room);
        if granted {
            for ledger in &mut self.ledgers {
                ledger.room = ledger.room.saturating_sub(bytes);
            }
        }
        granted
    }
}

/// Takes back a chunk that this thread has finished with.
pub(super) fn retire(chunk: Arc<Chunk>) {
    let contents = chunk.is_in_ring.then(|| Arc::new(Contents::of(&chunk)));
    let Some(mut guard) = lock() else { return };
    let Hub { ledgers, rings, sites, pool, .. } = &mut *guard;
    ledgers.iter_mut().for_each(|ledger| ledger.missed.retire(&chunk, sites));
    rings.iter_mut().for_each(|ring| ring.retire(&chunk, contents.as_ref(), sites));
    pool.offer(chunk);
}

/// Gives the pool a chunk that a stopped recording has finished with.
pub(crate) fn recycle(chunk: Arc<Chunk>) {
    let unwanted = lock().and_then(|mut hub| hub.pool.offer(chunk));
    drop(unwanted);
}

/// Counts `bytes` that a device tracer is about to hold against the budgets of
/// the running recordings, until they stop. `false` means that there is no
/// room, and the tracer should count its event as lost.
#[must_use]
pub fn reserve(bytes: usize) -> bool {
    lock().is_some_and(|mut hub| hub.reserve(bytes))
}
