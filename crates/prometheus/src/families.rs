//! Series gathered by name, and handed to the client library's encoder.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

use crate::names;

/// What a counter or a statistic is called on the page.
pub(crate) struct Identity {
    pub(crate) stem: String,
    pub(crate) labels: Vec<(&'static str, String)>,
    pub(crate) help: String,
}

impl Identity {
    /// One of Tracewright's own series.
    pub(crate) fn own(stem: &str, (label, value): (&'static str, &str), help: &str) -> Self {
        Self { stem: stem.into(), labels: vec![(label, value.into())], help: help.into() }
    }
}

#[derive(Default)]
pub(crate) struct Families {
    by_name: BTreeMap<String, MetricFamily>,
    /// Every series has these.
    labels: Vec<(&'static str, String)>,
}

impl Families {
    pub(crate) fn with_labels(labels: &[(&'static str, String)]) -> Self {
        Self { by_name: BTreeMap::new(), labels: labels.into() }
    }

    pub(crate) fn add_counter(&mut self, identity: &Identity, total: f64) {
        let mut counter = Counter::default();
        counter.set_value(total);
        self.add(names::of_counter(&identity.stem), MetricType::COUNTER, identity).set_counter(counter);
    }

    pub(crate) fn add_gauge(&mut self, identity: &Identity, value: f64) {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        self.add(names::of_gauge_or_histogram(&identity.stem), MetricType::GAUGE, identity).set_gauge(gauge);
    }

    pub(crate) fn add_histogram(
        &mut self,
        identity: &Identity,
        (count, sum): (u64, f64),
        buckets: impl Iterator<Item = (f64, u64)>,
    ) {
        let bucket = |(bound, so_far)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(so_far);
            bucket
        };
        let mut histogram = Histogram::default();
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
        histogram.set_bucket(buckets.map(bucket).collect());
        self.add(names::of_gauge_or_histogram(&identity.stem), MetricType::HISTOGRAM, identity)
            .set_histogram(histogram);
    }

    /// A name has one type, so whichever comes second gets a longer one.
    fn add(&mut self, mut name: String, kind: MetricType, identity: &Identity) -> &mut Metric {
        while self.by_name.get(&name).is_some_and(|family| family.get_field_type() != kind) {
            name = names::with_suffix(&name);
        }
        let family = self.by_name.entry(name).or_insert_with_key(|name| {
            let mut family = MetricFamily::default();
            family.set_name(name.clone());
            family.set_help(identity.help.clone());
            family.set_field_type(kind);
            family
        });
        let label = |(name, value): &(&str, String)| {
            let mut label = LabelPair::default();
            label.set_name((*name).into());
            label.set_value(value.clone());
            label
        };
        let mut series = Metric::default();
        series.set_label(identity.labels.iter().chain(&self.labels).map(label).collect());
        let all = family.mut_metric();
        all.push(series);
        all.last_mut().expect("one was just pushed")
    }

    pub(crate) fn encode(self) -> String {
        let families: Vec<_> = self.by_name.into_values().collect();
        TextEncoder::new().encode_to_string(&families).expect("each family has a name and a series")
    }
}
