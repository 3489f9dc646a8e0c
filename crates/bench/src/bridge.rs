//! Spans of the `tracing` crate, through the bridge and through a subscriber that does nothing.

use std::collections::VecDeque;
use std::hint::black_box;

use anyhow::Result;
use tracewright::{Session, TracingBridge};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::set_global_default;
use tracing::{Event, Metadata, Subscriber, trace_span};

use crate::measure::{Job, Measurements, TEXT, beside_floor, nanos_each};
use crate::ours::{first_capture, verify};

/// Enters and leaves a span that is made here, once.
pub fn reused_span() -> impl Fn(u64) {
    let span = trace_span!("matmul");
    move |_| {
        let _entered = span.enter();
    }
}

/// Makes, enters, leaves and closes a span with two integers and a string.
pub fn span_with_fields() -> impl Fn(u64) {
    let text = black_box(TEXT);
    move |index| {
        let _entered = trace_span!("matmul", m = index, n = 512, path = text).entered();
    }
}

pub fn reused(job: &Job<'_>) -> Result<Measurements> {
    TracingBridge::new().install()?;
    first_capture(job, 0, reused_span())
}

pub fn fields(job: &Job<'_>) -> Result<Measurements> {
    TracingBridge::new().install()?;
    first_capture(job, 3, span_with_fields())
}

pub fn fields_while_off(job: &Job<'_>) -> Result<Measurements> {
    TracingBridge::new().install()?;
    Ok(beside_floor(job.spans, span_with_fields()))
}

/// As tasks do that hold a guard across `.await`: so many spans stay entered, and the oldest is left first.
pub fn guards_held(job: &Job<'_>) -> Result<Measurements> {
    TracingBridge::new().install()?;
    let mut measured = Measurements::new();
    for tasks in [10, 100, 1000, 10_000] {
        let session = Session::start()?;
        let mut guards = VecDeque::new();
        let each = nanos_each(job.spans / 5, |_| {
            guards.push_back(trace_span!("matmul").entered());
            if guards.len() > tasks {
                guards.pop_front();
            }
        });
        drop(guards);
        verify(session.stop()?.space(), job.spans / 5, 0)?;
        measured.insert(format!("{tasks} held, ns"), each);
    }
    Ok(measured)
}

pub fn reused_with_idle_subscriber(job: &Job<'_>) -> Result<Measurements> {
    set_global_default(IdleSubscriber)?;
    Ok(beside_floor(job.spans, reused_span()))
}

pub fn fields_with_idle_subscriber(job: &Job<'_>) -> Result<Measurements> {
    set_global_default(IdleSubscriber)?;
    Ok(beside_floor(job.spans, span_with_fields()))
}

/// Asks for every span and does nothing with it, so its time is that of `tracing` itself.
struct IdleSubscriber;

impl Subscriber for IdleSubscriber {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
