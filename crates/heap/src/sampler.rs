//! One recording's view of the heap. Each round draws the heap's size, and moves samples into the store.

use std::time::Duration;
use std::{io, mem};

use tracewright_record::internal::{AllocationBatch, Anchor, Drawing, HEAP_TRACK, HeapTotals, Note, Subject};
use tracewright_sampler::internal::{Allowance, Board, History, Sampler, Samples, TrackId};
use tracewright_traceme::internal::{Records, clock, follow_threads};

use crate::nesting::Nesting;
use crate::sums::{BOARD_BYTES, HeapSums};
use crate::table;

const PERIOD: Duration = Duration::from_millis(50);
/// A batch of so many takes 24 KiB.
const BATCH_SAMPLES: usize = 1024;
/// The heap's track takes 16 bytes for each.
const MAX_POINTS: usize = 16_384;

/// Has allocations sampled for one recording until it is dropped.
#[derive(Debug)]
pub struct HeapSampler {
    /// The stamp of its start, which names its sums.
    start: u64,
    history: History,
    sizes: Samples,
    track: Option<TrackId>,
    last_round: Anchor,
}

impl HeapSampler {
    /// What a recording with such a history takes of a ring's file. Thinning holds the track twice for a moment.
    pub const fn bytes_in_file(history_bytes: usize) -> usize {
        History::bytes_in_file(history_bytes).saturating_add(BOARD_BYTES + 2 * 16 * MAX_POINTS)
    }

    /// Keeps `history_bytes` of single samples beside the sums. `allowance` says how and where the track is kept.
    /// Call this before the recording of spans starts.
    ///
    /// # Errors
    ///
    /// If this thread is inside the counting allocator.
    pub fn start(history_bytes: usize, allowance: Allowance) -> io::Result<Self> {
        follow_threads(&Nesting);
        let file = allowance.file.clone();
        let mut sizes = Samples::of_heap(Allowance { samples: MAX_POINTS, ..allowance });
        let track = sizes.add_track_of(Subject::Heap, HEAP_TRACK, "bytes", Drawing::Above(0.0));
        let history = History::new(history_bytes, file.clone());
        let last_round = clock::anchor();
        let start =
            table::subscribe(file.and_then(|file| Board::new(file, BOARD_BYTES))).ok_or(io::ErrorKind::Deadlock)?;
        Ok(Self { start, history, sizes, track, last_round })
    }
}

impl Sampler for HeapSampler {
    fn take_round(&mut self, _: Duration) -> Duration {
        self.store_recent();
        PERIOD
    }

    fn add_to(&mut self, records: &mut Records) {
        self.store_recent();
        let sums = table::with(|table| {
            let sums = table.sums(self.start)?;
            let notes: Vec<_> =
                [Note::HeapTotals(sums.refresh_totals())].into_iter().chain(sums.holder_notes()).collect();
            Some((notes, table.held_since(self.start)))
        });
        let Some((notes, held)) = sums.flatten() else { return };
        records.add_notes(
            notes.into_iter().chain(held.chunks(BATCH_SAMPLES).map(AllocationBatch::of).map(Note::Allocations)),
        );
        self.history.add_to(records);
        self.sizes.add_to(records);
    }
}

impl Drop for HeapSampler {
    fn drop(&mut self) {
        table::unsubscribe(self.start);
    }
}

impl HeapSampler {
    fn store_recent(&mut self) {
        // The moment is read under the lock, so that no peak falls between the totals and it.
        let take = |sums: &mut HeapSums| (sums.refresh_totals(), mem::take(&mut sums.recent), clock::anchor());
        let Some((totals, recent, now)) = table::with(|table| table.sums(self.start).map(take)).flatten() else {
            return;
        };
        for batch in recent.chunks(BATCH_SAMPLES) {
            self.history.make_room();
            // A batch that finds no memory is still in the sums.
            self.history.add(&Note::Allocations(AllocationBatch::of(batch)), batch.len() as u64);
        }
        self.draw(totals, now);
    }

    /// A peak between two rounds gets a point of its own.
    fn draw(&mut self, totals: HeapTotals, now: Anchor) {
        let Some(track) = self.track else { return };
        let (then, peak) = (mem::replace(&mut self.last_round, now), totals.peak_time as u64);
        self.sizes.make_room();
        // After a long stop of the process, the last round's moment is too old to count a stamp from.
        if now.nanos - then.nanos < 10_000_000_000 && (then.stamp..now.stamp).contains(&peak) {
            self.sizes.add_stamped(then, peak, track, totals.peak_bytes as f64, None);
        }
        self.sizes.add_at(now, track, totals.live_bytes as f64, None);
    }
}
