//! One round of sampling: reads every counter and statistic, and gives each new one a track.

use std::collections::HashMap;
use std::sync::Arc;

use tracewright_counters::{CounterClass, Sampler};
use tracewright_record::internal::Drawing;
use tracewright_sampler::internal::{Samples, TrackId};
use tracewright_stats_export::Aggregator;

#[derive(Debug)]
pub(crate) struct Sources {
    sampler: Sampler,
    aggregator: Arc<Aggregator>,
    by_uid: HashMap<u16, TrackId>,
    /// With whether the statistic has turned out to be a level.
    by_counter_key: HashMap<String, (TrackId, bool)>,
    /// With the count in the track's last sample.
    by_series_key: HashMap<String, (TrackId, Option<u64>)>,
    /// What is there in the first round happened before the capture.
    is_first_round: bool,
}

impl Sources {
    pub(crate) fn new(sampler: Sampler, aggregator: Arc<Aggregator>) -> Self {
        Self {
            sampler,
            aggregator,
            by_uid: HashMap::new(),
            by_counter_key: HashMap::new(),
            by_series_key: HashMap::new(),
            is_first_round: true,
        }
    }

    pub(crate) fn sample(&mut self, samples: &mut Samples) {
        self.sample_registry(samples);
        self.sample_counters(samples);
        self.sample_series(samples);
        self.is_first_round = false;
    }

    fn sample_registry(&mut self, samples: &mut Samples) {
        for reading in self.sampler.read_all() {
            let info = reading.counter.info();
            let uid = reading.counter.uid();
            let value = reading.value as f64 * info.multiplier;
            if reading.is_first {
                let base = if self.is_first_round && info.class == CounterClass::Delta { value } else { 0.0 };
                let units = info.units.as_deref().unwrap_or_default();
                self.by_uid.remove(&uid);
                self.by_uid.extend(
                    samples.add_track(&info.track_name(uid), units, Drawing::Above(base)).map(|track| (uid, track)),
                );
            }
            if let Some(&track) = self.by_uid.get(&uid) {
                samples.add(track, value, None);
            }
        }
    }

    fn sample_counters(&mut self, samples: &mut Samples) {
        for counter in self.aggregator.counters() {
            let value = counter.value() as f64;
            let base = if self.is_first_round { value } else { 0.0 };
            let add = || samples.add_track(counter.key(), "", Drawing::Above(base));
            let Some((track, is_level)) = track_of(&mut self.by_counter_key, counter.key(), add) else { continue };
            if counter.is_level() && !std::mem::replace(is_level, true) {
                samples.redraw_track(*track, Drawing::Above(0.0));
            }
            samples.add(*track, value, None);
        }
    }

    fn sample_series(&mut self, samples: &mut Samples) {
        for series in self.aggregator.all_time_series() {
            let (count, sum) = series.count_and_sum();
            let drawing =
                if self.is_first_round { Drawing::Mean { sum, count } } else { Drawing::Mean { sum: 0.0, count: 0 } };
            let add = || samples.add_track(series.key(), "mean", drawing);
            let Some((track, last_count)) = track_of(&mut self.by_series_key, series.key(), add) else { continue };
            if last_count.replace(count) != Some(count) {
                samples.add(*track, sum, Some(count));
            }
        }
    }
}

/// The track of `key` and what is remembered about it. A key is copied only when it is new.
fn track_of<'a, T: Default>(
    tracks: &'a mut HashMap<String, (TrackId, T)>,
    key: &str,
    add: impl FnOnce() -> Option<TrackId>,
) -> Option<&'a mut (TrackId, T)> {
    if !tracks.contains_key(key) {
        tracks.insert(key.into(), (add()?, T::default()));
    }
    tracks.get_mut(key)
}
