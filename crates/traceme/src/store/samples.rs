//! Counter samples, in an allowance of their own beside the memory budget.
//!
//! A sample is a running total or a level, so leaving one out costs detail and nothing else. When the allowance
//! is full, samples are therefore *thinned*, and never counted as lost.

use tracewright_record::internal::{Anchor, Drawing, MAX_SITE, Note, Track};

use super::{Records, Written};
use crate::clock;
use crate::recorder::ledger::Holdings;
use crate::recorder::log::Log;

/// Names a track of one [`Samples`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackId(u32);

/// Which samples lose every second one when the allowance is full. A track's latest sample always stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thinning {
    /// All of them, which suits a session: every part of it matters alike.
    Evenly,
    /// The older half, which suits a ring: the recent past keeps its detail however long the ring runs.
    OlderHalf,
}

/// The tracks of one sampler.
#[derive(Debug)]
pub struct Samples {
    tracks: Log,
    samples: Log,
    /// By track, how many samples it has.
    counts: Vec<usize>,
    total: usize,
    allowance: usize,
    thinning: Thinning,
    start: Anchor,
    /// When the running round of sampling began.
    round: Anchor,
}

impl Samples {
    /// `allowance` is a number of samples, which take up to 32 bytes each.
    pub fn new(allowance: usize, thinning: Thinning) -> Self {
        clock::select();
        let start = clock::anchor();
        Self {
            tracks: Log::EMPTY,
            samples: Log::EMPTY,
            counts: Vec::new(),
            total: 0,
            allowance,
            thinning,
            start,
            round: start,
        }
    }

    /// `None` once there are more tracks than a record can name.
    pub fn add_track(&mut self, name: &str, units: &str, drawing: Drawing) -> Option<TrackId> {
        let track = TrackId(u32::try_from(self.counts.len()).ok().filter(|&id| id <= MAX_SITE)?);
        self.counts.push(0);
        self.describe_track(track, name, units, drawing);
        Some(track)
    }

    /// Replaces what was said of a track, for its earlier samples too.
    pub fn describe_track(&mut self, TrackId(id): TrackId, name: &str, units: &str, drawing: Drawing) {
        self.tracks.add_note(&Note::Track(Track { id, name: name.into(), units: units.into(), drawing }));
    }

    /// Reads the clock for the samples that follow. Returns whether the earlier ones had to be thinned.
    pub fn begin_round(&mut self) -> bool {
        let is_full = self.total > self.allowance;
        if is_full {
            self.thin();
        }
        self.round = clock::anchor();
        is_full
    }

    /// `count` is for a track of means: the number of values that `value` is the sum of.
    pub fn add(&mut self, TrackId(id): TrackId, value: f64, count: Option<u64>) {
        if self.samples.add_sample(id, self.round.stamp, self.round, value, count).is_some() {
            self.counts[id as usize] += 1;
            self.total += 1;
        }
    }

    fn thin(&mut self) {
        let mut candidates = if self.thinning == Thinning::Evenly { self.total } else { self.total / 2 };
        let mut later = self.counts.clone();
        self.samples.retain_samples(|id| {
            let later = &mut later[id as usize];
            *later -= 1;
            // Counted from the track's end, so that its latest sample stays.
            let is_dropped = candidates > 0 && *later % 2 == 1;
            candidates = candidates.saturating_sub(1);
            self.counts[id as usize] -= usize::from(is_dropped);
            !is_dropped
        });
        self.total = self.counts.iter().sum();
    }

    pub(super) fn written(&self) -> impl Iterator<Item = Written> {
        self.tracks.written().chain(self.samples.written())
    }

    /// All the samples, as a recording of their own.
    pub fn into_records(self) -> Records {
        let holdings = Holdings { chunks: self.written().collect(), ..Holdings::default() };
        Records::new(holdings, self.start, self.round)
    }
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use tracewright_record::internal::{Event, Sample, Sink};

    use super::*;

    struct Points(Vec<(String, f64)>);

    impl Sink for Points {
        fn event(&mut self, event: &Event<'_>) {
            panic!("{event:?} is not a sample");
        }

        fn sample(&mut self, sample: &Sample<'_>) {
            self.0.push((sample.track.into(), sample.value));
        }
    }

    #[test]
    fn thinning_evenly_keeps_the_last_total_and_merges_means() {
        let mut samples = Samples::new(9, Thinning::Evenly);
        let total = samples.add_track("t", "", Drawing::Above(1.0)).unwrap();
        let mean = samples.add_track("t", "", Drawing::Mean { sum: 0.0, count: 0 }).unwrap();
        for n in 1..=5 {
            assert!(!samples.begin_round());
            samples.add(total, (n * n) as f64, None);
            samples.add(mean, (n * n) as f64, Some(n));
        }
        assert_eq!([samples.begin_round(), samples.begin_round()], [true, false]);

        let mut points = Points(Vec::new());
        samples.into_records().into_decoder().0.decode(&mut points);
        let expected = [("t", 0.0), ("t'", 1.0), ("t", 8.0), ("t'", 4.0), ("t", 24.0), ("t'", 8.0)];
        assert_eq!(points.0, expected.map(|(name, value)| (name.to_owned(), value)));
    }
}
