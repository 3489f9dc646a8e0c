use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::StatsExporter;
use crate::aggregator::DEFAULT_MAX_KEYS;
use crate::keys::{Keys, Room};

/// An exporter to the recorder of the `metrics` facade, such as its StatsD or OpenTelemetry one. It serves
/// versions 0.24 and 0.25, which each have a recorder of their own.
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
    value: AtomicI64,
}

/// Makes one call on both versions of the facade. A version that has no recorder discards it.
macro_rules! forward {
    ($kind:ident!($key:expr).$method:ident($value:expr)) => {{
        metrics::$kind!($key.to_owned()).$method($value);
        metrics_previous::$kind!($key.to_owned()).$method($value);
    }};
}

impl MetricsForwarder {
    /// A forwarder, to be registered.
    pub fn new() -> Self {
        Self { counters: Keys::new(DEFAULT_MAX_KEYS), room: Room::new(DEFAULT_MAX_KEYS) }
    }
}

impl History {
    /// The gauge is always set, since StatsD's and OpenTelemetry's recorders discard its increments. Another thread may
    /// set a newer value just before this thread sets an older one, so it repeats until the value has stood still.
    fn set_gauge(&self, key: &str) {
        let mut sent = None;
        while let Some(value) = Some(self.value.load(SeqCst)).filter(|&value| Some(value) != sent) {
            forward!(gauge!(key).set(value as f64));
            sent = Some(value);
        }
    }
}

impl StatsExporter for MetricsForwarder {
    fn add_time_series_value(&self, key: &str, value: f64) {
        forward!(histogram!(key).record(value));
    }

    fn increment_counter(&self, key: &str, amount: i64) {
        let history = self.counters.get_or_add(key, &self.room);
        // Before the test, so that a thread that makes it a level meanwhile does not miss this amount.
        history.inspect(|history| _ = history.value.fetch_add(amount, SeqCst));
        match history {
            Some(history) if history.is_level.fetch_or(amount < 0, SeqCst) || amount < 0 => history.set_gauge(key),
            None if amount < 0 => forward!(gauge!(key).increment(amount as f64)),
            _ => forward!(counter!(key).increment(amount.unsigned_abs())),
        }
    }

    fn set_counter(&self, key: &str, value: i64) {
        let Some(history) = self.counters.get_or_add(key, &self.room) else {
            return forward!(gauge!(key).set(value as f64));
        };
        history.is_level.store(true, SeqCst);
        history.value.store(value, SeqCst);
        history.set_gauge(key);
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
    use std::net::UdpSocket;
    use std::time::Duration;

    use metrics_exporter_statsd::StatsdBuilder;
    use metrics_util::debugging::DebuggingRecorder;

    use super::*;

    fn report() {
        let forwarder = MetricsForwarder::new();
        forwarder.add_time_series_value("seconds", 0.5);
        [2, 3, -1, 4].into_iter().for_each(|amount| forwarder.increment_counter("devices", amount));
        forwarder.set_counter("queue", 10);
        forwarder.increment_counter("queue", 1);
    }

    #[test]
    fn a_key_is_a_counter_until_it_is_set_or_lowered() {
        let recorder = DebuggingRecorder::new();
        metrics::with_local_recorder(&recorder, report);
        let seen = recorder.snapshotter().snapshot().into_vec();
        let seen: Vec<_> = seen.iter().map(|(key, _, _, value)| format!("{} {value:?}", key.key().name())).collect();
        assert_eq!(seen, ["seconds Histogram([0.5])", "devices Counter(5)", "devices Gauge(8.0)", "queue Gauge(11.0)"]);
    }

    #[test]
    fn statsd_gets_every_value_through_the_previous_version() {
        let daemon = UdpSocket::bind("127.0.0.1:0").unwrap();
        daemon.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let builder = StatsdBuilder::from("127.0.0.1", daemon.local_addr().unwrap().port());
        // Without a buffer, each value is sent at once.
        let recorder = builder.with_client_udp_host("127.0.0.1").with_buffer_size(1).build(None).unwrap();
        metrics_previous::with_local_recorder(&recorder, report);
        let expected =
            ["seconds:0.5|h", "devices:2|c", "devices:3|c", "devices:4|g", "devices:8|g", "queue:10|g", "queue:11|g"];
        let received = expected.map(|_| {
            let mut packet = [0; 64];
            let len = daemon.recv(&mut packet).unwrap();
            String::from_utf8_lossy(&packet[..len]).trim().to_owned()
        });
        assert_eq!(received, expected);
    }
}
