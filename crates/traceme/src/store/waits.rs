//! The times at which the process waited for its turn in a comparison. No recording includes them.

use std::ops::Range;

use tracewright_process::internal::{Lock, Rank};

use crate::clock;

static WAITS: Lock<Vec<Range<u64>>> = Lock::new(Rank::Source, Vec::new());

/// Runs `wait`, and takes the time that it took out of every span that is open meanwhile, on any thread.
pub fn off_the_clock<T>(wait: impl FnOnce() -> T) -> T {
    let began = clock::now();
    let result = wait();
    if let Some(mut waits) = WAITS.lock() {
        // The decoder needs them in order, even if the clock has gone back.
        let began = waits.last().map_or(began, |last| last.end.max(began));
        waits.push(began..clock::now().max(began));
    }
    result
}

pub(super) fn so_far() -> Vec<Range<u64>> {
    WAITS.lock().map(|waits| waits.clone()).unwrap_or_default()
}
