mod counter;
mod histogram;
mod series;
mod shards;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use tracewright_process::internal::idle::note_work;

pub use self::counter::CounterStatistic;
use self::counter::CounterValue;
pub use self::histogram::Histogram;
use self::series::Series;
pub use self::series::TimeSeries;
use crate::StatsExporter;
use crate::keys::{Keys, Room};

pub(crate) const DEFAULT_MAX_KEYS: usize = 1024;
const MOST_KEYS: usize = 1 << 20;

/// An exporter that keeps a value for each counter and a histogram for each time series.
///
/// It takes no lock, and threads slow each other only by setting the same key. Its memory does not
/// depend on how many values it gets: a key takes 1 KiB, and for each thread that reports it,
/// up to 64, a counter takes 128 B and a time series 2.1 KiB.
pub struct Aggregator {
    counters: Keys<CounterValue>,
    series: Keys<Series>,
    room: Room,
    max_keys: usize,
    refused: AtomicU64,
    not_finite: AtomicU64,
}

impl Aggregator {
    /// An aggregator for up to 1,024 keys.
    pub fn new() -> Self {
        Self::with_max_keys(DEFAULT_MAX_KEYS)
    }

    /// One for this many, at most 2²⁰. A key that is used for a counter and a time series counts twice.
    pub fn with_max_keys(max_keys: usize) -> Self {
        let max_keys = max_keys.min(MOST_KEYS);
        Self {
            counters: Keys::new(max_keys),
            series: Keys::new(max_keys),
            room: Room::new(max_keys),
            max_keys,
            refused: AtomicU64::new(0),
            not_finite: AtomicU64::new(0),
        }
    }

    /// The counter with this key.
    pub fn counter(&self, key: &str) -> Option<CounterStatistic<'_>> {
        self.counters.get(key).map(|(key, tally)| CounterStatistic { key, tally })
    }

    /// The time series with this key.
    pub fn time_series(&self, key: &str) -> Option<TimeSeries<'_>> {
        self.series.get(key).map(|(key, series)| TimeSeries { key, series })
    }

    /// Every counter, in no order.
    pub fn counters(&self) -> impl Iterator<Item = CounterStatistic<'_>> {
        self.counters.iter().map(|(key, tally)| CounterStatistic { key, tally })
    }

    /// Every time series, in no order.
    pub fn all_time_series(&self) -> impl Iterator<Item = TimeSeries<'_>> {
        self.series.iter().map(|(key, series)| TimeSeries { key, series })
    }

    /// The cap on keys.
    pub fn max_keys(&self) -> usize {
        self.max_keys
    }

    /// Calls that were dropped, because their key was beyond the cap or longer than 1,024 bytes.
    pub fn refused_calls(&self) -> u64 {
        self.refused.load(Ordering::Relaxed)
    }

    /// Values that were dropped for being infinite or not a number, which would spoil a sum for good.
    pub fn non_finite_values(&self) -> u64 {
        self.not_finite.load(Ordering::Relaxed)
    }

    #[inline]
    fn update<T: Default>(&self, keys: &Keys<T>, key: &str, change: impl FnOnce(&T) -> Option<()>) {
        note_work();
        if keys.get_or_add(key, &self.room).and_then(change).is_none() {
            self.refused.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl StatsExporter for Aggregator {
    #[inline]
    fn add_time_series_value(&self, key: &str, value: f64) {
        if value.is_finite() {
            self.update(&self.series, key, |series| series.add(value));
        } else {
            self.not_finite.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[inline]
    fn increment_counter(&self, key: &str, amount: i64) {
        self.update(&self.counters, key, |tally| tally.increment(amount));
    }

    #[inline]
    fn set_counter(&self, key: &str, value: i64) {
        self.update(&self.counters, key, |tally| {
            tally.set(value);
            Some(())
        });
    }
}

impl Default for Aggregator {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Aggregator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.counters()).entries(self.all_time_series()).finish()
    }
}
