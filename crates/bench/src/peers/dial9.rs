//! dial9's recorder without its Tokio integration, and its layer from dial9-utils.
//!
//! Each span is one typed event with a duration. Its flushing thread's time is not counted.

use std::fs;
use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result};
use dial9_core::buffer::DiskBuffer;
use dial9_core::clock::clock_monotonic_ns;
use dial9_core::handle::{Dial9Handle, set_tl_handle};
use dial9_trace_format::TraceEvent;
use dial9_trace_format::decoder::Decoder;
use dial9_utils::tracing_layer::Dial9TracingLayer;

use super::{time_layer, verified};
use crate::measure::{Job, Measurements, TEXT, nanos_each};

/// dial9 takes an event with a duration for a whole span, where `dial9_span!` would write three events.
#[derive(TraceEvent)]
#[traceevent(wire_slot)]
struct Matmul {
    #[traceevent(timestamp)]
    end: u64,
    #[traceevent(role = "span.duration", unit = "ns")]
    duration: u64,
}

#[derive(TraceEvent)]
#[traceevent(wire_slot)]
struct MatmulWithArguments<'a> {
    #[traceevent(timestamp)]
    end: u64,
    #[traceevent(role = "span.duration", unit = "ns")]
    duration: u64,
    m: u64,
    n: u64,
    path: &'a str,
}

pub fn spans<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let text = black_box(TEXT);
    record(job, "Matmul", ARGUMENTS, |handle| {
        Ok(nanos_each(job.spans, |index| {
            let (start, end) = (clock_monotonic_ns(), clock_monotonic_ns());
            let duration = end - start;
            if ARGUMENTS {
                handle.record_event(MatmulWithArguments { end, duration, m: index, n: 512, path: text });
            } else {
                handle.record_event(Matmul { end, duration });
            }
        }))
    })
}

pub fn layer<const BESIDE_LOGS: bool>(job: &Job<'_>) -> Result<Measurements> {
    record(job, "SpanExit", true, |handle| {
        set_tl_handle(handle.clone());
        time_layer(job, BESIDE_LOGS, Dial9TracingLayer::new())
    })
}

/// `last_event` is how the name of the event that ends a span starts.
fn record(
    job: &Job<'_>,
    last_event: &str,
    fields: bool,
    time: impl FnOnce(&Dial9Handle) -> Result<f64>,
) -> Result<Measurements> {
    // A single file is never evicted, and without processors no worker compresses it.
    let file = DiskBuffer::single_file(job.scratch.join("trace.bin"))?;
    let recorder = dial9_core::recorder::recorder(file).processors(Vec::new()).build();
    let each = time(recorder.handle())?;
    recorder.graceful_shutdown(Duration::ZERO);
    let (trace, mut found) = (fs::read(job.scratch.join("trace.0.bin"))?, 0);
    Decoder::new(&trace).context("dial9's file has no header")?.for_each_event(|event| {
        found +=
            usize::from(event.name.starts_with(last_event) && event.field_names().any(|name| name == "path") == fields);
    })?;
    verified(job, each, found)
}
