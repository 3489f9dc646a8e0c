//! Everything that threads share, behind the recorder's lock.
//!
//! The lock is held for bookkeeping only: never across I/O, a user's code, the allocation of a thread's
//! chunk or the parsing of any. Only a ring with a file takes room and copies chunks under it.

mod ends;
mod ring_file;
mod sites;
mod timers;

use std::sync::Arc;

use tracewright_process::internal::Rank;
use tracewright_record::internal::{Address, Filter, Header, MAX_SITE, NO_SITE};

pub(crate) use self::ends::check_limits;
pub(super) use self::ends::end;
pub(crate) use self::ring_file::take_out;
use super::buffer::Buffer;
use super::chunk::{Chunk, Claim};
use super::gate;
use super::identity::Identity;
use super::ledger::{Holdings, Ledger};
use super::loans::Loans;
use super::log::Log;
use super::losses::{Counts, Losses, Unsettled};
use super::plan::{Plan, RecordingId};
use super::ring::RingLedger;
use super::stream::{StreamId, Streams, Topic};
use super::survey::Survey;
use super::timer::TimerLedger;
use crate::recorder::site::Site;
use crate::sync::{Guard, Lock, shared};

shared! {
    static HUB: Lock<Hub> = Lock::reset_in_child(Rank::Hub, Hub::NEW, Hub::abandon_recordings);
}

pub(crate) struct Hub {
    ledgers: Vec<Ledger>,
    rings: Vec<RingLedger>,
    timers: Vec<TimerLedger>,
    loans: Loans,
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
    /// The most that a chunk may cost to be taken by a ring with a file, or 0.
    pub(super) room_in_file: usize,
}

/// Where a new chunk's memory comes from.
pub(super) enum Supply {
    Own(Buffer),
    /// The hub finds room for it in a ring's file. These are the least and the most words.
    File {
        needed: usize,
        wanted: usize,
    },
}

impl Hub {
    const NEW: Self = Self {
        ledgers: Vec::new(),
        rings: Vec::new(),
        timers: Vec::new(),
        loans: Loans::NONE,
        streams: Streams::NONE,
        site_notes: Log::EMPTY,
        last_site: NO_SITE,
        next_address: 1,
    };

    /// With `adopts_open_spans`, the recording also gets the spans that are open in the oldest ring.
    pub(crate) fn start(&mut self, plan: Plan, adopts_open_spans: bool) -> RecordingId {
        let mut ledger = Ledger::new(RecordingId(gate::epoch()), plan);
        if let Some(ring) = self.rings.first().filter(|_| adopts_open_spans) {
            ledger.adopt_open_spans(ring.chunks_of_open_spans(), Address(self.next_address));
        }
        let id = ledger.id;
        self.ledgers.push(ledger);
        self.begin_epoch();
        id
    }

    /// `None` in the child of a `fork`, which has none of its parent's recordings.
    pub(crate) fn stop(&mut self, id: RecordingId) -> Option<Holdings> {
        let ledger = self.ledgers.remove(self.ledgers.iter().position(|ledger| ledger.id == id)?);
        self.begin_epoch();
        Some(ledger.into_holdings())
    }

    pub(crate) fn start_ring(&mut self, ring: impl FnOnce(RecordingId) -> RingLedger) -> RecordingId {
        let id = RecordingId(gate::epoch());
        let mut ring = ring(id);
        if ring.arena().is_some() {
            let sites = (1..=self.last_site).filter_map(|id| Some(Site::with_id(id)?.note(id)));
            sites.for_each(|note| ring.add_site_note(&note));
        }
        self.rings.push(ring);
        self.begin_epoch();
        id
    }

    pub(crate) fn ring(&mut self, id: RecordingId) -> Option<&mut RingLedger> {
        self.rings.iter_mut().find(|ring| ring.id == id)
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
        std::mem::forget(std::mem::take(&mut self.timers));
        std::mem::forget(std::mem::replace(&mut self.loans, Loans::NONE));
        self.begin_epoch();
    }

    fn begin_epoch(&self) {
        let plans = self.recordings().map(|(plan, _)| plan);
        gate::begin_epoch(plans.clone().map(|plan| plan.filter), plans.clone().any(|plan| plan.takes_devices));
    }

    fn recordings(&self) -> impl Iterator<Item = (&Plan, &Losses)> + Clone {
        let of_ledgers = self.ledgers.iter().map(|ledger| (&ledger.plan, &ledger.losses));
        let of_timers = self.timers.iter().map(|timer| (&timer.plan, &timer.losses));
        of_ledgers.chain(self.rings.iter().map(|ring| (&ring.plan, &ring.losses))).chain(of_timers)
    }

