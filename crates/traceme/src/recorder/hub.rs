//! Everything that threads share, behind the recorder's lock.
//!
//! The lock is held for bookkeeping only: never across I/O, a user's code, the allocation of a thread's
//! chunk or the parsing of any. Only a consumer that supplies memory finds room and copies chunks under it.

use std::any::Any;
use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use tracewright_process::internal::LockRank;
use tracewright_record::internal::{Address, Filter, Header, MAX_SITE, NO_SITE, Record};

use super::chunk::{Chunk, Claim, Position};
use super::consumer::{Consumer, Others, Seat};
use super::identity::Identity;
use super::ledger::Holdings;
use super::loans::Loans;
use super::log::Log;
use super::losses::Counts;
use super::plan::{ConsumerId, Plan};
use super::scan::Scan;
use super::site::Site;
use super::stream::{StreamId, Streams, Topic};
use super::{gate, heir};
use crate::clock;
use crate::sync::{Buffer, Guard, Lock, shared};

/// The samplers go to sleep only after the host has recorded nothing for longer than this.
pub const LULL: Duration = Duration::from_millis(30);

shared! {
    static HUB: Lock<Hub> = Lock::reset_in_child(LockRank::Hub, Hub::NEW, Hub::abandon_consumers);
}

/// The running consumers, and what they share.
#[allow(missing_debug_implementations)]
pub struct Hub {
    /// Oldest first.
    seats: Vec<Seat>,
    loans: Loans,
    streams: Streams,
    /// A note for each call site. Every recording reads it.
    site_notes: Log,
    last_site: u32,
    /// The address of the next chunk's word 0. It is never 0, which is the position of an unrecorded span.
    next_address: u64,
    /// The events that start the recordings of a [forked child](heir).
    for_children: Option<Filter>,
    /// In such a child until its first event: what the gate stays open for.
    awaited: Option<Filter>,
}

/// `None` if this thread has the lock already.
pub(super) fn lock() -> Option<Guard<Hub>> {
    HUB.lock()
}

/// Runs `action` under the hub's lock. `None` if this thread has that lock already.
pub fn with_hub<R>(action: impl FnOnce(&mut Hub) -> Option<R>) -> Option<R> {
    action(&mut *lock()?)
}

/// What the consumers that want a stream can give it.
pub(super) struct Offer {
    /// The most that a chunk may cost. One consumer with room is enough for a chunk to be written.
    pub(super) room: usize,
    /// The least [fair size](Consumer::fair_words), if any consumer has one.
    pub(super) fair_words: Option<usize>,
    /// The most that a chunk may cost for a consumer to supply its memory, or 0.
    pub(super) room_to_supply: usize,
}

/// Where a new chunk's memory comes from.
pub(super) enum Supply {
    Own(Buffer),
    /// A consumer supplies as many of these words as it can.
    ByConsumer(RangeInclusive<usize>),
}

impl Hub {
    const NEW: Self = Self {
        seats: Vec::new(),
        loans: Loans::NONE,
        streams: Streams::NONE,
        site_notes: Log::EMPTY,
        last_site: NO_SITE,
        next_address: 1,
        for_children: None,
        awaited: None,
    };

    /// Starts the consumer that `make` returns. Call [`prepare_to_record`](crate::store::prepare_to_record) first.
    pub fn start<C: Consumer>(&mut self, plan: Plan, make: impl FnOnce(ConsumerId) -> C) -> ConsumerId {
        let id = ConsumerId(gate::epoch());
        let mut consumer = Box::new(make(id));
        for site in Site::all() {
            consumer.learn_site(site.id(), site);
        }
        self.seats.push(Seat { id, plan, consumer });
        self.begin_epoch();
        id
    }

    /// Returns the consumer, to be dropped away from the lock. The child of a `fork` has none of its parent's.
    pub fn stop<C: Consumer>(&mut self, id: ConsumerId) -> Option<Box<C>> {
        let seat = self.seats.remove(self.seats.iter().position(|seat| seat.id == id)?);
        self.begin_epoch();
        (seat.consumer as Box<dyn Any>).downcast().ok()
    }

    /// The consumer that has this id, while it runs.
    pub fn get<C: Consumer>(&mut self, id: ConsumerId) -> Option<&mut C> {
        (&mut *self.seats.iter_mut().find(|seat| seat.id == id)?.consumer as &mut dyn Any).downcast_mut()
    }

    /// The running consumers of one type, oldest first.
    pub fn all<C: Consumer>(&mut self) -> impl Iterator<Item = &mut C> {
        self.seats.iter_mut().filter_map(|seat| (&mut *seat.consumer as &mut dyn Any).downcast_mut())
    }

