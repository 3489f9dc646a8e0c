//! What one recording has added up: the heap's peak, and the bytes of each holder.
//!
//! These sums are kept as samples come and go, so no ring can overwrite them. With a ring file, each change is also
//! stored there at once, since an allocation may be the process's last act.

use foldhash::HashMap;
use tracewright_record::internal::{Allocation, HeapTotals, Holder, HolderNote, Holding, Note, Tree};
use tracewright_sampler::internal::{Board, Place};
use tracewright_traceme::internal::clock;

use crate::account::Totals;
use crate::paths::{MAX_NAME_BYTES, MAX_PATHS};

/// Each path may have two holders, whose notes take up to 96 bytes beside their names.
pub(crate) const BOARD_BYTES: usize = 2 * (MAX_PATHS + 2) * 96 + MAX_NAME_BYTES;
/// Samples that wait for the sampler's next round. Further ones are only in the sums.
const MAX_RECENT: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) allocation: Allocation,
    pub(crate) holder: Holder,
}

#[derive(Debug)]
pub(crate) struct HeapSums {
    /// Samples from before this stamp are another recording's.
    start: u64,
    allocated_at_start: u64,
    totals: HeapTotals,
    holders: HashMap<Holder, (HolderNote, Option<Place>)>,
    /// The sum of the holders' live bytes, now and at the last peak.
    sampled_live: u64,
    sampled_at_peak: u64,
    pub(crate) recent: Vec<(Allocation, Holder)>,
    /// With the place of the totals.
    board: Option<(Board, Place)>,
}

impl HeapSums {
    pub(crate) fn new(start: u64, board: Option<Board>) -> Self {
        let Totals { allocated, live } = Totals::read();
        let totals = HeapTotals {
            peak_time: start as i64,
            peak_bytes: live,
            live_bytes: live,
            initial_bytes: live,
            ..HeapTotals::default()
        };
        Self {
            start,
            allocated_at_start: allocated,
            totals,
            holders: HashMap::default(),
            sampled_live: 0,
            sampled_at_peak: 0,
            recent: Vec::new(),
            board: board.and_then(|mut board| board.add(&Note::HeapTotals(totals)).map(|place| (board, place))),
        }
    }

    pub(crate) fn has(&self, sample: &Sample) -> bool {
        sample.allocation.time >= self.start
    }

    /// Counts a new sample. If it is not `followed`, its release will not be seen.
    pub(crate) fn add(&mut self, sample: &Sample, is_followed: bool, paths: &Tree) {
        let bytes = sample.allocation.bytes;
        self.introduce(sample.holder, paths);
        self.change(sample.holder, bytes, if is_followed { bytes as i64 } else { 0 });
        self.totals.lost += u64::from(!is_followed);
        if self.recent.len() < MAX_RECENT && self.recent.try_reserve(1).is_ok() {
            self.recent.push((sample.allocation, sample.holder));
        }
        // Reading the totals visits every thread, so it is for when the samples suggest a peak.
        if self.sampled_live > self.sampled_at_peak {
            self.refresh_totals();
        }
    }

    pub(crate) fn change(&mut self, holder: Holder, allocated_bytes: u64, live_bytes: i64) {
        let Some((note, place)) = self.holders.get_mut(&holder) else { return };
        note.catch_up(self.totals.peak_time);
        note.holding.allocated_bytes = note.holding.allocated_bytes.saturating_add(allocated_bytes);
        note.holding.live_bytes = note.holding.live_bytes.saturating_add_signed(live_bytes);
        self.sampled_live = self.sampled_live.saturating_add_signed(live_bytes);
        if let (Some((board, _)), Some(place)) = (&self.board, *place) {
            board.update(place, &note.numbers());
        }
    }

    /// Gives a holder its note, after those that spell out its path.
    fn introduce(&mut self, holder: Holder, paths: &Tree) {
        if self.holders.contains_key(&holder) {
            return;
        }
        let mut note = HolderNote { holding: Holding { holder, ..Holding::default() }, ..HolderNote::default() };
        if holder.is_inferred {
            self.introduce(Holder { is_inferred: false, ..holder }, paths);
        } else if let Some(node) = paths.node(holder.path) {
            self.introduce(Holder { path: node.parent, is_inferred: false }, paths);
            (note.parent, note.name) = (node.parent, paths.name(node).into());
        }
        let place = self.board.as_mut().and_then(|(board, _)| board.add(&Note::Holder(note.clone())));
        self.holders.insert(holder, (note, place));
    }

    pub(crate) fn refresh_totals(&mut self) -> HeapTotals {
        let Totals { allocated, live } = Totals::read();
        (self.totals.live_bytes, self.totals.allocated_bytes) = (live, allocated.wrapping_sub(self.allocated_at_start));
        if live > self.totals.peak_bytes {
            // Two peaks never share a time, which is what holders tell them apart by.
            self.totals.peak_time = (clock::now() as i64).max(self.totals.peak_time + 1);
            (self.totals.peak_bytes, self.sampled_at_peak) = (live, self.sampled_live);
        }
        if let Some((board, place)) = &self.board {
            board.update(*place, &self.totals.numbers());
        }
        self.totals
    }

    pub(crate) fn holder_notes(&self) -> impl Iterator<Item = Note> {
        self.holders.values().map(|(note, _)| Note::Holder(note.clone()))
    }
}
