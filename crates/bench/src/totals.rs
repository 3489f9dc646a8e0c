//! What the totals of the whole run add to a span: a flight recorder without samplers, against a bare ring. The two
//! take turns in one process.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::time::ClockId;
use tracewright::analysis::Summary;
use tracewright::analysis::summary::SummaryOptions;
use tracewright::{FlightRecorder, trace_me};
use tracewright_ring::internal::Ring;
use tracewright_traceme::internal::Plan;

use crate::measure::{Job, Measurements, cpu_nanos, nanos_each, use_one_core};
use crate::ours::{plain_span, span_with_arguments};

const TURNS: u64 = 4;
const RING_BYTES: usize = 16 << 20;

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, 1, plain_span)
}

pub fn plain_on_one_core(job: &Job<'_>) -> Result<Measurements> {
    use_one_core()?;
    plain(job)
}

pub fn arguments(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, 1, span_with_arguments())
}

pub fn named_at_run_time(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, 1, |_| trace_me!(name: black_box("matmul")).stop())
}

/// Requests whose spans nest three deep. The worst of them are kept, as the machine's own stalls make them.
pub fn requests(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, 1 + 33 * 3, |id| {
        let _request = trace_me!("request", id = id);
        for _ in 0..33 {
            let _layer = trace_me!("layer");
            drop(trace_me!("attention"));
            drop(trace_me!("matmul"));
        }
    })
}

/// Each call of `work` records `spans_of_a_call` spans.
fn in_turns(job: &Job<'_>, spans_of_a_call: u64, mut work: impl FnMut(u64)) -> Result<Measurements> {
    let (calls, mut measured) = (job.spans / TURNS / 2 / spans_of_a_call, Measurements::new());
    let mut time = |sign: f64| {
        let cpu = || [ClockId::ThreadCPUTime, ClockId::ProcessCPUTime].map(cpu_nanos);
        let (before, each, after) = (cpu(), nanos_each(calls, &mut work), cpu());
        let [thread, process] = [0, 1].map(|clock| (after[clock] - before[clock]) / calls as f64);
        for (name, nanos) in
            [("added ns", each), ("added to the thread's CPU ns", thread), ("added to the process's CPU ns", process)]
        {
            *measured.entry(name.into()).or_default() += sign * nanos / (spans_of_a_call * TURNS) as f64;
        }
    };
    for _ in 0..TURNS {
        let ring = Ring::start(Plan { memory_budget: RING_BYTES, ..Plan::default() }, Duration::MAX, &[], None);
        time(-1.0);
        drop(ring);
        let recorder =
            FlightRecorder::builder().memory_budget(RING_BYTES).vitals(false).counter_tracks(None).start()?;
        time(1.0);
        let mut options = SummaryOptions::default();
        options.whole_run = true;
        let counted =
            Summary::with_options(recorder.snapshot()?.space(), &options)?.health.whole_run.map(|run| run.spans);
        ensure!(counted == Some(calls * spans_of_a_call), "the totals have {counted:?} spans");
    }
    Ok(measured)
}
