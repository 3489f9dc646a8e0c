//! Everything that threads share, behind the recorder's lock.
//!
//! The lock is held for bookkeeping only: never across I/O, a user's code, the allocation of a thread's
//! chunk or the parsing of any.

use std::sync::Arc;

use tracewright_process::internal::Rank;
use tracewright_record::internal::{Address, Filter, Header, MAX_SITE, NO_SITE};

use super::buffer::Buffer;
use super::chunk::{Chunk, Claim, Position};
use super::gate;
use super::identity::Identity;
use super::ledger::{Holdings, Ledger, Plan, RecordingId};
use super::log::Log;
use super::losses::{Counts, Losses};
use super::ring::{self, Cause, RingLedger, RingSnapshot};
use super::stream::{StreamId, Streams, Topic};
use super::survey::Survey;
use crate::site::Site;
use crate::sync::{Guard, Lock, shared};

shared! {
    static HUB: Lock<Hub> = Lock::reset_in_child(Rank::Hub, Hub::NEW, Hub::abandon_recordings);
}

pub(crate) struct Hub {
    ledgers: Vec<Ledger>,
    rings: Vec<RingLedger>,
    streams: Streams,
    /// A note for each call site. Every recording reads it.
    site_notes: Log,
    last_site: u32,
    /// The address of the next chunk's word 0. It is never 0, which is the position of an unrecorded span.
    next_address: u64,
}

/// `None` if this thread has the lock already.
pub(crate) fn lock() -> Option<Guard<Hub>> {
    HUB.lock()
}

/// What the recordings that want a stream can give it.
pub(super) struct Offer {
    /// The most that a chunk may cost. One recording with room is enough for a chunk to be written.
    pub(super) room: usize,
    /// The size of chunk that suits every ring. `None` if no ring wants the stream.
    pub(super) fair_words: Option<usize>,
}

impl Hub {
    const NEW: Self = Self {
        ledgers: Vec::new(),
        rings: Vec::new(),
        streams: Streams::NONE,
        site_notes: Log::EMPTY,
        last_site: NO_SITE,
        next_address: 1,
    };

    pub(crate) fn start(&mut self, plan: Plan) -> RecordingId {
        let id = RecordingId(gate::epoch());
        self.ledgers.push(Ledger::new(id, plan));
        self.begin_epoch();
        id
    }

    /// `None` in the child of a `fork`, which has none of its parent's recordings.
    pub(crate) fn stop(&mut self, id: RecordingId) -> Option<Holdings> {
        let ledger = self.ledgers.remove(self.ledgers.iter().position(|ledger| ledger.id == id)?);
        self.begin_epoch();
        let mut holdings = ledger.into_holdings();
        holdings.chunks.extend(self.site_notes.written());
        Some(holdings)
    }

    pub(crate) fn start_ring(&mut self, ring: impl FnOnce(RecordingId) -> RingLedger) -> RecordingId {
        let id = RecordingId(gate::epoch());
        self.rings.push(ring(id));
        self.begin_epoch();
        id
    }

    pub(crate) fn ring(&mut self, id: RecordingId) -> Option<&mut RingLedger> {
        self.rings.iter_mut().find(|ring| ring.id == id)
    }

    /// Call this last, so that the notes cover every site in the snapshot.
    pub(crate) fn add_site_notes(&self, snapshot: &mut RingSnapshot) {
        snapshot.holdings.chunks.extend(self.site_notes.written());
    }

    /// Returns the ring, to be dropped away from the lock.
    pub(crate) fn stop_ring(&mut self, id: RecordingId) -> Option<RingLedger> {
        let ring = self.rings.remove(self.rings.iter().position(|ring| ring.id == id)?);
        self.begin_epoch();
        Some(ring)
    }

    /// Ends every recording without touching its memory, which a forked child still shares with its parent.
    fn abandon_recordings(&mut self) {
        std::mem::forget(std::mem::take(&mut self.ledgers));
        std::mem::forget(std::mem::take(&mut self.rings));
        self.begin_epoch();
    }

    fn begin_epoch(&self) {
        let plans = self.recordings().map(|(plan, _)| plan);
        gate::begin_epoch(plans.clone().map(|plan| plan.filter), plans.clone().any(|plan| plan.takes_devices));
    }

    fn recordings(&self) -> impl Iterator<Item = (&Plan, &Losses)> + Clone {
        let of_ledgers = self.ledgers.iter().map(|ledger| (&ledger.plan, &ledger.losses));
        of_ledgers.chain(self.rings.iter().map(|ring| (&ring.plan, &ring.losses)))
    }

    /// Gives a site its id, unless it has one or there are more sites than a record can name.
    pub(crate) fn register(&mut self, site: &'static Site) {
        let id = self.last_site + 1;
        if site.id() == NO_SITE && id <= MAX_SITE && self.site_notes.add_note(&site.note(id)).is_some() {
            self.last_site = id;
            site.assign(id);
        }
    }

