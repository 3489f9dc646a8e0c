//! Other Rust profilers, each on its cheapest path that keeps every span.
//!
//! With `ARGUMENTS`, a span carries the same two integers and string as ours.

use std::collections::HashMap;
use std::fs::File;
use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use tracing_subscriber::prelude::*;

use crate::measure::{Job, Measurements, TEXT, measurements, nanos_each};

fn verified(job: &Job<'_>, each: f64, found: usize) -> Result<Measurements> {
    ensure!(found as u64 == job.spans, "{found} of {} spans are in the output", job.spans);
    Ok(measurements([("ns", each)]))
}

pub fn micromegas<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    use micromegas_tracing::dispatch::{flush_thread_buffer, init_thread_stream};
    use micromegas_tracing::event::in_memory_sink::InMemorySink;
    use micromegas_tracing::{guards::TracingSystemGuard, span_scope};

    let sink = Arc::new(InMemorySink::new());
    let _system = TracingSystemGuard::new(1 << 20, 1 << 20, 10 << 20, sink.clone(), HashMap::new(), true)?;
    init_thread_stream();
    let text = black_box(TEXT);
    let each = nanos_each(job.spans, |index| {
        if ARGUMENTS {
            let _span = span_scope!(name = "matmul", m = %index, n = %512, path = %text);
        } else {
            span_scope!("matmul");
        }
    });
    flush_thread_buffer();
    // A begin and an end for each.
    verified(job, each, sink.total_thread_events() / 2)
}

pub fn puffin<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let found = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&found);
    puffin::set_scopes_on(true);
    puffin::GlobalProfiler::lock().add_sink(Box::new(move |frame| {
        counter.fetch_add(frame.meta().num_scopes, Relaxed);
    }));
    let text = black_box(TEXT);
    let each = {
        // Outside any scope, puffin would hand each span over under a lock.
        puffin::profile_scope!("all");
        nanos_each(job.spans, |index| {
            if ARGUMENTS {
                puffin::profile_scope!("matmul", format!("m={index},n={},path={text}", 512));
            } else {
                puffin::profile_scope!("matmul");
            }
        })
    };
    puffin::GlobalProfiler::lock().new_frame();
    verified(job, each, found.load(Relaxed) - 1)
}

pub fn fastrace<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    use fastrace::local::{LocalCollector, LocalSpan};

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
    let parent = fastrace::collector::SpanContext::random();
    verified(job, each_batch / BATCH as f64, batches.iter().map(|spans| spans.to_span_records(parent).len()).sum())
}

pub fn tracing_chrome<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let file = job.scratch.join("trace.json");
    let (layer, writer) =
        tracing_chrome::ChromeLayerBuilder::new().file(&file).include_args(ARGUMENTS).include_locations(false).build();
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?;
    let (text, reused) = (black_box(TEXT), tracing::trace_span!("matmul"));
    let each = nanos_each(job.spans, |index| {
        if ARGUMENTS {
            let _entered = tracing::trace_span!("matmul", m = index, n = 512, path = text).entered();
        } else {
            let _entered = reused.enter();
        }
    });
    drop(writer);
    let mut ends = 0;
    for line in BufReader::new(File::open(file)?).lines() {
        ends += line?.matches(r#""ph":"E""#).count();
    }
    verified(job, each, ends)
}
