//! One round of sampling.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tracewright_counters::{CounterClass, Sampler};
use tracewright_stats_export::Aggregator;

use crate::history::{Drawing, History, Sample};

#[derive(Debug)]
pub(crate) struct Sources {
    sampler: Sampler,
    aggregator: Arc<Aggregator>,
    /// Indices into the history's tracks.
    by_uid: HashMap<u16, usize>,
    by_counter_key: HashMap<String, usize>,
    by_series_key: HashMap<String, usize>,
    /// What is there in the first round happened before the session.
    is_first_round: bool,
}

impl Sources {
    pub(crate) fn new(sampler: Sampler, aggregator: Arc<Aggregator>) -> Self {
        let (by_uid, by_counter_key, by_series_key) = Default::default();
        Self { sampler, aggregator, by_uid, by_counter_key, by_series_key, is_first_round: true }
    }

    pub(crate) fn sample(&mut self, history: &mut History) {
        let at = Instant::now();
        self.sample_registry(at, history);
        self.sample_counters(at, history);
        self.sample_series(at, history);
        self.is_first_round = false;
    }

    fn sample_registry(&mut self, at: Instant, history: &mut History) {
        for reading in self.sampler.read_all() {
            let (info, uid) = (reading.counter.info(), reading.counter.uid());
            let value = reading.value as f64 * info.multiplier;
            if reading.is_first {
                let base = if self.is_first_round && info.class == CounterClass::Delta { value } else { 0.0 };
                let units = info.units.as_deref().unwrap_or_default();
                self.by_uid.insert(uid, history.add_track(info.track_name(uid), units, Drawing::Above(base)));
            }
            history.tracks[self.by_uid[&uid]].samples.push(Sample { at, value, count: 0 });
        }
    }

    fn sample_counters(&mut self, at: Instant, history: &mut History) {
        for counter in self.aggregator.counters() {
            let value = counter.value() as f64;
            let index = track_of(&mut self.by_counter_key, counter.key(), || {
                let base = if self.is_first_round { value } else { 0.0 };
                history.add_track(counter.key().into(), "", Drawing::Above(base))
            });
            let track = &mut history.tracks[index];
            if counter.is_level() {
                track.drawing = Drawing::Above(0.0);
            }
            track.samples.push(Sample { at, value, count: 0 });
        }
    }

    fn sample_series(&mut self, at: Instant, history: &mut History) {
        for series in self.aggregator.all_time_series() {
            let (count, sum) = series.count_and_sum();
            let index = track_of(&mut self.by_series_key, series.key(), || {
                let drawing = if self.is_first_round { Drawing::Mean(sum, count) } else { Drawing::Mean(0.0, 0) };
                history.add_track(series.key().into(), "mean", drawing)
            });
            let samples = &mut history.tracks[index].samples;
            if samples.last().is_none_or(|last| last.count != count) {
                samples.push(Sample { at, value: sum, count });
            }
        }
    }
}

fn track_of(tracks: &mut HashMap<String, usize>, key: &str, add: impl FnOnce() -> usize) -> usize {
    tracks.get(key).copied().unwrap_or_else(|| *tracks.entry(key.into()).or_insert_with(add))
}
