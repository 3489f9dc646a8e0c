//! Spans of the `tracing` crate in a program that has a log subscriber at `INFO`, as nearly every server does.
//!
//! A model's spans are at `TRACE`, so that subscriber rejects them. A request's span is at `INFO`, and it takes that.

use std::hint::black_box;
use std::io;

use anyhow::Result;
use tracewright::TracingBridge;
use tracing::subscriber::set_global_default;
use tracing::{Subscriber, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt, registry};

use crate::bridge::{reused_span, span_with_fields};
use crate::measure::{Job, Measurements, TEXT, beside_floor};
use crate::ours::first_capture;

/// It stands for `"candle"`.
const MODEL: &str = "tracewright_bench::bridge";

pub fn log_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    fmt::layer().with_writer(io::sink).with_filter(LevelFilter::INFO)
}

fn log_subscriber() -> impl Subscriber + Send + Sync {
    fmt().with_writer(io::sink).finish()
}

/// Records a model's span with fields, or one that was made earlier.
fn record_model<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    if FIELDS { first_capture(job, 3, span_with_fields()) } else { first_capture(job, 0, reused_span()) }
}

pub fn around<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    set_global_default(TracingBridge::new().target(MODEL).around(log_subscriber()))?;
    record_model::<FIELDS>(job)
}

pub fn layer<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    set_global_default(registry().with(log_layer()).with(TracingBridge::new().target(MODEL).layer()))?;
    record_model::<FIELDS>(job)
}

/// Asks for every span and does nothing with it, so its time is that of the stack.
struct IdleLayer;

impl<S: Subscriber> Layer<S> for IdleLayer {}

pub fn idle_layer<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    set_global_default(registry().with(log_layer()).with(IdleLayer))?;
    Ok(if FIELDS { beside_floor(job.spans, span_with_fields()) } else { beside_floor(job.spans, reused_span()) })
}

/// A span that the log subscriber takes, with or without the bridge around that subscriber.
pub fn shared<const FIELDS: bool, const BRIDGE: bool>(job: &Job<'_>) -> Result<Measurements> {
    if BRIDGE {
        set_global_default(TracingBridge::new().around(log_subscriber()))?;
    } else {
        set_global_default(log_subscriber())?;
    }
    let (reused, text) = (info_span!("matmul"), black_box(TEXT));
    let span = |index: u64| {
        if FIELDS {
            let _entered = info_span!("matmul", m = index, n = 512, path = text).entered();
        } else {
            let _entered = reused.enter();
        }
    };
    if BRIDGE { first_capture(job, if FIELDS { 3 } else { 0 }, span) } else { Ok(beside_floor(job.spans, span)) }
}
