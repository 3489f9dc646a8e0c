//! Spans in a flight recorder, with a 16 MiB ring and a trigger that watches the very spans that are timed.
//!
//! Timing starts with the recorder, so the first lap's page faults are in it.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::time::ClockId;
use tracewright::{FlightRecorder, Triggers, trace_me};

use crate::measure::{
    Job, Measurements, beside_floor, cpu_nanos, measurements, millis_since, nanos_each, two_clock_reads,
};
use crate::ours::{plain_span, span_with_arguments};

pub fn start(job: &Job<'_>) -> Result<FlightRecorder> {
    let triggers = Triggers::saving_in(job.scratch).slow_span("matmul", Duration::from_secs(60)).on_save(|_| ());
    Ok(FlightRecorder::builder().memory_budget(16 << 20).triggers(triggers).start()?)
}

pub fn verify(recorder: &FlightRecorder, spans: u64) -> Result<()> {
    let snapshot = recorder.snapshot()?;
    let counted = snapshot.summary().health.events + snapshot.overwritten_events();
    ensure!(counted == spans && snapshot.lost_events() == 0, "{counted} of {spans} spans are kept or overwritten");
    Ok(())
}

fn in_a_ring(job: &Job<'_>, span: impl FnMut(u64)) -> Result<Measurements> {
    let recorder = start(job)?;
    let mut measured = beside_floor(job.spans, span);
    verify(&recorder, job.spans)?;
    // The calling thread takes the snapshot's share of the ring, which is all that the recorder's lock is held for.
    let (triggering, is_triggered) = (Instant::now(), recorder.trigger("benchmark"));
    measured.insert("trigger µs".into(), millis_since(triggering) * 1e3);
    ensure!(is_triggered, "the trigger was refused");
    Ok(measured)
}

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    in_a_ring(job, plain_span)
}

pub fn arguments(job: &Job<'_>) -> Result<Measurements> {
    in_a_ring(job, span_with_arguments())
}

fn span_with_shape(index: u64) {
    let _span = trace_me!("matmul", dims = [index as usize, 128, 768]);
}

pub fn shape(job: &Job<'_>) -> Result<Measurements> {
    in_a_ring(job, span_with_shape)
}

/// As in a model: plain spans around others that have arguments or a shape, so no two in a row are alike.
pub fn mixed(job: &Job<'_>) -> Result<Measurements> {
    const SPANS_IN_A_LAYER: u64 = 4;
    let (recorder, span_with_arguments) = (start(job)?, span_with_arguments());
    let mut measured = beside_floor(job.spans / SPANS_IN_A_LAYER, |index| {
        let _layer = trace_me!("layer");
        span_with_arguments(index);
        plain_span(index);
        span_with_shape(index);
    });
    let of_a_layer = measured.iter_mut().filter(|(name, _)| *name != "floor ns");
    of_a_layer.for_each(|(_, nanos)| *nanos /= SPANS_IN_A_LAYER as f64);
    verify(&recorder, job.spans).map(|()| measured)
}

/// The same number of plain spans from one thread, from two and from 400, each in a ring of their own.
pub fn threads(job: &Job<'_>) -> Result<Measurements> {
    let mut measured = Measurements::new();
    for threads in [1, 2, 400] {
        let recorder = start(job)?;
        let each = cpu_nanos_each(threads, job.spans, |count| nanos_each(count, plain_span));
        verify(&recorder, job.spans)?;
        let floor = cpu_nanos_each(threads, job.spans / 4, two_clock_reads);
        measured
            .extend(measurements([(&format!("{threads}, CPU ns"), each), (&format!("{threads}, floor ns"), floor)]));
    }
    Ok(measured)
}

/// Threads that outnumber the cores mostly wait for one, so this takes the process's CPU time. All the threads are
/// alive throughout, as a server's are.
fn cpu_nanos_each(threads: u64, count: u64, run: fn(u64) -> f64) -> f64 {
    let together = Barrier::new(threads as usize + 1);
    let meet = || {
        together.wait();
        cpu_nanos(ClockId::ProcessCPUTime)
    };
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                (0..2).for_each(|_| _ = together.wait());
                run(count / threads);
                (0..2).for_each(|_| _ = together.wait());
            });
        }
        let [before, _, after, _] = [(); 4].map(|()| meet());
        (after - before) / count as f64
    })
}
