//! A stand-in for a server, which times its own work under whatever `init()` finds in the environment.
//!
//! It is a program of its own because it has a counting allocator, which no other case may pay for.

#[allow(dead_code)]
#[path = "../measure.rs"]
mod measure;

use std::alloc::System;
use std::hint::black_box;
use std::{env, io};

use anyhow::{Context, Result};
use rustix::time::ClockId::ProcessCPUTime;
use tracewright::{CountingAllocator, stats, step, trace_me};

use crate::measure::{TEXT, cpu_nanos, measurements, memory, nanos_each, two_clock_reads};

#[global_allocator]
static HEAP: CountingAllocator<System> = CountingAllocator::new(System);

const REQUESTS: u64 = 500;
const SPANS_IN_A_REQUEST: u64 = 100;
/// About 10 µs of arithmetic.
const WORK_IN_A_SPAN: u64 = 8000;

fn main() -> Result<()> {
    let spans = env::args().nth(1).context("give the number of spans to time")?.parse()?;
    let _guard = tracewright::init()?;
    // In its first second, the stack sampler reads the program's symbols and looks for new threads more often.
    nanos_each(2 * REQUESTS, request);
    if spans == 0 {
        // Whoever started it measures it from outside, between this line and the end of its input.
        println!("idle");
        return Ok(io::copy(&mut io::stdin(), &mut io::sink()).map(drop)?);
    }
    // This fills the ring.
    nanos_each(spans, |_| trace_me!("matmul").stop());

    let plain = nanos_each(spans, |_| trace_me!("matmul").stop());
    let with_arguments = nanos_each(spans, |n| trace_me!("matmul", m = n, n = 512, name = TEXT).stop());
    let (request_ns, cpu_ns) = with_cpu_nanos(|| nanos_each(REQUESTS, request));
    let measured = measurements([
        ("floor ns", two_clock_reads(spans / 8)),
        ("plain span ns", plain),
        ("span with arguments ns", with_arguments),
        ("request µs", request_ns / 1e3),
        ("request's CPU µs", cpu_ns / REQUESTS as f64 / 1e3),
        ("resident MiB", memory("VmRSS")? / f64::from(1 << 20)),
    ]);
    println!("{}", serde_json::to_string(&measured)?);
    Ok(())
}

/// The CPU time is the whole process's, so it has the profiler's own threads.
fn with_cpu_nanos<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let before = cpu_nanos(ProcessCPUTime);
    (work(), cpu_nanos(ProcessCPUTime) - before)
}

fn request(number: u64) {
    let _request = step!("request", number, tokens = 12);
    stats().increment_counter("requests", 1);
    for layer in 0..SPANS_IN_A_REQUEST {
        let _span = trace_me!("matmul", m = layer, n = 512, name = TEXT);
        let mut output = vec![0_u64; 128];
        output[0] = compute(layer);
        black_box(output);
    }
}

#[inline(never)]
fn compute(seed: u64) -> u64 {
    (0..WORK_IN_A_SPAN).fold(black_box(seed), |state, n| (state ^ n).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
