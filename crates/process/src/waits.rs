//! The times for which the process waited for its turn in a comparison, by the recorder's clock. No profile includes them.

use std::ops::Range;

use crate::lock::Lock;
use crate::rank::LockRank;

static WAITS: Lock<Vec<Range<u64>>> = Lock::new(LockRank::Source, Vec::new());

/// Runs `wait`, and takes the time that it took by `clock` out of every span that is open meanwhile, on any thread.
pub fn off_the_clock<T>(clock: fn() -> u64, wait: impl FnOnce() -> T) -> T {
    let began = clock();
    let result = wait();
    if let Some(mut waits) = WAITS.lock() {
        // The decoder needs them in order, even if the clock has gone back.
        let began = waits.last().map_or(began, |last| last.end.max(began));
        waits.push(began..clock().max(began));
    }
    result
}

/// The waits up to now, in order.
pub fn waits() -> Vec<Range<u64>> {
    WAITS.lock().map(|waits| waits.clone()).unwrap_or_default()
}
