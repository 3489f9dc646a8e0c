//! Chunks in lent memory that have been taken out of the hub, and are yet to be copied.
//!
//! Copying them all takes milliseconds, and the thread that does it may be descheduled for far longer. Meanwhile
//! the chunks stay with the hub, as a *loan*, and that thread takes them one at a time. If the lender needs the memory of
//! a chunk first, the lender makes that copy itself.

use std::collections::VecDeque;

use super::chunk::{Claim, Written};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LoanId(u64);

pub(super) struct Loans {
    /// The chunks of each are in order of id.
    open: Vec<(LoanId, VecDeque<Written>)>,
    last_id: u64,
}

impl Loans {
    pub(super) const NONE: Self = Self { open: Vec::new(), last_id: 0 };

    /// Takes those of `chunks` whose memory is lent. `None` if there are none.
    pub(super) fn open(&mut self, chunks: &mut Vec<Written>) -> Option<LoanId> {
        let lent: VecDeque<_> = chunks.extract_if(.., |chunk| chunk.claim.words.is_lent()).collect();
        lent.front()?;
        self.last_id += 1;
        self.open.push((LoanId(self.last_id), lent));
        Some(LoanId(self.last_id))
    }

    /// The oldest chunk goes first, since the lender will want its memory first. `None` closes the loan.
    pub(super) fn take_next(&mut self, loan: LoanId) -> Option<Written> {
        let index = self.open.iter().position(|&(id, _)| id == loan)?;
        let next = self.open[index].1.pop_front();
        if next.is_none() {
            self.open.remove(index);
        }
        next
    }

    /// Puts `copy` in the place of `original` in every loan.
    pub(super) fn replace(&mut self, original: &Claim, copy: &Claim) {
        for (_, chunks) in &mut self.open {
            Written::replace_in(chunks.make_contiguous(), original, copy);
        }
    }
}
