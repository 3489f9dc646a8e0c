//! What a consumer held, ready to be decoded.

use std::time::Instant;

use tracewright_process::internal::waits;
use tracewright_record::internal::{Anchor, Decoder, Event, Findings, Note, Window};

use super::{Identity, Lost, Written};
use crate::clock;
use crate::recorder::ledger::Holdings;
use crate::recorder::log::Log;

/// Chunks, and the facts about them that are in no chunk. Dropping it frees their memory for the next recording.
#[derive(Clone, Debug)]
pub struct Records {
    chunks: Vec<Written>,
    /// The stretch of time that they are decoded for.
    pub window: Window,
    /// The bytes of chunks that may go to the pool while they are decoded for the last time.
    poolable_bytes: usize,
    /// What was asked for and is not here.
    pub lost: Lost,
    /// Events that the consumer had let go of, to make room for newer ones.
    pub overwritten_events: u64,
    /// How much of the memory budget was used.
    pub bytes: usize,
}

impl Records {
    /// The holdings of a consumer that ran from `start` to `stop`.
    pub fn new(holdings: Holdings, start: Anchor, stop: Anchor) -> Self {
        let mut records = Self {
            chunks: holdings.chunks,
            window: Window {
                start,
                stop,
                nanos_per_tick: clock::nanos_per_tick(),
                first_own_address: holdings.first_own_address,
                ..Window::default()
            },
            poolable_bytes: usize::MAX,
            lost: holdings.lost.settle(),
            overwritten_events: 0,
            bytes: holdings.bytes,
        };
        records.add_notes(holdings.enders.iter().map(|thread| Note::Thread(thread.describe())));
        records
    }

    /// Adds descriptions that were not written while recording.
    pub fn add_notes(&mut self, notes: impl IntoIterator<Item = Note>) {
        let mut log = Log::EMPTY;
        for note in notes {
            log.add_note(&note);
        }
        self.chunks.extend(log.written());
    }

    /// Adds chunks from elsewhere. Those of their records that lie in its time are decoded.
    pub fn add_chunks(&mut self, chunks: impl Iterator<Item = Written>) {
        self.chunks.extend(chunks);
    }

    /// The thread of each chunk, unless that chunk was adopted and its thread has exited, perhaps long before the start.
    pub fn writers(&self) -> impl Iterator<Item = &Identity> {
        self.chunks.iter().filter_map(|chunk| {
            let is_adopted = chunk.claim.id().0 < self.window.first_own_address;
            chunk.claim.thread.as_deref().filter(|thread| !is_adopted || thread.cpu_time_at_exit().is_none())
        })
    }

    /// A profile takes about as much memory as its records. So that the profile and the pool together stay near
    /// the budget, the pool gets only a little more than the part of the budget that was not used.
    pub(super) fn limit_pooling(&mut self, budget: usize) {
        let allowed = (budget - self.bytes).saturating_add(budget / 64);
        self.poolable_bytes = if self.lost.was_out_of_memory { 0 } else { allowed };
    }

    /// The name of the clock behind the times.
    pub fn clock(&self) -> &'static str {
        clock::select()
    }

    /// When the recording started.
    pub fn started(&self) -> Instant {
        clock::instant_at(self.window.start.nanos)
    }

    /// When it stopped, or when its holdings were taken.
    pub fn stopped(&self) -> Instant {
        clock::instant_at(self.window.stop.nanos)
    }

    /// Calls `each` for every event of the host, and keeps the records.
    pub fn visit(&self, mut each: impl FnMut(&Event<'_>)) -> Findings {
        self.decoder().0.decode(&mut each)
    }

    /// A decoder that leaves the records as they are, and the moment that its times count from.
    pub fn decoder(&self) -> (Decoder<'_>, Instant) {
        let decoder = Decoder::new(self.chunks.iter().map(|chunk| &**chunk).collect(), self.window.clone());
        let origin = clock::instant_at(decoder.origin_nanos());
        (decoder, origin)
    }

    /// Drops the records, and [releases](Written::release) each chunk.
    pub fn release(self) {
        self.chunks.into_iter().for_each(Written::release);
    }

    /// The memory that its chunks keep in use.
    pub fn held_bytes(&self) -> usize {
        self.chunks.iter().map(Written::capacity_bytes).sum()
    }

    /// A decoder that releases each chunk as it is done with it, and the moment that its times count from.
    pub fn into_decoder(mut self) -> (Decoder<'static>, Instant) {
        self.window.waits = waits();
        let mut pooled_bytes = 0;
        for chunk in &self.chunks {
            pooled_bytes += chunk.capacity_bytes();
            if pooled_bytes > self.poolable_bytes {
                chunk.keep_out_of_pool();
            }
        }
        let decoder = Decoder::new(self.chunks, self.window);
        let origin = clock::instant_at(decoder.origin_nanos());
        (decoder, origin)
    }
}
