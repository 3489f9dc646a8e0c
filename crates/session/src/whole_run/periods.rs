//! The latency of one kind of request over time, in a fixed number of periods that grow longer as they age.

use std::ops::Range;

use tracewright_record::internal::Durations;

const MAX_PERIODS: usize = 96;

/// Oldest first, each with its stamps.
#[derive(Default)]
pub(super) struct Periods(pub(super) Vec<(Range<u64>, Durations)>);

impl Periods {
    pub(super) fn add(&mut self, stamps: Range<u64>, durations: Durations) {
        let now = stamps.end;
        self.0.push((stamps, durations));
        if self.0.len() > MAX_PERIODS {
            // The two neighbours that are shortest for the square root of their age become one. Going by the age
            // itself would leave most of a long run in its last few periods.
            let coarseness = |first: usize| {
                let (start, end) = (self.0[first].0.start, self.0[first + 1].0.end);
                end.saturating_sub(start) as f64 / (now.saturating_sub(start).max(1) as f64).sqrt()
            };
            let first = (0..MAX_PERIODS).min_by(|&a, &b| coarseness(a).total_cmp(&coarseness(b))).unwrap_or(0);
            let (later, durations) = self.0.remove(first + 1);
            self.0[first].0.end = later.end;
            self.0[first].1.merge(&durations);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_every_request_and_its_recent_detail() {
        let (mut periods, seconds) = (Periods::default(), 20_000);
        for second in 0..seconds {
            let mut durations = Durations::default();
            durations.add(second, 1e-3);
            periods.add(second..second + 1, durations);
        }
        let lengths: Vec<_> = periods.0.iter().map(|(stamps, _)| stamps.end - stamps.start).collect();
        assert_eq!((lengths.len(), lengths.iter().sum()), (MAX_PERIODS, seconds));
        assert!(
            periods
                .0
                .iter()
                .all(|(stamps, all)| all.count == stamps.end - stamps.start && all.longest == stamps.end - 1)
        );
        assert!(
            lengths[0] > 10 * lengths[MAX_PERIODS - 1] && lengths.iter().all(|&length| length < seconds / 20),
            "{lengths:?}"
        );
    }
}
