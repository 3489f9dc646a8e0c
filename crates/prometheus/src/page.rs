use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use tracewright_counters::{Counter, CounterClass, CounterRegistry, Sampler};
use tracewright_process::internal::{Lock, LockRank, locked};
use tracewright_record::internal::Filter;
use tracewright_stats_export::{Aggregator, Registration, stats};
use tracewright_totals::internal::Timer;

use crate::families::{Families, Identity};
use crate::spans::{FineBounds, OwnCounts};
use crate::{names, spans};

/// The current counters, statistics and spans' latency, in Prometheus's text format. Keep one for as long as it is scraped.
#[derive(Debug)]
pub struct ScrapePage {
    aggregator: Arc<Aggregator>,
    _registration: Option<Registration<'static>>,
    totals: Mutex<Totals>,
    range: Option<RangeInclusive<f64>>,
    fine_bounds: Vec<FineBounds>,
    /// `None` unless spans are chosen, so that nothing is recorded.
    timer: Option<Timer>,
    level: u8,
    /// The profiler's own counts that belong to the process from which this one was forked.
    inherited: OwnCounts,
}

/// A delta counter may be lowered or set, so the page adds up the rises that it sees.
#[derive(Debug)]
struct Totals {
    sampler: Sampler,
    by_uid: HashMap<u16, Total>,
}

impl Totals {
    fn of(registry: &CounterRegistry) -> Mutex<Self> {
        Mutex::new(Self { sampler: registry.sampler(), by_uid: HashMap::new() })
    }
}

#[derive(Debug, Default)]
struct Total {
    rises: u64,
    has_fallen: bool,
}

impl ScrapePage {
    /// The `Content-Type` to serve the page with.
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// The process's counters, and the statistics that are reported to [`stats`] while this page lives.
    pub fn new() -> Self {
        let aggregator = Arc::new(Aggregator::new());
        let _registration = Some(stats().register_scoped(aggregator.clone()));
        let totals = Totals::of(CounterRegistry::global());
        Self {
            aggregator,
            _registration,
            totals,
            range: None,
            fine_bounds: Vec::new(),
            timer: None,
            level: Filter::DEFAULT.level,
            inherited: OwnCounts::default(),
        }
    }

    /// Shows this registry instead.
    #[must_use]
    pub fn counters(self, registry: &CounterRegistry) -> Self {
        Self { totals: Totals::of(registry), ..self }
    }

    /// Shows an aggregator that you register yourself instead, such as a larger one.
    #[must_use]
    pub fn statistics(self, aggregator: Arc<Aggregator>) -> Self {
        Self { aggregator, _registration: None, ..self }
    }