    pub(super) fn stream_for(&mut self, span: Filter) -> StreamId {
        self.streams.id_for(span)
    }

    /// Where to count the records of a stream that are lost.
    pub(super) fn loss_counts(&self, stream: StreamId) -> Vec<Arc<Counts>> {
        let topic = self.streams.topic(stream);
        self.recordings().filter(|(plan, _)| plan.wants(topic)).map(|(_, losses)| Arc::clone(&losses.counts)).collect()
    }

    pub(super) fn offer(&self, stream: StreamId) -> Offer {
        let topic = self.streams.topic(stream);
        Offer {
            room: self.rooms(topic).max().unwrap_or(0),
            fair_words: self.rings_wanting(topic).map(RingLedger::fair_chunk_words).min(),
        }
    }

    fn rooms(&self, topic: Topic) -> impl Iterator<Item = usize> {
        let of_ledgers = self.ledgers.iter().filter(move |ledger| ledger.plan.wants(topic)).map(Ledger::room);
        of_ledgers.chain(self.rings_wanting(topic).map(RingLedger::room))
    }

    fn rings_wanting(&self, topic: Topic) -> impl Iterator<Item = &RingLedger> {
        self.rings.iter().filter(move |ring| ring.plan.wants(topic))
    }

    /// Makes `words` a chunk of the recordings that want its stream, if `epoch` still runs and one of them can
    /// pay. It gives `header` its address.
    pub(super) fn admit(
        &mut self,
        words: Buffer,
        mut header: Header<'_>,
        thread: &Arc<Identity>,
        epoch: u64,
    ) -> Option<Arc<Chunk>> {
        let topic = self.streams.topic(StreamId(header.stream));
        let cost = Chunk::cost(words.len());
        if epoch != gate::epoch() || self.rooms(topic).all(|room| room < cost) {
            return None;
        }
        header.first = Address(self.next_address + header.words() as u64);
        self.next_address += words.len() as u64;

        let mut chunk = Chunk::new(words, &header, Some(Arc::clone(thread)));
        chunk.epoch = epoch;
        chunk.topic = topic;
        chunk.needs_survey = self.rings_wanting(topic).next().is_some() || self.rooms(topic).any(|room| room < cost);
        if topic != Topic::Devices {
            chunk.limits = self.rings_wanting(topic).filter_map(|ring| ring.watch.limits.clone()).collect();
            chunk.least_limit = chunk.limits.iter().map(|limits| limits.least_ticks).min().unwrap_or(u64::MAX);
            chunk.calm_until = header.anchor.stamp.saturating_add(chunk.least_limit);
        }
        let chunk = Arc::new(chunk);
        let claim = Claim::new(Arc::clone(&chunk));
        self.rings.iter_mut().filter(|ring| ring.plan.wants(topic)).for_each(|ring| ring.enter(&claim));
        self.ledgers.iter_mut().filter(|ledger| ledger.plan.wants(topic)).for_each(|ledger| ledger.enter(&claim));
        Some(chunk)
    }
}

/// Takes back a chunk that this thread has finished with.
pub(super) fn retire(chunk: Arc<Chunk>) {
    if !chunk.needs_survey {
        return;
    }
    let survey = Arc::new(Survey::of(&chunk));
    let id = chunk.id();
    // First, so that whoever drops the last claim finds the chunk free to be pooled.
    drop(chunk);
    let Some(mut hub) = lock() else { return };
    hub.ledgers.iter_mut().for_each(|ledger| ledger.losses.retire(id, &survey));
    hub.rings.iter_mut().for_each(|ring| ring.retire(id, &survey));
}

/// Ends a span that is not in one of this thread's chunks, or that may be slow. `ender` is the thread that ends an activity.
pub(super) fn end(position: Position, stamp: u64, ender: Option<&Arc<Identity>>) {
    let address = position.address();
    let Some(mut hub) = lock() else { return };
    hub.ledgers.iter_mut().for_each(|ledger| ledger.end(address, stamp, ender));
    let suspect = hub.rings.iter_mut().fold(None, |suspect, ring| ring.end(address, stamp, ender).or(suspect));
    drop(hub);
    suspect.inspect(|chunk| raise_alarms(chunk, address, stamp));
}

/// Holds a span that has ended against the rings' limits, as if it had ended at `stamp`.
pub(crate) fn check_limits(position: Position, stamp: u64) {
    let address = position.address();
    let chunk = lock().and_then(|mut hub| hub.rings.iter_mut().find_map(|ring| ring.chunk_at(address)));
    chunk.inspect(|chunk| raise_alarms(chunk, address, stamp));
}

/// The span's name is read here, away from the lock.
fn raise_alarms(chunk: &Chunk, address: Address, end: u64) {
    for limit in ring::exceeded_limits(chunk, address, end) {
        if let Some(ring) = lock().as_mut().and_then(|hub| hub.ring(limit.ring)) {
            ring.raise(Cause::Slow(limit.index), Some(address));
        }
    }
}
