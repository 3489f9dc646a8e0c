//! The loop that every contender is timed in, and the floor.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The string of the case with arguments: 15 bytes.
pub const TEXT: &str = "encoder.layer.3";

pub struct Job<'a> {
    pub spans: u64,
    pub scratch: &'a Path,
}

/// By name, which ends in the unit.
pub type Measurements = BTreeMap<String, f64>;

pub fn measurements<const N: usize>(values: [(&str, f64); N]) -> Measurements {
    values.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// What a contender prints as JSON.
pub fn reported(contender: &mut Command) -> Result<Measurements> {
    let output = contender.output()?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The mean over one whole run, page faults and all.
#[inline(never)]
pub fn nanos_each(count: u64, mut body: impl FnMut(u64)) -> f64 {
    let start = Instant::now();
    for index in 0..count {
        body(black_box(index));
    }
    start.elapsed().as_nanos() as f64 / count as f64
}

pub fn mean_over_threads(count: usize, measure: impl Fn() -> f64 + Sync) -> f64 {
    let together = Barrier::new(count);
    let run = || {
        together.wait();
        measure()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(run)).collect();
        threads.into_iter().map(|thread| thread.join().expect("a timed thread panicked")).sum::<f64>() / count as f64
    })
}

pub fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

/// A field of Linux's `/proc/self/status`, in bytes.
pub fn memory(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").context("the benchmark needs Linux's /proc")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    Ok(value.with_context(|| format!("no {field} in /proc/self/status"))?.trim().parse::<f64>()? * 1024.0)
}

pub fn floor(job: &Job<'_>) -> Result<Measurements> {
    Ok(measurements([("ns", two_clock_reads(job.spans))]))
}

pub fn two_clock_reads(count: u64) -> f64 {
    nanos_each(count, |_| {
        black_box((raw_clock(), raw_clock()));
    })
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn raw_clock() -> u64 {
    // SAFETY: every x86-64 CPU has `rdtsc`, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
#[allow(unsafe_code)]
fn raw_clock() -> u64 {
    let ticks;
    // SAFETY: Linux lets user code read the virtual counter, which touches no memory.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
    ticks
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn raw_clock() -> Instant {
    Instant::now()
}
