//! Micromegas, recording into its in-memory sink.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use micromegas_telemetry_sink::tracing_interop::TracingCaptureLayer;
use micromegas_tracing::dispatch::{flush_thread_buffer, init_thread_stream};
use micromegas_tracing::event::in_memory_sink::InMemorySink;
use micromegas_tracing::{guards::TracingSystemGuard, levels::LevelFilter, span_scope};

use super::{time_layer, verified};
use crate::measure::{Job, Measurements, TEXT, nanos_each};

pub fn spans<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let text = black_box(TEXT);
    record(job, || {
        Ok(nanos_each(job.spans, |index| {
            if ARGUMENTS {
                let _span = span_scope!(name = "matmul", m = %index, n = %512, path = %text);
            } else {
                span_scope!("matmul");
            }
        }))
    })
}

pub fn layer<const BESIDE_LOGS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let layer = TracingCaptureLayer { max_level: LevelFilter::Trace, capture_spans: true, span_field_hook: None };
    record(job, || time_layer(job, BESIDE_LOGS, layer))
}

fn record(job: &Job<'_>, time: impl FnOnce() -> Result<f64>) -> Result<Measurements> {
    let sink = Arc::new(InMemorySink::new());
    let _system = TracingSystemGuard::new(1 << 20, 1 << 20, 10 << 20, sink.clone(), HashMap::new(), true)?;
    init_thread_stream();
    let each = time()?;
    flush_thread_buffer();
    // A begin and an end for each.
    verified(job, each, sink.total_thread_events() / 2)
}
