//! The process's totals of what recordings lost and of what triggered flight recorders, for a scrape page.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One thing that is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incident {
    /// A session, or another recording with a stop, lost an event.
    LostInCapture,
    /// A flight recorder lost an event. One that was overwritten is not lost.
    LostInRing,
    /// A timer lost an event, of any name.
    LostInTimer,
    /// A span ran over a flight recorder's limit, whether or not a snapshot was due.
    SlowSpan,
    /// A watched span hung.
    Hang,
    /// The program asked for a snapshot.
    Call,
    /// A flight recorder saved a snapshot.
    Saved,
    /// It could not.
    NotSaved,
}

const KINDS: usize = Incident::NotSaved as usize + 1;
static TOTALS: [AtomicU64; KINDS] = [const { AtomicU64::new(0) }; KINDS];

impl Incident {
    /// Counts so many more.
    pub fn count(self, more: u64) {
        TOTALS[self as usize].fetch_add(more, Relaxed);
    }

    /// How many there have been. Losses are as of the last [`settle_losses`](crate::store::settle_losses).
    pub fn total(self) -> u64 {
        TOTALS[self as usize].load(Relaxed)
    }
}
