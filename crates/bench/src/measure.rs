//! The loop that every contender is timed in, and the floor.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};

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

/// The CPU time that the thread or the process has used.
pub fn cpu_nanos(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// Times `count` spans, with the floor just before and just after them, since the machine's speed drifts. The
/// process's CPU time shows what other threads did for this one.
pub fn beside_floor(count: u64, span: impl FnMut(u64)) -> Measurements {
    const FLOOR_READS: u64 = 500_000;
    let cpu = || [ClockId::ThreadCPUTime, ClockId::ProcessCPUTime].map(cpu_nanos);
    let floor_before = two_clock_reads(FLOOR_READS);
    let (cpu_before, each, cpu_after) = (cpu(), nanos_each(count, span), cpu());
    measurements([
        ("ns", each),
        ("floor ns", (floor_before + two_clock_reads(FLOOR_READS)) / 2.0),
        ("thread's CPU ns", (cpu_after[0] - cpu_before[0]) / count as f64),
        ("process's CPU ns", (cpu_after[1] - cpu_before[1]) / count as f64),
    ])
}

/// Confines this thread, and those that it starts from now on, to the core that it is on.
#[cfg(target_os = "linux")]
pub fn use_one_core() -> Result<()> {
    let mut cores = rustix::thread::CpuSet::new();
    cores.set(rustix::thread::sched_getcpu());
    Ok(rustix::thread::sched_setaffinity(None, &cores)?)
}

#[cfg(not(target_os = "linux"))]
pub fn use_one_core() -> Result<()> {
    anyhow::bail!("the benchmark needs Linux to confine a thread to one core")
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