    /// Whether any consumer has a limit on the time of spans that have this name.
    pub fn has_limit_for(&self, name: &str) -> bool {
        self.seats.iter().any(|seat| seat.consumer.has_limit_for(name))
    }

    /// Every record so far has a lower address.
    pub(crate) fn next_address(&self) -> Address {
        Address(self.next_address)
    }

    /// Ends every consumer without touching its memory, which a forked child still shares with its parent.
    fn abandon_consumers(&mut self) {
        mem::forget(mem::take(&mut self.seats));
        mem::forget(mem::replace(&mut self.loans, Loans::NONE));
        self.awaited = self.for_children.inspect(|_| heir::make_due());
        self.begin_epoch();
    }

    pub(super) fn bequeath(&mut self, filter: Option<Filter>) {
        self.for_children = filter;
        if filter.is_none() {
            self.stop_awaiting_first_event();
        }
    }

    pub(super) fn stop_awaiting_first_event(&mut self) {
        if self.awaited.take().is_some() {
            self.begin_epoch();
        }
    }

    fn begin_epoch(&self) {
        let plans = self.seats.iter().map(|seat| seat.plan);
        let takes_devices = self.awaited.is_some() || plans.clone().any(|plan| plan.takes_devices);
        gate::begin_epoch(plans.map(|plan| plan.filter).chain(self.awaited), takes_devices);
    }

    /// Gives a site its id, unless it has one or there are more sites than a record can name.
    fn register(&mut self, site: &'static Site) {
        let id = self.last_site + 1;
        if site.id() == NO_SITE
            && id <= MAX_SITE
            && site.notes(id).all(|note| self.site_notes.add_note(&note).is_some())
        {
            for seat in &mut self.seats {
                seat.consumer.learn_site(id, site);
            }
            self.last_site = id;
            site.assign(id);
        }
    }

    pub(super) fn stream_for(&mut self, span: Filter) -> StreamId {
        self.streams.id_for(span)
    }

    /// Where to count the records of a stream that are lost.
    pub(super) fn loss_counts(&mut self, stream: StreamId) -> Vec<Arc<Counts>> {
        let topic = self.streams.topic(stream);
        let wanting = self.seats.iter_mut().filter(|seat| seat.plan.wants(topic));
        wanting.map(|seat| Arc::clone(&seat.consumer.losses().counts)).collect()
    }

    pub(super) fn offer(&self, stream: StreamId) -> Offer {
        let consumers = || self.wanting(self.streams.topic(stream)).map(|seat| &seat.consumer);
        Offer {
            room: consumers().map(|consumer| consumer.room()).max().unwrap_or(0),
            fair_words: consumers().filter_map(|consumer| consumer.fair_words()).min(),
            room_to_supply: consumers().map(|consumer| consumer.room_to_supply()).max().unwrap_or(0),
        }
    }

    fn wanting(&self, topic: Topic) -> impl Iterator<Item = &Seat> {
        self.seats.iter().filter(move |seat| seat.plan.wants(topic))
    }

    /// The index of the consumer that supplies the memory for a chunk of so many words.
    fn supplier(&self, topic: Topic, words: usize) -> Option<usize> {
        let supplies = |seat: &Seat| seat.plan.wants(topic) && Chunk::cost(words) <= seat.consumer.room_to_supply();
        self.seats.iter().position(supplies)
    }

    /// Makes a chunk for the consumers that want its stream, if `epoch` still runs and one of them can pay. It gives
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
            // A consumer has gained the room to supply it since the offer, so the thread has to ask again.
            Supply::Own(words) if self.supplier(topic, words.len()).is_some() => return None,
            Supply::Own(words) => words,
            Supply::ByConsumer(words) => {
                let index = self.supplier(topic, *words.end())?;
                let (supplier, mut others) = Others::beside(&mut self.seats, index, &mut self.loans);
                supplier.supply(words, &mut others)?
            }
        };
        let cost = Chunk::cost(words.len());
        let lacks_room = |seat: &Seat| seat.consumer.room() < cost;
        if self.wanting(topic).all(lacks_room) {
            return None;
        }
        header.first = Address(self.next_address + header.words() as u64);
        self.next_address += words.len() as u64;

        let mut chunk = Chunk::new(words, &header);
        (chunk.thread, chunk.epoch, chunk.topic) = (Some(Arc::clone(thread)), epoch, topic);
        chunk.readers = self.wanting(topic).filter_map(|seat| Some((seat.id, seat.consumer.reader()?))).collect();
        chunk.needs_scan =
            chunk.readers.iter().any(|(_, reader)| reader.needs_scan()) || self.wanting(topic).any(lacks_room);
        if topic != Topic::Devices {
            chunk.long_ticks = chunk.readers.iter().map(|(_, reader)| reader.long_ticks()).min().unwrap_or(u64::MAX);
            chunk.calm_until = header.anchor.stamp.saturating_add(chunk.long_ticks.min(ticks_of_a_lull()));
        }
        let chunk = Arc::new(chunk);
        let claim = Claim::new(Arc::clone(&chunk));
        for index in 0..self.seats.len() {
            if self.seats[index].plan.wants(topic) {
                match Others::beside(&mut self.seats, index, &mut self.loans) {
                    (consumer, _) if consumer.room() < cost => consumer.losses().refuse(&claim),
                    (consumer, mut others) => consumer.enter(&claim, &mut others),
                }
            }
        }
        Some(chunk)
    }
}

