//! A histogram of durations, with four buckets for each doubling.

use std::ops::Range;

use tracewright_traceme::internal::clock;

/// From about a microsecond to about 17 minutes, as powers of two of a second.
const DOUBLINGS: Range<i32> = -20..10;
/// A double's exponent and this many bits of its fraction number a bucket.
const FRACTION_BITS: u32 = 2;
const BOUNDS: usize = ((DOUBLINGS.end - DOUBLINGS.start) as usize) << FRACTION_BITS;
const BITS_WITHIN_A_BUCKET: u32 = f64::MANTISSA_DIGITS - 1 - FRACTION_BITS;
const FIRST_BUCKET: u64 = ((f64::MAX_EXP - 1 + DOUBLINGS.start) as u64) << FRACTION_BITS;

/// The most seconds that each bucket takes, in order. One more bucket takes the rest.
pub fn bounds() -> impl Iterator<Item = f64> {
    (1..=BOUNDS as u64).map(|after| f64::from_bits((FIRST_BUCKET + after) << BITS_WITHIN_A_BUCKET))
}

#[inline(always)]
fn bucket_of(seconds: f64) -> usize {
    // One is taken off so that a bound belongs to the bucket below it.
    let bucket = (seconds.to_bits() as i64 - 1) >> BITS_WITHIN_A_BUCKET;
    (bucket - FIRST_BUCKET as i64).clamp(0, BOUNDS as i64) as usize
}

/// How long some spans took.
#[derive(Clone, Debug)]
pub struct Durations {
    /// How many spans there are in each [bucket](bounds).
    pub counts: [u64; BOUNDS + 1],
    ticks: u128,
    seconds_per_tick: f64,
    /// The stamp of the earliest end.
    pub(crate) first_end: u64,
}

impl Default for Durations {
    fn default() -> Self {
        Self { counts: [0; BOUNDS + 1], ticks: 0, seconds_per_tick: clock::nanos_per_tick() / 1e9, first_end: u64::MAX }
    }
}

impl Durations {
    /// How many spans there are.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The spans' time together.
    pub fn seconds(&self) -> f64 {
        self.ticks as f64 * self.seconds_per_tick
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, stamps: Range<u64>) {
        let ticks = stamps.end.saturating_sub(stamps.start);
        // A signed integer becomes a double in one step.
        self.counts[bucket_of(ticks as i64 as f64 * self.seconds_per_tick)] += 1;
        self.ticks += u128::from(ticks);
        if stamps.end < self.first_end {
            self.first_end = stamps.end;
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (count, more) in self.counts.iter_mut().zip(&other.counts) {
            *count += more;
        }
        self.ticks += other.ticks;
        self.first_end = self.first_end.min(other.first_end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_ends_with_its_bound() {
        let bounds: Vec<_> = bounds().collect();
        assert_eq!([bounds[0], bounds[79], bounds[80], bounds[BOUNDS - 1]], [1.25 / 1048576.0, 1.0, 1.25, 1024.0]);
        for (index, bound) in bounds.into_iter().enumerate() {
            assert_eq!([bound, bound.next_up()].map(bucket_of), [index, index + 1]);
        }
        assert_eq!([0.0, 1e-9, 1e9].map(bucket_of), [0, 0, BOUNDS]);
    }
}
