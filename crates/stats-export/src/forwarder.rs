use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::StatsExporter;
use crate::aggregator::DEFAULT_MAX_KEYS;
use crate::keys::{Keys, Room};

/// An exporter to the recorder of the `metrics` facade, such as its StatsD or OpenTelemetry one.
///
/// A time series becomes a histogram. A counter there cannot fall, so a key is a
/// counter until it is first set or lowered, and from then on a gauge with its whole
/// value. Set a key to 0 at the start to have it be a gauge throughout.
///
/// That is remembered for 1,024 keys. For further ones, rises go to the counter and the rest to the gauge.
pub struct MetricsForwarder {
    counters: Keys<History>,
    room: Room,
}

#[derive(Default)]
struct History {
    is_level: AtomicBool,
    /// Increments that the gauge has not had.
    owed: AtomicI64,
}

impl MetricsForwarder {
    /// A forwarder, to be registered.
    pub fn new() -> Self {
        Self { counters: Keys::new(DEFAULT_MAX_KEYS), room: Room::new(DEFAULT_MAX_KEYS) }
    }
}

impl StatsExporter for MetricsForwarder {
    fn add_time_series_value(&self, key: &str, value: f64) {
        metrics::histogram!(key.to_owned()).record(value);
    }

    fn increment_counter(&self, key: &str, amount: i64) {
        let unremembered = History::default();
        let history = self.counters.get_or_add(key, &self.room).unwrap_or(&unremembered);
        // Before the test, so that a thread that makes it a level meanwhile does not miss this amount.
        history.owed.fetch_add(amount, SeqCst);
        if history.is_level.fetch_or(amount < 0, SeqCst) || amount < 0 {
            metrics::gauge!(key.to_owned()).increment(history.owed.swap(0, SeqCst) as f64);
        } else {
            metrics::counter!(key.to_owned()).increment(amount.unsigned_abs());
        }
    }

    fn set_counter(&self, key: &str, value: i64) {
        if let Some(history) = self.counters.get_or_add(key, &self.room) {
            history.is_level.store(true, SeqCst);
            history.owed.store(0, SeqCst);
        }
        metrics::gauge!(key.to_owned()).set(value as f64);
    }
}

impl Default for MetricsForwarder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MetricsForwarder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetricsForwarder").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use metrics_util::debugging::DebuggingRecorder;

    use super::*;

    #[test]
    fn a_key_is_a_counter_until_it_is_set_or_lowered() {
        let (recorder, forwarder) = (DebuggingRecorder::new(), MetricsForwarder::new());
        metrics::with_local_recorder(&recorder, || {
            forwarder.add_time_series_value("seconds", 0.5);
            [2, 3, -1, 4].into_iter().for_each(|amount| forwarder.increment_counter("devices", amount));
            forwarder.set_counter("queue", 10);
            forwarder.increment_counter("queue", 1);
        });
        let seen = recorder.snapshotter().snapshot().into_vec();
        let seen: Vec<_> = seen.iter().map(|(key, _, _, value)| format!("{} {value:?}", key.key().name())).collect();
        assert_eq!(seen, ["seconds Histogram([0.5])", "devices Counter(5)", "devices Gauge(8.0)", "queue Gauge(11.0)"]);
    }
}
