//! fastrace, and its layer from fastrace-tracing.
//!
//! It has local spans, with a collector for each 10,000.

use std::hint::black_box;
use std::sync::mpsc::{self, Sender};

use anyhow::Result;
use fastrace::Span;
use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
use fastrace::local::{LocalCollector, LocalSpan};
use fastrace_tracing::FastraceCompatLayer;

use super::{time_layer, verified};
use crate::measure::{Job, Measurements, TEXT, nanos_each};

pub fn spans<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    // A collector drops what comes after its first 10,240 spans.
    const BATCH: u64 = 10_000;
    let (text, mut batches) = (black_box(TEXT), Vec::new());
    let each_batch =
        nanos_each(job.spans / BATCH, |batch| {
            let collector = LocalCollector::start();
            for index in batch * BATCH..(batch + 1) * BATCH {
                let (index, span) = (black_box(index), LocalSpan::enter_with_local_parent("matmul"));
                if ARGUMENTS {
                    drop(span.with_properties(|| {
                        [("m", index.to_string()), ("n", 512.to_string()), ("path", text.to_owned())]
                    }));
                }
            }
            batches.push(collector.collect());
        });
    let parent = SpanContext::random();
    verified(job, each_batch / BATCH as f64, batches.iter().map(|spans| spans.to_span_records(parent).len()).sum())
}

pub fn layer<const BESIDE_LOGS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let (sender, reports) = mpsc::channel();
    fastrace::set_reporter(Forward(sender), Config::default());
    let each = {
        // Without a parent, each span would start and end a trace of its own.
        let all = Span::root("all", SpanContext::random());
        let _parent = all.set_local_parent();
        time_layer(job, BESIDE_LOGS, FastraceCompatLayer::new().with_location(false).with_threads(false))?
    };
    // What did not fit in the thread's queue moves on only when the thread sends something more.
    // The whole trace comes in one report, once its root has got through.
    let trace = (0..job.spans).find_map(|_| {
        drop(Span::root("nudge", SpanContext::random()));
        fastrace::flush();
        reports.try_iter().find(|report| report.iter().any(|span| span.name == "all"))
    });
    verified(job, each, trace.iter().flatten().filter(|span| span.properties.len() == 3).count())
}

struct Forward(Sender<Vec<SpanRecord>>);

impl Reporter for Forward {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        // The collector's thread goes on reporting after the case has stopped listening.
        let _ = self.0.send(spans);
    }
}