    /// Adds the histogram `tracewright_span_seconds{span="NAME"}` for the spans, steps and activities of each name that
    /// begin from now on. Those of `tracing` also need its bridge. A later call replaces the names, and starts from 0.
    /// A name such as `request{route=/infer}` takes only the spans that began with that argument.
    ///
    /// ```
    /// let page = tracewright_prometheus::ScrapePage::new().spans(["request", "decode"]);
    /// drop(tracewright_traceme::trace_me!("request"));
    /// assert!(page.render().contains("\ntracewright_span_seconds_count{span=\"request\"} 1\n"));
    /// ```
    #[must_use]
    pub fn spans(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { timer: spans::start_timer(self.level, names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Counts the chosen [spans](Self::spans) up to this level. The default is 2.
    #[must_use]
    pub fn level(self, level: u8) -> Self {
        let names = self.timer.as_ref().map_or(Vec::new(), |timer| timer.names().to_vec());
        Self { level, ..self }.spans(names)
    }

    /// Gives histograms four buckets for each doubling in this range, and none outside it.
    ///
    /// The default is one for each power of two from 2⁻²⁴ to 2⁴⁰, and for spans two for each doubling from a
    /// microsecond to 1,024 seconds. Either way the bounds do not depend on the values, so that hosts can be added up.
    #[must_use]
    pub fn histogram_range(mut self, range: RangeInclusive<f64>) -> Self {
        self.range = Some(range);
        self
    }

    /// The page as it is now.
    pub fn render(&self) -> String {
        self.render_with(&[])
    }

    /// Every series gets these labels too.
    pub(crate) fn render_with(&self, labels: &[(&'static str, String)]) -> String {
        let mut families = Families::with_labels(labels);
        self.add_time_series(&mut families);
        self.add_counter_statistics(&mut families);
        self.add_registry(&mut families);
        self.add_losses(&mut families);
        if let Some(timer) = &self.timer {
            spans::add_histograms(timer, self.range.as_ref(), &self.fine_bounds, &mut families);
        }
        spans::add_own_counts(&self.inherited, &mut families);
        families.encode()
    }

    /// Leaves out what has been counted so far.
    pub(crate) fn count_from_now(&mut self) {
        self.inherited = spans::own_counts();
        self.add_registry(&mut Families::default());
        locked(&self.totals).by_uid.clear();
    }

    fn add_time_series(&self, families: &mut Families) {
        let is_shown = |&(bound, _): &(f64, u64)| match &self.range {
            Some(range) => bound.is_finite() && range.contains(&bound),
            None => bound.is_finite() && bound.log2().round().exp2() == bound,
        };
        let mut all: Vec<_> = self.aggregator.all_time_series().collect();
        all.sort_by_key(|series| series.key());
        for series in all {
            let (histogram, identity) = (series.histogram(), of_statistic(series.key()));
            let buckets = histogram.cumulative_buckets().filter(is_shown);
            families.add_histogram(&identity, (histogram.count(), histogram.sum()), buckets);
        }
    }

    fn add_counter_statistics(&self, families: &mut Families) {
        let mut all: Vec<_> = self.aggregator.counters().collect();
        all.sort_by_key(|counter| counter.key());
        for counter in all {
            let identity = of_statistic(counter.key());
            if let Some(rises) = counter.rises() {
                families.add_counter(&identity, rises as f64);
            }
            if counter.is_level() {
                families.add_gauge(&identity, counter.value() as f64);
            }
        }
    }

    fn add_registry(&self, families: &mut Families) {
        // A `fork` waits for this lock, so that no child inherits the page's own while it is held.
        static READING: Lock<()> = Lock::new(LockRank::Setup, ());
        let _reading = READING.lock();
        let Totals { sampler, by_uid } = &mut *locked(&self.totals);
        for reading in sampler.read_all() {
            let (info, identity) = (reading.counter.info(), of_counter(reading.counter));
            let total = by_uid.entry(reading.counter.uid()).or_default();
            if reading.is_first {
                *total = Total::default();
            }
            total.rises = total.rises.saturating_add(reading.delta.max(0).unsigned_abs());
            total.has_fallen |= reading.delta < 0;

            let is_total = info.class == CounterClass::Delta && info.multiplier > 0.0;
            if is_total {
                families.add_counter(&identity, total.rises as f64 * info.multiplier);
            }
            if !is_total || total.has_fallen {
                families.add_gauge(&identity, reading.value as f64 * info.multiplier);
            }
        }
    }

    fn add_losses(&self, families: &mut Families) {
        let (refused, not_finite) = (self.aggregator.refused_calls(), self.aggregator.non_finite_values());
        for (reason, count) in [("key", refused), ("not_finite", not_finite)] {
            let help = "Statistics dropped for a key that is too long or beyond the cap, or a value that is not finite";
            families
                .add_counter(&Identity::own("tracewright_statistics_dropped", ("reason", reason), help), count as f64);
        }
    }
}

/// Adds 16 bounds for each doubling in `seconds` to the histogram of one span, or of every span.
pub fn add_fine_bounds(page: &mut ScrapePage, span: Option<&str>, seconds: RangeInclusive<f64>) {
    page.fine_bounds.push((span.map(String::from), seconds));
}

fn of_statistic(key: &str) -> Identity {
    let stem = names::stem(key);
    let labels = Vec::from_iter(names::is_ambiguous(key, &stem).then(|| ("key", key.into())));
    Identity { help: format!("The statistic {stem}"), stem, labels }
}

fn of_counter(counter: &Counter) -> Identity {
    let info = counter.info();
    let mut labels = vec![("category", info.category.clone()), ("counter", info.name.clone())];
    labels.extend(info.core_of(counter.uid()).map(|core| ("core", core.to_string())));
    let units = info.units.as_ref().map(|units| format!(" ({units})")).unwrap_or_default();
    let help = Some(info.description.trim()).filter(|help| !help.is_empty()).unwrap_or("A counter");
    Identity { stem: names::stem(&format!("{}_{}", info.category, info.name)), labels, help: format!("{help}{units}") }
}

impl Default for ScrapePage {
    fn default() -> Self {
        Self::new()
    }
}
