//! One recording's view of the heap. Its thread draws the heap's size, and moves samples into the store.

use std::time::Duration;
use std::{io, mem};

use tracewright_process::internal::Worker;
use tracewright_record::internal::{AllocationBatch, Anchor, Drawing, HEAP_TRACK, HeapTotals, Note, Subject};
use tracewright_traceme::internal::{
    Allowance, Board, History, Records, Samples, TrackId, follow_open_spans, mute_thread, sampling_moment,
};

use crate::table;
use crate::tally::{BOARD_BYTES, Tally};

const PERIOD: Duration = Duration::from_millis(50);
/// A batch of so many takes 24 KiB.
const BATCH_SAMPLES: usize = 1024;
/// The heap's track takes 16 bytes for each.
const MAX_POINTS: usize = 16_384;

/// Has allocations sampled for one recording until it is dropped.
#[derive(Debug)]
pub struct HeapRecording {
    worker: Worker<State>,
    /// The stamp of its start, which names its tally.
    start: u64,
}

#[derive(Debug)]
struct State {
    history: History,
    sizes: Samples,
    track: Option<TrackId>,
    last_round: Anchor,
}

impl HeapRecording {
    /// What a recording with such a history takes of a ring's file. Thinning holds the track twice for a moment.
    pub const fn bytes_in_file(history_bytes: usize) -> usize {
        History::bytes_in_file(history_bytes).saturating_add(BOARD_BYTES + 2 * 16 * MAX_POINTS)
    }

    /// Keeps `history_bytes` of single samples beside the sums. `allowance` says how and where the track is kept.
    /// Call this before the recording of spans starts.
    ///
    /// # Errors
    ///
    /// If the system gives no thread.
    pub fn start(history_bytes: usize, allowance: Allowance) -> io::Result<Self> {
        follow_open_spans();
        let file = allowance.file.clone();
        let mut sizes = Samples::of_heap(Allowance { samples: MAX_POINTS, ..allowance });
        let track = sizes.add_track_of(Subject::Heap, HEAP_TRACK, "bytes", Drawing::Above(0.0));
        let history = History::new(history_bytes, file.clone());
        let state = State { history, sizes, track, last_round: sampling_moment() };

        let start =
            table::subscribe(file.and_then(|file| Board::new(file, BOARD_BYTES))).ok_or(io::ErrorKind::Deadlock)?;
        let worker = Worker::spawn("heap", state, move |state, stop| {
            // An allocator that records spans must not add this thread to the profile.
            mute_thread();
            loop {
                state.lock().take_round(start);
                if stop.comes_within(PERIOD) {
                    break;
                }
            }
        });
        Ok(Self { worker: worker.inspect_err(|_| table::unsubscribe(start))?, start })
    }

    /// Adds what is known now to a stopped session's records or to a snapshot.
    pub fn add_to(&self, records: &mut Records) {
        let Some(mut state) = self.worker.state() else { return };
        state.take_round(self.start);
        let sums = table::with(|table| {
            let tally = table.tally(self.start)?;
            let notes: Vec<_> =
                [Note::HeapTotals(tally.refresh_totals())].into_iter().chain(tally.holder_notes()).collect();
            Some((notes, table.held_since(self.start)))
        });
        let Some((notes, held)) = sums.flatten() else { return };
        records.add_notes(
            notes.into_iter().chain(held.chunks(BATCH_SAMPLES).map(AllocationBatch::of).map(Note::Allocations)),
        );
        records.add_history(&state.history);
        records.add_samples(&state.sizes);
    }
}

impl Drop for HeapRecording {
    fn drop(&mut self) {
        table::unsubscribe(self.start);
    }
}

impl State {
    fn take_round(&mut self, start: u64) {
        // The moment is read under the lock, so that no peak falls between the totals and it.
        let take = |tally: &mut Tally| (tally.refresh_totals(), mem::take(&mut tally.recent), sampling_moment());
        let Some((totals, recent, now)) = table::with(|table| table.tally(start).map(take)).flatten() else { return };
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
        if now.nanos - then.nanos < 1_000_000_000 && (then.stamp..now.stamp).contains(&peak) {
            self.sizes.add_stamped(then, peak, track, totals.peak_bytes as f64, None);
        }
        self.sizes.add_at(now, track, totals.live_bytes as f64, None);
    }
}
