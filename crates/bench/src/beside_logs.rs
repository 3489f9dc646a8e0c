//! Spans of the `tracing` crate in a program that has a log subscriber at `INFO`, as nearly every server does.
//!
//! A model's spans are at `TRACE`, so that subscriber rejects them. A request's span is at `INFO`, and it takes that.

use std::hint::black_box;
use std::io;

use anyhow::Result;
use tracewright::{Session, TracingBridge};
use tracing::dispatcher::with_default;
use tracing::subscriber::set_global_default;
use tracing::{Dispatch, Subscriber, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt, registry};

use crate::bridge::{reused_span, span_with_fields};
use crate::measure::{Job, Measurements, TEXT, measurements, nanos_each, two_clock_reads};
use crate::ours::{first_capture, verify};

/// It stands for `"candle"`.
const MODEL: &str = "tracewright_bench::bridge";

pub fn log_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    fmt::layer().with_writer(io::sink).with_filter(LevelFilter::INFO)
}

fn log_subscriber() -> impl Subscriber + Send + Sync {
    fmt().with_writer(io::sink).finish()
}

pub fn around<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    set_global_default(TracingBridge::new().target(MODEL).around(log_subscriber()))?;
    if FIELDS { first_capture(job, 3, span_with_fields()) } else { first_capture(job, 0, reused_span()) }
}

/// Asks for every span and does nothing with it, so its time is that of the stack.
struct IdleLayer;

impl<S: Subscriber> Layer<S> for IdleLayer {}

/// A model's span with the bridge as a layer, beside a layer that does nothing.
pub fn layer<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let without = || registry().with(log_layer()).with(IdleLayer).into();
    let with = || registry().with(log_layer()).with(TracingBridge::new().target(MODEL).layer()).into();
    in_turns::<FIELDS>(job, [without, with], |count| {
        let reused = reused_span();
        if FIELDS { nanos_each(count, span_with_fields()) } else { nanos_each(count, reused) }
    })
}

/// A span that the log subscriber takes, with and without the bridge around that subscriber.
pub fn shared<const FIELDS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let (without, with) = (|| log_subscriber().into(), || TracingBridge::new().around(log_subscriber()).into());
    in_turns::<FIELDS>(job, [without, with], |count| {
        let (reused, text) = (info_span!("matmul"), black_box(TEXT));
        if FIELDS {
            nanos_each(count, |index| drop(info_span!("matmul", m = index, n = 512, path = text).entered()))
        } else {
            nanos_each(count, |_| drop(reused.enter()))
        }
    })
}

/// The subscriber's own time is most of a span's and drifts, so the two set-ups take turns within one first capture.
/// Only one of them exists at a time, since `tracing` would otherwise ask both about every span.
fn in_turns<const FIELDS: bool>(
    job: &Job<'_>,
    set_ups: [fn() -> Dispatch; 2],
    time: impl Fn(u64) -> f64,
) -> Result<Measurements> {
    // The bridge follows the first 4,096 entries into each span closely, so one that is made earlier gets long turns.
    let turns = if FIELDS { 50 } else { 10 };
    let (session, count) = (Session::start()?, job.spans / turns);
    let (mut sums, mut floors) = ([0.0; 2], 0.0);
    for turn in 0..turns as usize {
        for side in [turn % 2, 1 - turn % 2] {
            sums[side] += with_default(&set_ups[side](), || time(count));
        }
        floors += two_clock_reads(count);
    }
    verify(session.stop()?.space(), job.spans, if FIELDS { 3 } else { 0 })?;
    let [without, with, floor] = [sums[0], sums[1], floors].map(|sum| sum / turns as f64);
    let more = (with - without) / floor;
    Ok(measurements([("ns", with), ("without the bridge ns", without), ("floor ns", floor), ("floors more", more)]))
}
