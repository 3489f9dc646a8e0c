//! Buckets that follow a float's own bits: its exponent, and the top of its mantissa.

const MANTISSA_BITS: u32 = 2;
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - MANTISSA_BITS;
/// 2⁻²⁴: 60 ns, in seconds.
const LOWEST_BOUND: f64 = 1.0 / (1 << 24) as f64;
const DOUBLINGS: usize = 64;
/// With one for all below, and one for all above.
pub(super) const BUCKETS: usize = (DOUBLINGS << MANTISSA_BITS) + 2;

#[inline]
pub(super) fn bucket_of(value: f64) -> usize {
    // As signed integers, positive floats keep their order and negative ones are below them.
    let above = value.to_bits().cast_signed().saturating_sub(LOWEST_BOUND.to_bits().cast_signed()).max(0);
    (above.cast_unsigned().div_ceil(1 << SHIFT) as usize).min(BUCKETS - 1)
}

fn upper_bound(bucket: usize) -> f64 {
    if bucket == BUCKETS - 1 {
        f64::INFINITY
    } else {
        f64::from_bits(LOWEST_BOUND.to_bits() + ((bucket as u64) << SHIFT))
    }
}

/// The distribution of a time series at one moment.
///
/// Every histogram has the same buckets: four for each doubling from 2⁻²⁴ to 2⁴⁰, one
/// for all that is less, negative values included, and one for all that is more.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub(super) counts: Vec<u64>,
    pub(super) sum: f64,
    pub(super) min: f64,
    pub(super) max: f64,
}

impl Histogram {
    /// How many values there were.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their sum.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// The least, if there was any.
    pub fn min(&self) -> Option<f64> {
        self.min.is_finite().then_some(self.min)
    }

    /// The greatest.
    pub fn max(&self) -> Option<f64> {
        self.max.is_finite().then_some(self.max)
    }

    /// Each bucket's upper bound, with how many values were at most that. The last bound is infinite.
    pub fn cumulative_buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        self.counts.iter().enumerate().scan(0, |so_far, (bucket, count)| {
            *so_far += count;
            Some((upper_bound(bucket), *so_far))
        })
    }

    /// A value that this fraction of them did not exceed, such as 0.99. Within
    /// the buckets' range it is at most a quarter above the exact one.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let rank = ((fraction.clamp(0.0, 1.0) * self.count() as f64).ceil() as u64).max(1);
        let (bound, _) = self.cumulative_buckets().find(|&(_, so_far)| so_far >= rank)?;
        Some(bound.min(self.max()?))
    }
}
