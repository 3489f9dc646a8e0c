//! A trace's times, which are decimal microseconds, and the axis that they go on.

use std::ops::Range;

const DAY_NS: i64 = 86_400_000_000_000;
const HOUR_NS: i64 = DAY_NS / 24;
/// An XSpace counts picoseconds in 63 bits, which last a little longer than this.
const LONGEST_NS: i64 = 100 * DAY_NS;

/// Converts the digits themselves, since a double cannot hold the nanoseconds since 1970. It rounds to the nearest.
#[inline]
pub(crate) fn nanos(micros: &[u8]) -> Option<i64> {
    let (sign, unsigned) = micros.strip_prefix(b"-").map_or((1, micros), |rest| (-1, rest));
    let (mut digits, mut power, mut is_fraction) = (0_u64, 3_i32, false);
    unsigned.first().filter(|first| first.is_ascii_digit())?;
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' if digits < 10_u64.pow(18) => {
                (digits, power) = (10 * digits + u64::from(byte - b'0'), power - i32::from(is_fraction));
            }
            b'0'..=b'9' => power += i32::from(!is_fraction),
            b'.' if !is_fraction => is_fraction = true,
            b'e' | b'E' => {
                power = power.checked_add(str::from_utf8(&unsigned[at + 1..]).ok()?.parse().ok()?)?;
                break;
            }
            _ => return None,
        }
    }
    let scale = 10_u64.checked_pow(power.unsigned_abs());
    let nanos = match scale {
        _ if power >= 0 => digits.checked_mul(scale?)?,
        Some(scale) => (digits + scale / 2) / scale,
        None => 0,
    };
    Some(sign * i64::try_from(nanos).ok()?)
}

/// The stretch of the trace's time that a profile covers.
pub(crate) struct Axis {
    pub(crate) extent: Range<i64>,
}

impl Axis {
    /// Profilers now and then give an event the time 0, or an end centuries away. Those are left off the axis. Where
    /// the times count from a base, 0 is only weeks away, and is known by the hour or more before the next start.
    pub(crate) fn around(events: impl Iterator<Item = Range<i64>> + Clone, has_base: bool) -> Self {
        let next_start = || events.clone().map(|event| event.start).filter(|&start| start != 0).min();
        let is_zero_wrong = has_base && next_start() > Some(HOUR_NS);
        let events = events.filter(move |event| event.start != 0 || !is_zero_wrong);
        let hull = |a: Range<i64>, b: Range<i64>| a.start.min(b.start)..a.end.max(b.end);
        let mut extent = events.clone().reduce(hull).unwrap_or_default();
        if extent.end.abs_diff(extent.start) > LONGEST_NS as u64 {
            let mut starts: Vec<_> = events.clone().map(|event| event.start).collect();
            let middle = starts.len() / 2;
            let median = *starts.select_nth_unstable(middle).1;
            let is_near = |nanos: i64| nanos.abs_diff(median) <= LONGEST_NS as u64 / 2;
            extent = events.filter(|event| is_near(event.start) && is_near(event.end)).fold(median..median, hull);
        }
        Self { extent }
    }

    /// Keeps the times of a trace that counts from its own start.
    pub(crate) fn keep_small_times(&mut self) {
        if (0..DAY_NS).contains(&self.extent.start) {
            self.extent.start = 0;
        }
    }

    /// `None` for an event that was left off.
    #[inline]
    pub(crate) fn place(&self, nanos: &Range<i64>) -> Option<Range<u64>> {
        let Range { start, end } = self.extent;
        (start <= nanos.start && nanos.end <= end).then(|| nanos.start.abs_diff(start)..nanos.end.abs_diff(start))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_way_to_write_a_time_is_exact() {
        for (micros, nanos) in [
            ("1682725898236567", Some(1_682_725_898_236_567_000)),
            ("1682725898236567.001", Some(1_682_725_898_236_567_001)),
            ("1682725898236567.00100000", Some(1_682_725_898_236_567_001)),
            ("10.0", Some(10_000)),
            ("145.62499999999997", Some(145_625)),
            ("-0.5", Some(-500)),
            ("1.682725898236567e+15", Some(1_682_725_898_236_567_000)),
            ("5E-3", Some(5)),
            ("1e-99", Some(0)),
            ("9223372036854776", None),
            ("1e99", None),
            ("1.2.3", None),
            ("nan", None),
            ("", None),
        ] {
            assert_eq!(super::nanos(micros.as_bytes()), nanos, "{micros}");
        }
    }
}
