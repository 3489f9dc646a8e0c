//! What takes the chunks that threads write.
//!
//! A [`Consumer`] lives in the [hub](super::hub), and its methods run under the hub's lock, so they only keep books.
//! Whatever it needs to know about records is found out by its [`Reader`], which threads call without that lock.

use std::any::Any;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tracewright_record::internal::{Address, Record};

use super::chunk::{ChunkId, Claim};
use super::identity::Identity;
use super::loans::Loans;
use super::losses::Losses;
use super::plan::{ConsumerId, Plan};
use super::scan::Scan;
use super::site::Site;
use crate::sync::Buffer;

/// One recording's share of the recorder. It hears only of the chunks that its [`Plan`] wants.
pub trait Consumer: Any + Send {
    /// Where its losses are counted.
    fn losses(&mut self) -> &mut Losses;

    /// The most that a new chunk may [cost](super::chunk::Chunk::cost). The records of a dearer one are lost to this consumer.
    fn room(&self) -> usize;

    /// Takes a chunk that has no record yet, and that it has room for.
    fn enter(&mut self, chunk: &Claim, others: &mut Others<'_>);

    /// Fills in an end for a thread that is not writing the span's chunk. `ender` is the thread that ends an activity.
    /// Returns that chunk if its reader wants to hear of [long spans](Reader::long_span_ended).
    fn end(&mut self, span: Address, stamp: u64, ender: Option<&Arc<Identity>>) -> Option<&Claim>;

    /// With a reader, it hears when each of its chunks is finished.
    fn reader(&self) -> Option<Arc<dyn Reader>> {
        None
    }

    /// Hears that a chunk, which may be another consumer's, will get no more records. There is a scan if a reader
    /// [needs one](Reader::needs_scan).
    fn retire(&mut self, _chunk: ChunkId, _scan: Option<&Arc<Scan>>) {}

    /// Hears of each call site before that site's first record.
    fn learn_site(&mut self, _id: u32, _site: &Site) {}

    /// Whether it has a limit on the time of spans that have this name.
    fn has_limit_for(&self, _name: &str) -> bool {
        false
    }

    /// The size of chunk that suits a consumer which gets room back as it lets old chunks go. `None` for any other.
    fn fair_words(&self) -> Option<usize> {
        None
    }

    /// The most that a chunk may cost for this consumer to [supply](Self::supply) its memory.
    fn room_to_supply(&self) -> usize {
        0
    }

    /// Memory for a new chunk, with as many of these words as can be had.
    fn supply(&mut self, _words: RangeInclusive<usize>, _others: &mut Others<'_>) -> Option<Buffer> {
        None
    }

    /// Puts `copy` in the place of `original`, whose memory another consumer has [recalled](Others::replace).
    fn replace(&mut self, original: &Claim, copy: &Claim);
}

/// The part of a consumer that looks at records. It is called away from the hub's lock.
pub trait Reader: Debug + Send + Sync {
    /// Whether a thread has to scan each chunk that it finishes.
    fn needs_scan(&self) -> bool {
        true
    }

    /// Is called on a thread that has just handed a finished chunk back, while that thread is inside the recorder.
    fn chunk_retired(&self) {}

    /// A number to keep with an open event in its chunk's scan. This must take no lock.
    fn mark(&self, _open_event: &Record<'_>) -> Option<usize> {
        None
    }

    /// A span that takes more ticks than this is long.
    fn long_ticks(&self) -> u64 {
        u64::MAX
    }

    /// Hears of the end of a span that is long for some reader.
    fn long_span_ended(&self, _span: Address, _record: &Record<'_>, _ticks: u64) {}
}

/// A running consumer, with what it asked for.
pub(super) struct Seat {
    pub(super) id: ConsumerId,
    pub(super) plan: Plan,
    pub(super) consumer: Box<dyn Consumer>,
}

/// Whoever else may hold a consumer's chunks.
#[allow(missing_debug_implementations)]
pub struct Others<'a> {
    seats: [&'a mut [Seat]; 2],
    loans: &'a mut Loans,
}

impl<'a> Others<'a> {
    /// The consumer at `index`, and the others.
    pub(super) fn beside(seats: &'a mut [Seat], index: usize, loans: &'a mut Loans) -> (&'a mut dyn Consumer, Self) {
        let (before, rest) = seats.split_at_mut(index);
        let (own, after) = rest.split_at_mut(1);
        (&mut *own[0].consumer, Self { seats: [before, after], loans })
    }

    /// Recalls the memory of `original`, by giving each of its other holders `copy` instead.
    pub fn replace(&mut self, original: &Claim, copy: &Claim) {
        for seat in self.seats.iter_mut().flat_map(|seats| seats.iter_mut()) {
            seat.consumer.replace(original, copy);
        }
        self.loans.replace(original, copy);
    }
}
