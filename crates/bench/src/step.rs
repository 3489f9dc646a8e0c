//! A step, beside the system calls that it cannot do without.

use std::hint::black_box;

use anyhow::Result;
use tracewright::{Session, step};

use crate::measure::{Job, Measurements, measurements, memory, nanos_each};
use crate::ours::verify;

/// The two take turns this often, so that both see the same machine.
const TURNS: u64 = 20;

/// Its arguments are two of its own and six from the kernel.
pub fn step(job: &Job<'_>) -> Result<Measurements> {
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    let before = memory("RssAnon")?;
    let (mut each, mut calls) = (0.0, 0.0);
    for _ in 0..TURNS {
        each += nanos_each(job.spans / TURNS, |index| drop(step!("matmul", index))) / TURNS as f64;
        calls += nanos_each(job.spans / TURNS, |_| (0..2).for_each(|_| ask_the_kernel())) / TURNS as f64;
    }
    let recorded = memory("RssAnon")? - before;
    verify(session.stop()?.space(), job.spans, 8)?;
    Ok(measurements([("ns", each), ("system calls ns", calls), ("bytes a span", recorded / job.spans as f64)]))
}

/// What a step asks at its start, and again at its end.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_the_kernel() {
    let (mut time, mut usage) = (std::mem::MaybeUninit::uninit(), std::mem::MaybeUninit::uninit());
    // SAFETY: each pointer is to room for the structure that the call fills in.
    black_box(unsafe {
        (
            libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, time.as_mut_ptr()),
            libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr()),
        )
    });
}

/// Elsewhere a step asks nothing.
#[cfg(not(target_os = "linux"))]
fn ask_the_kernel() {
    black_box(());
}