/// The end of a span that may have lasted this long takes the slow path, which wakes the samplers if they sleep.
fn ticks_of_a_lull() -> u64 {
    /// No counter is so slow that these take much longer than a lull.
    const BEFORE_THE_RATE_IS_KNOWN: u64 = 1 << 20;
    // A model's executions must not depend on the time.
    if cfg!(tracewright_loom) { u64::MAX } else { clock::ticks_in_if_known(LULL).unwrap_or(BEFORE_THE_RATE_IS_KNOWN) }
}

impl Site {
    /// The site's id, which it is given now if it has none. `None` if the ids have run out, or this thread is
    /// inside the recorder.
    pub fn register(&'static self) -> Option<u32> {
        if self.id() == NO_SITE {
            lock()?.register(self);
        }
        Some(self.id()).filter(|&id| id != NO_SITE)
    }
}

/// Takes back a chunk that this thread has finished with, and its scan if anyone needs that.
pub(super) fn retire(chunk: Arc<Chunk>, scan: Option<Arc<Scan>>) {
    let (id, readers) = (chunk.id(), chunk.readers.clone());
    // First, so that whoever drops the last claim finds the chunk free to be pooled.
    drop(chunk);
    let Some(mut hub) = lock() else { return };
    for seat in &mut hub.seats {
        if let Some(scan) = &scan {
            seat.consumer.losses().retire(id, scan);
        }
        seat.consumer.retire(id, scan.as_ref());
    }
    drop(hub);
    for (_, reader) in readers {
        reader.chunk_retired();
    }
}

/// Ends a span that is not in one of this thread's chunks, or that may be long. `ender` is the thread that ends an
/// activity, and `unwritten_ticks` is how long that activity had lasted before its record was written.
pub(super) fn end(position: Position, stamp: u64, ender: Option<&Arc<Identity>>, unwritten_ticks: u64) {
    let (span, mut long) = (position.address(), None);
    let Some(mut hub) = lock() else { return };
    for seat in &mut hub.seats {
        if let Some(chunk) = seat.consumer.end(span, stamp, ender)
            && let Some(at) = chunk.index_of(span)
        {
            let ticks = chunk.ticks_since_begin(at, stamp).saturating_add(unwritten_ticks);
            if ticks > chunk.long_ticks {
                long = Some((chunk.clone(), at, ticks));
            }
        }
    }
    drop(hub);
    if let Some((chunk, at, ticks)) = long
        && let Some(record) = Record::at(&chunk.words[..chunk.len.load(Acquire)], at)
    {
        for (_, reader) in &chunk.readers {
            reader.long_span_ended(span, &record, ticks);
        }
    }
}

/// Takes holdings from the hub, and then copies those of their chunks whose memory is only lent.
pub fn take_out<T>(take: impl FnOnce(&mut Hub) -> Option<T>, holdings: fn(&mut T) -> &mut Holdings) -> Option<T> {
    let mut hub = lock()?;
    let mut taken = take(&mut hub)?;
    let chunks = &mut holdings(&mut taken).chunks;
    let loan = hub.loans.open(chunks);
    drop(hub);
    while let Some(chunk) = loan.and_then(|loan| lock()?.loans.take_next(loan)) {
        chunks.push(chunk.into_own_memory());
    }
    // Last, so that the notes cover every site in the chunks.
    chunks.extend(lock()?.site_notes.written());
    Some(taken)
}

/// Brings the process's totals of lost events up to date with what the running consumers have lost.
pub fn settle_losses() {
    let unsettled: Option<Vec<_>> =
        with_hub(|hub| Some(hub.seats.iter_mut().map(|seat| seat.consumer.losses().so_far()).collect()));
    for losses in unsettled.into_iter().flatten() {
        losses.settle();
    }
}
