//! The consumer behind a [capture](crate::store::Capture), which keeps every chunk until its budget is spent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tracewright_record::internal::Address;

use super::chunk::{Chunk, Claim, Written};
use super::consumer::{Consumer, Others};
use super::identity::Identity;
use super::losses::{Losses, Unsettled};
use super::plan::Plan;

/// The events that all captures have lost, as of the last [`settle_losses`](super::hub::settle_losses).
pub static LOST_IN_CAPTURES: AtomicU64 = AtomicU64::new(0);

/// A recording with more chunks than this probably has as many threads, and each of those needs a line in the
/// profile. Further chunks pay for such a line, so that stopping stays within twice the budget.
const CHUNKS_WITH_FREE_LINES: usize = 16_384;
const LINE_BYTES: usize = 1536;

pub(crate) struct Ledger {
    budget: usize,
    losses: Losses,
    unspent: usize,
    /// In order of id.
    chunks: Vec<Claim>,
    /// By number, the threads that ended an activity.
    enders: BTreeMap<u64, Arc<Identity>>,
    adopted_amendments: Vec<Written>,
    first_own_address: Address,
}

/// Another consumer's records of spans that are open as a capture starts. They take none of the capture's budget.
#[derive(Debug, Default)]
pub struct Adopted {
    /// The chunks that may hold an open span or an amendment of one, in order of id.
    pub chunks: Vec<Claim>,
    /// More amendments of those spans.
    pub amendments: Vec<Written>,
}

/// What a consumer held at one moment. Taking it copies no record.
#[derive(Debug, Default)]
pub struct Holdings {
    /// The chunks, as far as they had been written.
    pub chunks: Vec<Written>,
    /// Threads that ended an activity, and may have no chunk of their own.
    pub enders: Vec<Arc<Identity>>,
    /// What the consumer had lost.
    pub lost: Unsettled,
    /// How much of the budget is used.
    pub bytes: usize,
    /// The records below this address were [adopted](Adopted).
    pub first_own_address: Address,
}

impl Ledger {
    pub(crate) fn new(plan: Plan, adopted: Adopted, first_own_address: Address) -> Self {
        Self {
            budget: plan.memory_budget,
            losses: Losses::new(plan, &LOST_IN_CAPTURES),
            unspent: plan.memory_budget,
            chunks: adopted.chunks,
            enders: BTreeMap::new(),
            adopted_amendments: adopted.amendments,
            first_own_address,
        }
    }

    pub(crate) fn into_holdings(self) -> Holdings {
        Holdings {
            chunks: self.adopted_amendments.into_iter().chain(self.chunks.iter().map(Claim::written)).collect(),
            enders: self.enders.into_values().collect(),
            lost: self.losses.so_far(),
            bytes: self.budget - self.unspent,
            first_own_address: self.first_own_address,
        }
    }
}

impl Consumer for Ledger {
    fn losses(&mut self) -> &mut Losses {
        &mut self.losses
    }

    fn room(&self) -> usize {
        self.unspent.saturating_sub(if self.chunks.len() < CHUNKS_WITH_FREE_LINES { 0 } else { LINE_BYTES })
    }

    fn enter(&mut self, chunk: &Claim, _: &mut Others<'_>) {
        self.unspent = self.room() - Chunk::cost(chunk.words.len());
        self.chunks.push(chunk.clone());
    }

    fn end(&mut self, span: Address, stamp: u64, ender: Option<&Arc<Identity>>) -> Option<&Claim> {
        let chunk = self.chunks[..self.chunks.partition_point(|chunk| chunk.id().0 <= span)].last()?;
        let at = chunk.index_of(span)?;
        if let Some(thread) = ender.filter(|thread| thread.number() != chunk.thread_number()) {
            // A span that has begun gets its end even over budget.
            self.enders.entry(thread.number()).or_insert_with(|| {
                self.unspent = self.unspent.saturating_sub(thread.bytes());
                Arc::clone(thread)
            });
        }
        chunk.fill_end(at, stamp, ender);
        None
    }

    fn replace(&mut self, original: &Claim, copy: &Claim) {
        if let Ok(index) = self.chunks.binary_search_by_key(&original.id(), |chunk| chunk.id()) {
            self.chunks[index].replace(original, copy);
        }
    }
}
