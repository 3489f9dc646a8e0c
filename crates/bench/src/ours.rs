//! Tracewright's cases, through the API that users have.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use tracewright::xplane::Space;
use tracewright::{FlightRecorder, ScopedAnnotation, Session, annotation_stack, trace_me};

use crate::measure::{
    Job, Measurements, TEXT, beside_floor, mean_over_threads, measurements, memory, millis_since, nanos_each,
    two_clock_reads, use_one_core,
};

#[inline(always)]
pub fn plain_span(_: u64) {
    let _span = trace_me!("matmul");
}

/// A span with two integers and a string, whose length the compiler does not know.
pub fn span_with_arguments() -> impl Fn(u64) + Sync {
    let text = black_box(TEXT);
    move |index| {
        let _span = trace_me!("matmul", m = index, n = 512, path = text);
    }
}

pub fn off(job: &Job<'_>) -> Result<Measurements> {
    let span = nanos_each(job.spans, |index| {
        let _span = trace_me!("matmul", m = index, n = 512, path = TEXT);
    });
    Ok(measurements([("ns", span), ("empty loop ns", nanos_each(job.spans, |_| ()))]))
}

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    first_capture(job, 0, plain_span)
}

pub fn arguments(job: &Job<'_>) -> Result<Measurements> {
    first_capture(job, 3, span_with_arguments())
}

pub fn plain_on_one_core(job: &Job<'_>) -> Result<Measurements> {
    use_one_core().and_then(|()| plain(job))
}

pub fn arguments_on_one_core(job: &Job<'_>) -> Result<Measurements> {
    use_one_core().and_then(|()| arguments(job))
}

/// The second capture of a process, which has the first one's memory.
pub fn recycled(job: &Job<'_>) -> Result<Measurements> {
    let capture = || {
        let session = Session::start()?;
        let measured = beside_floor(job.spans, plain_span);
        verify(session.stop()?.space(), job.spans, 0).map(|()| measured)
    };
    capture().and_then(|_| capture())
}

/// A session beside a flight recorder of the same level, and then of another, which splits the spans into streams.
pub fn beside_a_ring(job: &Job<'_>) -> Result<Measurements> {
    let mut measured = Measurements::new();
    for (level, name) in [(2, "same level ns"), (1, "another level ns")] {
        let _ring = FlightRecorder::builder().level(level).start()?;
        let session = Session::start()?;
        measured.insert(name.into(), nanos_each(job.spans, plain_span));
        verify(session.stop()?.space(), job.spans, 0)?;
    }
    Ok(measured)
}

pub fn first_capture(job: &Job<'_>, arguments: usize, span: impl FnMut(u64)) -> Result<Measurements> {
    let starting = Instant::now();
    let session = Session::start()?;
    let start = millis_since(starting);

    let before = memory("RssAnon")?;
    let mut measured = beside_floor(job.spans, span);
    let (recorded, resident) = (memory("RssAnon")? - before, memory("VmRSS")?);

    let stopping = Instant::now();
    let file = session.stop()?.save(job.scratch)?;
    let stop_and_save = millis_since(stopping);
    let added = memory("VmHWM")? - resident;

    verify(&Space::decode(fs::read(file)?)?, job.spans, arguments)?;
    measured.extend(measurements([
        ("start ms", start),
        ("stop and save ms", stop_and_save),
        ("bytes a span", recorded / job.spans as f64),
        ("added by stop and save, × recorded", added / recorded),
    ]));
    Ok(measured)
}

/// All in one capture, so that one thread and two both write to fresh memory.
pub fn threads(job: &Job<'_>) -> Result<Measurements> {
    let session = Session::start()?;
    let spans = || nanos_each(job.spans, plain_span);
    let (one, two) = (mean_over_threads(1, spans), mean_over_threads(2, spans));
    let floor = mean_over_threads(2, || two_clock_reads(job.spans));
    let profile = session.stop()?;
    verify(profile.space(), 3 * job.spans, 0)?;
    Ok(measurements([("one ns", one), ("two ns", two), ("floor on two ns", floor)]))
}

pub fn annotation(job: &Job<'_>) -> Result<Measurements> {
    annotation_stack::enable(true);
    let _outer = ScopedAnnotation::new(|| "encoder");
    let each = nanos_each(job.spans, |_| {
        let _inner = ScopedAnnotation::new(|| "matmul");
        // Without this, the optimiser could cancel the push against the pop.
        black_box(());
    });
    let _inner = ScopedAnnotation::new(|| "matmul");
    ensure!(annotation_stack::get().to_string() == "encoder::matmul", "the stack is wrong");
    Ok(measurements([("ns", each)]))
}

pub fn verify(space: &Space, spans: u64, arguments: usize) -> Result<()> {
    let events = space.planes().iter().flat_map(|plane| plane.lines()).flat_map(|line| line.events());
    let found =
        events.filter(|event| event.name() == "matmul" && event.arguments().count() == arguments).count() as u64;
    ensure!(found == spans && space.lost_events() == 0, "{found} of {spans} spans are in the output");
    Ok(())
}
