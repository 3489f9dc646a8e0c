//! Counters by handle, and statistics by key.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use tracewright::counters::{CounterRegistry, CounterSpec};
use tracewright::stats;
use tracewright::stats_export::Aggregator;

use crate::measure::{Job, Measurements, mean_over_threads, measurements, memory, nanos_each};

pub const PEERS: [&str; 2] = ["metrics", "prometheus-client"];
pub const CALLS: [&str; 3] = ["increment", "set", "value"];
/// Threads, and whether there is one literal key or 64 that are chosen at run time.
pub const LOADS: [(u64, bool); 4] = [(1, true), (1, false), (2, true), (2, false)];

pub const KEY: &str = "glow.requests_processed.global";
const KEYS: usize = 64;

pub fn measurement(call: &str, (threads, is_literal): (u64, bool)) -> String {
    let threads = if threads == 1 { "1 thread" } else { "2 threads" };
    format!("{call}, {threads}, {} ns", if is_literal { "1 key" } else { "64 keys" })
}

pub fn handle(job: &Job<'_>) -> Result<Measurements> {
    let registry = CounterRegistry::global();
    registry.register_category("Bench")?;
    let counter = registry.register_counter(CounterSpec::delta("Bench", "Calls", "Calls"))?;
    let (atomic, mut sums) = (black_box(Box::new(AtomicU64::new(0))), [0.0; 2]);
    // In turns, since the two differ by less than the machine's mood.
    for _ in 0..10 {
        sums[0] += nanos_each(job.spans / 10, |_| _ = counter.add(1)) / 10.0;
        sums[1] += nanos_each(job.spans / 10, |_| _ = atomic.fetch_add(1, Ordering::Relaxed)) / 10.0;
    }
    ensure!(counter.value().cast_unsigned() == job.spans && atomic.load(Ordering::Relaxed) == job.spans);
    let by_uid = nanos_each(job.spans / 10, |_| _ = registry.add(counter.uid(), 1));
    Ok(measurements([("ns", sums[0]), ("fetch_add ns", sums[1]), ("by uid ns", by_uid)]))
}

pub fn off(job: &Job<'_>) -> Result<Measurements> {
    let call = nanos_each(job.spans, |_| stats().increment_counter(KEY, 1));
    Ok(measurements([("ns", call), ("empty loop ns", nanos_each(job.spans, |_| ()))]))
}

pub fn unscraped(job: &Job<'_>) -> Result<Measurements> {
    let (ours, keys) = (Ours::new(), keys());
    let report = |index: u64| stats().add_time_series_value(keys[index as usize % KEYS], value_of(index));
    nanos_each(1000, report);
    memory("RssAnon")?;
    let before = memory("RssAnon")?;
    nanos_each(job.spans, report);
    let growth = memory("RssAnon")? - before;
    ensure!(ours.totals()[1] == job.spans + 1000);
    Ok(measurements([("growth in bytes", growth)]))
}

pub fn keys() -> [&'static str; KEYS] {
    std::array::from_fn(|n| &*format!("glow.requests_processed.net{n:03}").leak())
}

fn value_of(index: u64) -> f64 {
    (index % 1000) as f64
}

/// `None` stands for [`KEY`], which a contender may then treat as a literal.
pub trait Contender: Sync {
    fn new() -> Self;
    fn increment(&self, key: Option<&'static str>);
    fn set(&self, key: Option<&'static str>, value: i64);
    fn add_value(&self, key: Option<&'static str>, value: f64);
    /// The increments and the values that it has kept.
    fn totals(&self) -> [u64; 2];
}

pub fn by_key<C: Contender>(job: &Job<'_>) -> Result<Measurements> {
    let (contender, keys, mut measured) = (C::new(), keys(), Measurements::new());
    for load @ (threads, is_literal) in LOADS {
        let key = |index: u64| (!is_literal).then(|| keys[index as usize % KEYS]);
        let times = [
            on_threads(threads, job.spans, |index| contender.increment(key(index))),
            on_threads(threads, job.spans, |index| contender.set(key(index), index as i64)),
            on_threads(threads, job.spans, |index| contender.add_value(key(index), value_of(index))),
        ];
        measured.extend(CALLS.map(|call| measurement(call, load)).into_iter().zip(times));
    }
    let calls: u64 = LOADS.iter().map(|(threads, _)| threads * job.spans).sum();
    ensure!(contender.totals() == [calls; 2], "it kept {:?} of {calls}", contender.totals());
    Ok(measured)
}

fn on_threads(threads: u64, count: u64, body: impl Fn(u64) + Sync) -> f64 {
    mean_over_threads(threads as usize, || nanos_each(count, &body))
}

/// Through the process's registry.
pub struct Ours(Arc<Aggregator>);

impl Contender for Ours {
    fn new() -> Self {
        let aggregator = Arc::new(Aggregator::new());
        stats().register(aggregator.clone());
        Self(aggregator)
    }

    fn increment(&self, key: Option<&'static str>) {
        stats().increment_counter(key.unwrap_or(KEY), 1);
    }

    fn set(&self, key: Option<&'static str>, value: i64) {
        stats().set_counter(level_key(key.unwrap_or(KEY)), value);
    }

    fn add_value(&self, key: Option<&'static str>, value: f64) {
        stats().add_time_series_value(key.unwrap_or(KEY), value);
    }

    fn totals(&self) -> [u64; 2] {
        let increments = self.0.counters().filter_map(|counter| counter.rises()).sum();
        [increments, self.0.all_time_series().map(|series| series.histogram().count()).sum()]
    }
}

/// The peers keep gauges apart from counters by type. We do so by key.
fn level_key(key: &str) -> &str {
    &key[1..]
}