    pub(crate) fn losses_so_far(&self) -> Vec<Unsettled> {
        self.recordings().map(|(plan, losses)| losses.so_far(plan)).collect()
    }

    /// Gives a site its id, unless it has one or there are more sites than a record can name.
    pub(crate) fn register(&mut self, site: &'static Site) {
        let id = self.last_site + 1;
        if site.id() != NO_SITE || id > MAX_SITE {
            return;
        }
        let note = site.note(id);
        if self.site_notes.add_note(&note).is_some() {
            self.rings.iter_mut().for_each(|ring| ring.add_site_note(&note));
            self.timers.iter().for_each(|timer| timer.choice.learn_site(id, site));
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
            room_in_file: self.room_in_file(topic),
        }
    }

    fn rooms(&self, topic: Topic) -> impl Iterator<Item = usize> {
        let of_ledgers = self.ledgers.iter().filter(move |ledger| ledger.plan.wants(topic)).map(Ledger::room);
        // A timer has no budget, since it holds only the chunks that threads are writing.
        let of_timers = self.timers.iter().filter(move |timer| timer.plan.wants(topic)).map(|_| usize::MAX);
        of_ledgers.chain(self.rings_wanting(topic).map(RingLedger::room)).chain(of_timers)
    }

    fn rings_wanting(&self, topic: Topic) -> impl Iterator<Item = &RingLedger> {
        self.rings.iter().filter(move |ring| ring.plan.wants(topic))
    }

    /// Makes a chunk for the recordings that want its stream, if `epoch` still runs and one of them can pay. It gives
    /// `header` its address.
    pub(super) fn admit(
        &mut self,
        supply: Supply,
        mut header: Header<'_>,
        thread: &Arc<Identity>,
        epoch: u64,
    ) -> Option<Arc<Chunk>> {
        let topic = self.streams.topic(StreamId(header.stream));
        let words = match supply {
            _ if epoch != gate::epoch() => return None,
            // The ring with the file has gained room since the offer, so the thread has to ask again.
            Supply::Own(words) if Chunk::cost(words.len()) <= self.room_in_file(topic) => return None,
            Supply::Own(words) => words,
            Supply::File { needed, wanted } => self.buffer_from_file(topic, needed, wanted)?,
        };
        let cost = Chunk::cost(words.len());
        if self.rooms(topic).all(|room| room < cost) {
            return None;
        }
        header.first = Address(self.next_address + header.words() as u64);
        self.next_address += words.len() as u64;

        let mut chunk = Chunk::new(words, &header, Some(Arc::clone(thread)));
        chunk.epoch = epoch;
        chunk.topic = topic;
        chunk.needs_survey = self.rings_wanting(topic).next().is_some() || self.rooms(topic).any(|room| room < cost);
        chunk.is_timed = self.timers.iter().any(|timer| timer.plan.wants(topic));
        if topic != Topic::Devices {
            chunk.limits = self.rings_wanting(topic).filter_map(|ring| ring.watch.limits.clone()).collect();
            chunk.least_limit = chunk.limits.iter().map(|limits| limits.least_ticks).min().unwrap_or(u64::MAX);
            chunk.calm_until = header.anchor.stamp.saturating_add(chunk.least_limit);
        }
        chunk.list(0);
        let chunk = Arc::new(chunk);
        let claim = Claim::new(Arc::clone(&chunk));
        self.rings.iter_mut().filter(|ring| ring.plan.wants(topic)).for_each(|ring| ring.enter(&claim));
        self.ledgers.iter_mut().filter(|ledger| ledger.plan.wants(topic)).for_each(|ledger| ledger.enter(&claim));
        self.timers.iter_mut().filter(|timer| timer.plan.wants(topic)).for_each(|timer| timer.enter(&claim));
        self.copy_evicted_chunks();
        Some(chunk)
    }
}

/// Takes back a chunk that this thread has finished with.
pub(super) fn retire(chunk: Arc<Chunk>) {
    if !chunk.needs_survey && !chunk.is_timed {
        return;
    }
    let (survey, scans) = (chunk.needs_survey.then(|| Arc::new(Survey::of(&chunk))), timers::scans_of(&chunk));
    let id = chunk.id();
    // First, so that whoever drops the last claim finds the chunk free to be pooled.
    drop(chunk);
    let Some(mut hub) = lock() else { return };
    for (timer, scan) in scans {
        if let Some(timer) = hub.timer(timer) {
            timer.retire(id, scan);
        }
    }
    let Some(survey) = survey else { return };
    hub.ledgers.iter_mut().for_each(|ledger| ledger.losses.retire(id, &survey));
    hub.rings.iter_mut().for_each(|ring| ring.retire(id, &survey));
}
