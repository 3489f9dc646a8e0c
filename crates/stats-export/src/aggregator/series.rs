use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use super::histogram::{BUCKETS, Histogram, bucket_of};
use super::shards::Shards;

/// A writer that is this busy has so many values that one more in the sum does not show.
const READ_ATTEMPTS: usize = 4;

#[derive(Default)]
pub(super) struct Series(Shards<Part>);

/// Floats are kept as their bits. The order puts the small fields on one cache line.
#[repr(C)]
struct Part {
    /// While these two are equal, `sum` is of exactly that many values.
    begun: AtomicU64,
    ended: AtomicU64,
    sum: AtomicU64,
    min: AtomicU64,
    max: AtomicU64,
    counts: [AtomicU64; BUCKETS],
}

impl Default for Part {
    fn default() -> Self {
        let [begun, ended] = [0, 0].map(AtomicU64::new);
        let [sum, min, max] = [0.0, f64::INFINITY, f64::NEG_INFINITY].map(|value| AtomicU64::new(value.to_bits()));
        Self { begun, ended, sum, min, max, counts: [const { AtomicU64::new(0) }; BUCKETS] }
    }
}

impl Series {
    #[inline]
    pub(super) fn add(&self, value: f64) -> Option<()> {
        let (part, access) = self.0.mine()?;
        access.add(&part.begun, 1);
        access.update_float(&part.sum, |sum| Some(sum + value));
        access.update_float(&part.min, |min| (value < min).then_some(value));
        access.update_float(&part.max, |max| (value > max).then_some(value));
        access.add(&part.counts[bucket_of(value)], 1);
        access.add(&part.ended, 1);
        Some(())
    }
}

impl Part {
    fn count_and_sum(&self) -> (u64, f64) {
        let read = || (self.ended.load(Acquire), float(&self.sum));
        (0..READ_ATTEMPTS).map(|_| read()).find(|&(ended, _)| self.begun.load(Acquire) == ended).unwrap_or_else(read)
    }
}

fn float(cell: &AtomicU64) -> f64 {
    f64::from_bits(cell.load(Acquire))
}

/// A live view of one time series in an [`Aggregator`](crate::Aggregator).
#[derive(Clone, Copy)]
pub struct TimeSeries<'a> {
    pub(super) key: &'a str,
    pub(super) series: &'a Series,
}

impl<'a> TimeSeries<'a> {
    /// Its key.
    pub fn key(&self) -> &'a str {
        self.key
    }

    /// How many values it has had, and their sum. It is much cheaper than the histogram.
    pub fn count_and_sum(&self) -> (u64, f64) {
        self.series.0.iter().map(Part::count_and_sum).fold((0, 0.0), |all, part| (all.0 + part.0, all.1 + part.1))
    }

    /// Its distribution so far.
    pub fn histogram(&self) -> Histogram {
        let mut all = Histogram { counts: vec![0; BUCKETS], sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };
        for part in self.series.0.iter() {
            all.counts.iter_mut().zip(&part.counts).for_each(|(all, count)| *all += count.load(Acquire));
            all.sum += float(&part.sum);
            (all.min, all.max) = (all.min.min(float(&part.min)), all.max.max(float(&part.max)));
        }
        all
    }
}

impl fmt::Debug for TimeSeries<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, sum) = self.count_and_sum();
        f.debug_struct("TimeSeries").field("key", &self.key).field("count", &count).field("sum", &sum).finish()
    }
}
