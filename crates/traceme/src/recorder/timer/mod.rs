//! A recording that keeps only how long the spans of some names took.
//!
//! A *timer* holds a chunk only while its thread is writing it. When the thread has finished, it [reads](scan) the
//! chunk once, and the timer adds the chosen spans to its [sums](sums) and remembers those that are still open. A
//! reader adds the unfinished chunks to a copy of the sums. So every span counts once, and shows as soon as it has ended.

mod choice;
mod scan;
mod sums;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::Address;

pub(crate) use self::choice::{Choice, may_be_chosen};
use self::scan::OpenSpan;
pub(crate) use self::scan::Scan;
pub use self::sums::Durations;
pub(crate) use self::sums::{Origin, Series, Sums};
use super::chunk::{ChunkId, Claim, Written};
use super::incidents::Incident;
use super::losses::Losses;
use super::plan::{Plan, RecordingId};

/// Beyond this many, the oldest open span is taken for a forgotten guard and counted as lost.
const MAX_OPEN_SPANS: usize = 1 << 18;

pub(crate) struct TimerLedger {
    pub(super) id: RecordingId,
    pub(super) plan: Plan,
    pub(super) losses: Losses,
    pub(super) choice: Arc<Choice>,
    /// The chunks that threads are writing.
    unfinished: BTreeMap<ChunkId, Claim>,
    /// The chosen spans that have outlived their chunks.
    open: BTreeMap<Address, OpenSpan>,
    sums: Sums,
}

impl TimerLedger {
    pub(super) fn new(id: RecordingId, plan: Plan, choice: Arc<Choice>) -> Self {
        let losses = Losses::new(&plan, Incident::LostInTimer);
        Self { id, plan, losses, choice, unfinished: BTreeMap::new(), open: BTreeMap::new(), sums: Sums::default() }
    }

    pub(super) fn enter(&mut self, chunk: &Claim) {
        self.unfinished.insert(chunk.id(), chunk.clone());
    }

    /// Takes what a thread has found in a chunk that will get no more records.
    pub(super) fn retire(&mut self, id: ChunkId, scan: Scan) {
        let Some(chunk) = self.unfinished.remove(&id) else { return };
        self.sums.merge(&scan.ended);
        for (at, span) in scan.open {
            // Another thread may have ended it since the scan.
            match chunk.words[at + 1].load(Relaxed) {
                0 => _ = self.open.insert(chunk.address_of(at), span),
                end => self.sums.add(span.series, span.begin..end, &self.choice),
            }
        }
        while self.open.len() > MAX_OPEN_SPANS {
            self.open.pop_first();
            self.losses.count_one();
        }
    }

    /// Hears of an end from a thread that is not writing the span's chunk.
    pub(super) fn end(&mut self, address: Address, stamp: u64) {
        if let Some(span) = self.open.remove(&address) {
            self.sums.add(span.series, span.begin..stamp, &self.choice);
        } else if let Some((_, chunk)) = self.unfinished.range(..=ChunkId(address)).next_back() {
            chunk.index_of(address).into_iter().for_each(|at| chunk.fill_end(at, stamp, None));
        }
    }

    /// Counts a span that has no record.
    pub(super) fn add(&mut self, name: &str, origin: Origin, stamps: std::ops::Range<u64>) {
        if let Some(name) = self.choice.index_of(name) {
            self.sums.add(Series { name, origin }, stamps, &self.choice);
        }
    }

    /// The sums, and the chunks that they do not have yet.
    pub(crate) fn so_far(&self) -> (Sums, Vec<Written>) {
        (self.sums.clone(), self.unfinished.values().map(Claim::written).collect())
    }
}
