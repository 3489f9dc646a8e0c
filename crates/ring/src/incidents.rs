//! The process's totals of what rings lost and of what triggered flight recorders, for a scrape page.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One thing that is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incident {
    /// A flight recorder lost an event. One that was overwritten is not lost.
    LostEvent,
    /// A span ran over a flight recorder's limit, whether or not a snapshot was due.
    SlowSpan,
    /// A watched span hung.
    Hang,
    /// The program asked for a snapshot.
    Call,
    /// A flight recorder saved a snapshot.
    Saved,
    /// A flight recorder could not save a snapshot.
    NotSaved,
}

const KINDS: usize = Incident::NotSaved as usize + 1;
static TOTALS: [AtomicU64; KINDS] = [const { AtomicU64::new(0) }; KINDS];

impl Incident {
    /// Counts one more.
    pub fn count(self) {
        self.counter().fetch_add(1, Relaxed);
    }

    pub(crate) fn counter(self) -> &'static AtomicU64 {
        &TOTALS[self as usize]
    }

    /// How many there have been. Losses are as of the last `settle_losses`.
    pub fn total(self) -> u64 {
        self.counter().load(Relaxed)
    }
}
