//! The samples of every track, in bounded memory.

use std::collections::HashSet;
use std::time::Instant;

use tracewright_controller::SpaceBuilder;

/// 16 MB of them.
pub(crate) const MAX_SAMPLES: usize = 500_000;

/// Samples are cumulative, so that leaving some out costs detail and nothing else.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) at: Instant,
    pub(crate) value: f64,
    /// In a track of means, how many values `value` is the sum of.
    pub(crate) count: u64,
}

#[derive(Debug)]
pub(crate) struct Track {
    pub(crate) name: String,
    pub(crate) units: String,
    pub(crate) drawing: Drawing,
    pub(crate) samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Drawing {
    /// The value, less this.
    Above(f64),
    /// The mean since the sample before, or at first since this sum and count.
    Mean(f64, u64),
}

#[derive(Debug, Default)]
pub(crate) struct History {
    pub(crate) tracks: Vec<Track>,
}

impl History {
    /// Returns its index.
    pub(crate) fn add_track(&mut self, name: String, units: &str, drawing: Drawing) -> usize {
        self.tracks.push(Track { name, units: units.into(), drawing, samples: Vec::new() });
        self.tracks.len() - 1
    }

    /// Drops every second sample if there are more than `limit`, and says whether it did.
    pub(crate) fn thin_beyond(&mut self, limit: usize) -> bool {
        let is_full = self.tracks.iter().map(|track| track.samples.len()).sum::<usize>() > limit;
        if is_full {
            for Track { samples, .. } in &mut self.tracks {
                // Counted from the end, so that the latest stays.
                *samples = samples.rchunks(2).rev().filter_map(<[_]>::last).copied().collect();
            }
        }
        is_full
    }

    pub(crate) fn write(self, data: &mut SpaceBuilder) {
        let mut names = HashSet::new();
        for Track { mut name, units, mut drawing, samples } in self.tracks {
            // The viewer would draw tracks of one name as one.
            while !samples.is_empty() && !names.insert(name.clone()) {
                name.push('\'');
            }
            for Sample { at, value, count } in samples {
                let shown = match &mut drawing {
                    Drawing::Above(base) => value - *base,
                    Drawing::Mean(_, before) if count == *before => continue,
                    Drawing::Mean(sum, before) => {
                        (value - std::mem::replace(sum, value)) / (count - std::mem::replace(before, count)) as f64
                    }
                };
                let nanos = data.nanos(at);
                data.host_plane().add_sample(&name, nanos, &units, shown);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tracewright_controller::Value;

    use super::*;

    #[test]
    fn thinning_keeps_the_last_total_and_merges_means() {
        let (mut history, at) = (History::default(), Instant::now());
        for drawing in [Drawing::Above(1.0), Drawing::Mean(0.0, 0)] {
            let track = history.add_track("t".into(), "value", drawing);
            history.tracks[track].samples.extend((1..=5).map(|n| Sample { at, value: (n * n) as f64, count: n }));
        }
        assert_eq!([history.thin_beyond(9), history.thin_beyond(9)], [true, false]);

        let mut data = SpaceBuilder::new(at);
        history.write(&mut data);
        let space = data.finish(at);
        let events = space.planes()[0].lines().flat_map(|line| line.events());
        let samples: Vec<_> = events.map(|event| (event.name(), event.arguments().next().unwrap().1)).collect();
        let expected = [("t", 0.0), ("t", 8.0), ("t", 24.0), ("t'", 1.0), ("t'", 4.0), ("t'", 8.0)];
        assert_eq!(samples, expected.map(|(name, value)| (name, Value::Float(value))));
    }
}
