//! A histogram of durations, with 32 buckets for each doubling. The numbers of the buckets are stored data.
//!
//! A bucket is at most a 32nd wider than its start, so its middle is within 1.6% of every duration in it. The bounds
//! are in seconds, whatever the clock, so that hosts can be added up.

const FRACTION_BITS: u32 = 5;
const BUCKETS_OF_A_DOUBLING: usize = 1 << FRACTION_BITS;
/// The doublings go from 2⁻³⁰ seconds, which is about a nanosecond, to about a year.
const FIRST_EXPONENT: i32 = -30;
const DOUBLINGS: usize = 55;
const BUCKETS: u32 = (DOUBLINGS * BUCKETS_OF_A_DOUBLING) as u32;
/// A double's exponent and the first bits of its fraction number a bucket.
const BITS_WITHIN_A_BUCKET: u32 = f64::MANTISSA_DIGITS - 1 - FRACTION_BITS;
const FIRST_BUCKET: u64 = ((f64::MAX_EXP - 1 + FIRST_EXPONENT) as u64) << FRACTION_BITS;

/// How long some spans took. `total` and `longest` are in the caller's own unit, such as a clock's ticks.
#[derive(Clone, Debug)]
pub struct Durations {
    /// How many spans there are.
    pub count: u64,
    /// The spans' time together.
    pub total: u128,
    /// The longest span's time.
    pub longest: u64,
    /// Only the doublings that have spans take memory.
    rows: Vec<[u64; BUCKETS_OF_A_DOUBLING]>,
    /// By doubling, the index of its row, which is out of range if it has none.
    row_of: [u8; DOUBLINGS],
}

impl Default for Durations {
    fn default() -> Self {
        Self { count: 0, total: 0, longest: 0, rows: Vec::new(), row_of: [u8::MAX; DOUBLINGS] }
    }
}

impl Durations {
    /// The most seconds that a bucket takes.
    pub fn bound(bucket: u32) -> f64 {
        f64::from_bits((FIRST_BUCKET + u64::from(bucket) + 1) << BITS_WITHIN_A_BUCKET)
    }

    /// The bucket that takes so many seconds.
    #[inline(always)]
    pub fn bucket_of(seconds: f64) -> u32 {
        // One is taken off so that a bound belongs to the bucket below it.
        let bucket = (seconds.to_bits() as i64 - 1) >> BITS_WITHIN_A_BUCKET;
        (bucket - FIRST_BUCKET as i64).clamp(0, i64::from(BUCKETS) - 1) as u32
    }

    /// Adds a span, whose `time` in the caller's unit is so many `seconds`.
    #[inline(always)]
    pub fn add(&mut self, time: u64, seconds: f64) {
        self.count += 1;
        self.total += u128::from(time);
        self.longest = self.longest.max(time);
        *self.bucket_mut(Self::bucket_of(seconds)) += 1;
    }

    /// Like [`add`](Self::add), in fewer steps. It adds nothing and returns false if the span is the longest so far, or
    /// the first of its doubling.
    #[inline(always)]
    pub fn add_if_usual(&mut self, time: u64, seconds: f64) -> bool {
        let bucket = (seconds.to_bits().wrapping_sub(1) >> BITS_WITHIN_A_BUCKET).wrapping_sub(FIRST_BUCKET) as usize;
        if time <= self.longest
            && let Some(&row) = self.row_of.get(bucket / BUCKETS_OF_A_DOUBLING)
            && let Some(row) = self.rows.get_mut(usize::from(row))
        {
            row[bucket % BUCKETS_OF_A_DOUBLING] += 1;
            self.count += 1;
            self.total += u128::from(time);
            return true;
        }
        false
    }

    /// Adds to a bucket alone, and leaves the other figures to the caller. A bucket that does not exist gets nothing.
    pub fn fill_bucket(&mut self, bucket: u32, count: u64) {
        if bucket < BUCKETS {
            let sum = self.bucket_mut(bucket);
            *sum = sum.saturating_add(count);
        }
    }

    /// Adds spans whose times are in the same unit.
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
        for (bucket, count) in other.buckets() {
            self.fill_bucket(bucket, count);
        }
    }

    /// The buckets that have spans, in rising order, each with its count.
    pub fn buckets(&self) -> impl Iterator<Item = (u32, u64)> {
        let rows = self.row_of.iter().zip((0..).step_by(BUCKETS_OF_A_DOUBLING));
        let rows = rows.filter_map(|(&row, first)| Some((first..).zip(*self.rows.get(usize::from(row))?)));
        rows.flatten().filter(|&(_, count)| count > 0)
    }

    /// The percentile by nearest rank, in a unit of so many seconds. It is 0 without spans.
    pub fn percentile(&self, percent: usize, seconds_per_unit: f64) -> u64 {
        let rank = (u128::from(self.count) * percent as u128).div_ceil(100).max(1);
        let mut so_far = 0;
        let found = self.buckets().find(|&(_, count)| {
            so_far += u128::from(count);
            so_far >= rank
        });
        match found {
            Some((0, _)) => 0,
            Some((bucket, _)) if rank < u128::from(self.count) => {
                let middle = (Self::bound(bucket - 1) + Self::bound(bucket)) / 2.0;
                self.longest.min((middle / seconds_per_unit).round() as u64)
            }
            _ => self.longest,
        }
    }

    #[inline(always)]
    fn bucket_mut(&mut self, bucket: u32) -> &mut u64 {
        let doubling = bucket as usize / BUCKETS_OF_A_DOUBLING;
        let mut row = usize::from(self.row_of[doubling]);
        if row >= self.rows.len() {
            row = self.add_row(doubling);
        }
        &mut self.rows[row][bucket as usize % BUCKETS_OF_A_DOUBLING]
    }

    #[cold]
    fn add_row(&mut self, doubling: usize) -> usize {
        self.row_of[doubling] = self.rows.len() as u8;
        self.rows.reserve_exact(1);
        self.rows.push([0; BUCKETS_OF_A_DOUBLING]);
        self.rows.len() - 1
    }
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_bucket_ends_with_its_bound() {
        assert_eq!([959, 960, 967].map(Durations::bound), [1.0, 1.03125, 1.25]);
        for bucket in 0..BUCKETS - 1 {
            let bound = Durations::bound(bucket);
            assert_eq!([bound, bound.next_up()].map(Durations::bucket_of), [bucket, bucket + 1]);
        }
        assert_eq!([0.0, 1e12].map(Durations::bucket_of), [0, BUCKETS - 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn percentiles_are_within_two_percent(exponents in prop::collection::vec(2.0..14.0_f64, 1..300), percent in 1..=100_usize) {
            let mut nanos: Vec<_> = exponents.iter().map(|&exponent| 10_f64.powf(exponent) as u64).collect();
            let mut halves = [Durations::default(), Durations::default()];
            for (index, &time) in nanos.iter().enumerate() {
                if !halves[index % 2].add_if_usual(time, time as f64 / 1e9) {
                    halves[index % 2].add(time, time as f64 / 1e9);
                }
            }
            let [mut all, other] = halves;
            all.merge(&other);
            nanos.sort_unstable();
            let truth = nanos[(nanos.len() * percent).div_ceil(100) - 1];
            prop_assert!(all.percentile(percent, 1e-9).abs_diff(truth) as f64 <= 0.021 * truth as f64);
            prop_assert_eq!(all.total, u128::from(nanos.iter().sum::<u64>()));
        }
    }
}
