//! The longest that a span holds its thread up, which a mean hides.
//!
//! Each span is timed by itself. The floor's stalls are the machine's own: its interrupts, and its other guests.

use std::time::Instant;

use anyhow::Result;
use tracewright::Session;

use crate::measure::{Job, Measurements, measurements, use_one_core};
use crate::ours::{plain_span, span_with_arguments, verify};
use crate::ring;

fn stalls(count: u64, mut span: impl FnMut(u64)) -> Measurements {
    // Not zeros, so that its pages are faulted in here.
    let mut nanos = vec![u32::MAX; count as usize];
    let mut last = Instant::now();
    for (index, took) in (0..).zip(&mut nanos) {
        span(index);
        let now = Instant::now();
        (*took, last) = ((now - last).as_nanos() as u32, now);
    }
    nanos.sort_unstable();
    let micros_at = |from_top: usize| f64::from(nanos[nanos.len() - 1 - from_top]) / 1e3;
    measurements([("p99.99 µs", micros_at(nanos.len() / 10_000)), ("max µs", micros_at(0))])
}

fn in_first_capture(job: &Job<'_>, arguments: usize, span: impl FnMut(u64)) -> Result<Measurements> {
    let session = Session::start()?;
    let measured = stalls(job.spans, span);
    verify(session.stop()?.space(), job.spans, arguments).map(|()| measured)
}

pub fn floor(job: &Job<'_>) -> Result<Measurements> {
    Ok(stalls(job.spans, |_| ()))
}

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    in_first_capture(job, 0, plain_span)
}

pub fn arguments(job: &Job<'_>) -> Result<Measurements> {
    in_first_capture(job, 3, span_with_arguments())
}

pub fn on_one_core(job: &Job<'_>) -> Result<Measurements> {
    use_one_core().and_then(|()| plain(job))
}

/// These spans go round the ring three times.
pub fn in_a_ring(job: &Job<'_>) -> Result<Measurements> {
    let recorder = ring::start(job)?;
    let measured = stalls(job.spans, span_with_arguments());
    ring::verify(&recorder, job.spans).map(|()| measured)
}
