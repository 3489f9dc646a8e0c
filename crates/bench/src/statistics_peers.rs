//! `metrics` and `prometheus-client`, each on its cheapest look-up by key.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use metrics::{Key, KeyName, Metadata, SharedString, Unit};
use metrics_util::registry::{AtomicStorage, Registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::{counter, gauge, histogram};

use crate::statistics::{Contender, KEY, keys};

/// The facade, with the registry that its own exporters are built on and nothing more.
pub struct Metrics;

static METRICS: LazyLock<Registry<Key, AtomicStorage>> = LazyLock::new(Registry::atomic);

impl metrics::Recorder for Metrics {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> metrics::Counter {
        METRICS.get_or_create_counter(key, |counter| counter.clone().into())
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> metrics::Gauge {
        METRICS.get_or_create_gauge(key, |gauge| gauge.clone().into())
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> metrics::Histogram {
        METRICS.get_or_create_histogram(key, |histogram| histogram.clone().into())
    }
}

/// A literal lets the facade's macros hash the key only once.
macro_rules! look_up {
    ($kind:ident, $key:expr) => {
        match $key {
            Some(key) => metrics::$kind!(key),
            None => metrics::$kind!("glow.requests_processed.global"),
        }
    };
}

impl Contender for Metrics {
    fn new() -> Self {
        metrics::set_global_recorder(Self).unwrap_or_else(|_| panic!("a case has a process to itself"));
        Self
    }

    fn increment(&self, key: Option<&'static str>) {
        look_up!(counter, key).increment(1);
    }

    fn set(&self, key: Option<&'static str>, value: i64) {
        look_up!(gauge, key).set(value as f64);
    }

    fn add_value(&self, key: Option<&'static str>, value: f64) {
        look_up!(histogram, key).record(value);
    }

    fn totals(&self) -> [u64; 2] {
        let mut totals = [0; 2];
        METRICS.visit_counters(|_, counter| totals[0] += counter.load(Ordering::Relaxed));
        METRICS.visit_histograms(|_, values| values.data_with(|block| totals[1] += block.len() as u64));
        totals
    }
}

/// Families whose whole label set is the key, which is the least that they can hash.
pub struct PrometheusClient {
    counters: Family<&'static str, counter::Counter>,
    gauges: Family<&'static str, gauge::Gauge>,
    histograms: Family<&'static str, histogram::Histogram>,
}

impl Contender for PrometheusClient {
    fn new() -> Self {
        let histograms = Family::new_with_constructor(
            (|| histogram::Histogram::new(histogram::exponential_buckets(1.0, 2.0, 11))) as fn() -> _,
        );
        Self { counters: Family::default(), gauges: Family::default(), histograms }
    }

    fn increment(&self, key: Option<&'static str>) {
        self.counters.get_or_create(&key.unwrap_or(KEY)).inc();
    }

    fn set(&self, key: Option<&'static str>, value: i64) {
        self.gauges.get_or_create(&key.unwrap_or(KEY)).set(value);
    }

    fn add_value(&self, key: Option<&'static str>, value: f64) {
        self.histograms.get_or_create(&key.unwrap_or(KEY)).observe(value);
    }

    fn totals(&self) -> [u64; 2] {
        let all = || keys().into_iter().chain([KEY]);
        [
            all().map(|key| self.counters.get_or_create(&key).get()).sum(),
            all().map(|key| self.histograms.get_or_create(&key).count()).sum(),
        ]
    }
}
