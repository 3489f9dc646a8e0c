//! Percentiles, by nearest rank.

/// The median.
pub(crate) fn middle(mut values: Vec<f64>) -> Option<f64> {
    let len = values.len();
    (len > 0).then(|| *values.select_nth_unstable_by(rank(len, 50), f64::total_cmp).1)
}

/// The median that favours neither side: of an even number of values, halfway between the two in the middle.
pub(crate) fn even_middle(values: Vec<f64>) -> Option<f64> {
    let upper = -middle(values.iter().map(|value| -value).collect())?;
    Some(middle(values)?.midpoint(upper))
}

/// The place of a percentile among `len` sorted values, of which there is at least one.
pub(crate) fn rank(len: usize, percent: usize) -> usize {
    (len as u64 * percent as u64).div_ceil(100) as usize - 1
}
