//! One recording's share of the recorder: what it asked for, what is left of its budget, and its chunks.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracewright_record::internal::Address;

use super::chunk::{Chunk, Claim, Written};
use super::identity::Identity;
use super::incidents::Incident;
use super::losses::{Losses, Unsettled};
use super::plan::{Plan, RecordingId};

/// A recording with more chunks than this probably has as many threads, and each of those needs a line in the
/// profile. Further chunks pay for such a line, so that stopping stays within twice the budget.
const CHUNKS_WITH_FREE_LINES: usize = 16_384;
const LINE_BYTES: usize = 1536;

pub(super) struct Ledger {
    pub(super) id: RecordingId,
    pub(super) plan: Plan,
    pub(super) losses: Losses,
    unspent: usize,
    /// In order of id.
    chunks: Vec<Claim>,
    /// By number, the threads that ended an activity.
    enders: BTreeMap<u64, Arc<Identity>>,
    /// Amendments of the spans that it has adopted from a ring.
    adopted_amendments: Vec<Written>,
    first_own_address: Address,
}

/// What a recording or a ring held at one moment. Taking it copies no record.
#[derive(Debug, Default)]
pub(crate) struct Holdings {
    pub(crate) chunks: Vec<Written>,
    /// Threads that ended an activity, and may have no chunk of their own.
    pub(crate) enders: Vec<Arc<Identity>>,
    pub(crate) lost: Unsettled,
    /// How much of the budget is used.
    pub(crate) bytes: usize,
    /// The records below this address were adopted from a ring.
    pub(crate) first_own_address: Address,
}

impl Ledger {
    pub(super) fn new(id: RecordingId, plan: Plan) -> Self {
        Self {
            id,
            plan,
            losses: Losses::new(&plan, Incident::LostInCapture),
            unspent: plan.memory_budget,
            chunks: Vec::new(),
            enders: BTreeMap::new(),
            adopted_amendments: Vec::new(),
            first_own_address: Address::default(),
        }
    }

    /// Begins with the chunks of a ring's open spans. The ring has paid for them, so they take none of the budget.
    pub(super) fn adopt_open_spans(
        &mut self,
        (chunks, amendments): (Vec<Claim>, Vec<Written>),
        first_own_address: Address,
    ) {
        (self.chunks, self.adopted_amendments) = (chunks, amendments);
        self.first_own_address = first_own_address;
    }

    /// Puts `copy` in the place of `original`, if it has that chunk.
    pub(super) fn replace(&mut self, original: &Claim, copy: &Claim) {
        if let Ok(index) = self.chunks.binary_search_by_key(&original.id(), |chunk| chunk.id()) {
            self.chunks[index].replace(original, copy);
        }
    }

    /// The most that a new chunk may cost.
    pub(super) fn room(&self) -> usize {
        self.unspent.saturating_sub(if self.chunks.len() < CHUNKS_WITH_FREE_LINES { 0 } else { LINE_BYTES })
    }

    pub(super) fn enter(&mut self, chunk: &Claim) {
        match self.room().checked_sub(Chunk::cost(chunk.words.len())) {
            Some(unspent) => {
                self.unspent = unspent;
                self.chunks.push(chunk.clone());
            }
            None => self.losses.refuse(chunk),
        }
    }

    /// Fills in an end for a thread that is not writing the span's chunk.
    pub(super) fn end(&mut self, address: Address, stamp: u64, ender: Option<&Arc<Identity>>) {
        let after = self.chunks.partition_point(|chunk| chunk.id().0 <= address);
        let Some(chunk) = self.chunks[..after].last() else { return };
        let Some(at) = chunk.index_of(address) else { return };
        if let Some(thread) = ender.filter(|thread| thread.number() != chunk.thread_number()) {
            // A span that has begun gets its end even over budget.
            self.enders.entry(thread.number()).or_insert_with(|| {
                self.unspent = self.unspent.saturating_sub(thread.bytes());
                Arc::clone(thread)
            });
        }
        chunk.fill_end(at, stamp, ender);
    }

    pub(super) fn into_holdings(self) -> Holdings {
        Holdings {
            chunks: self.adopted_amendments.into_iter().chain(self.chunks.iter().map(Claim::written)).collect(),
            enders: self.enders.into_values().collect(),
            lost: self.losses.so_far(&self.plan),
            bytes: self.plan.memory_budget - self.unspent,
            first_own_address: self.first_own_address,
        }
    }
}
