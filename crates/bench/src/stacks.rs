//! What sampling stacks at 199 Hz costs one busy thread, and the process.
//!
//! Half a percent is far below the machine's drift, so it is not read off a total time. The thread reads the clock in a
//! loop, and adds up the gaps in which something else had its CPU. It blocks the sampler's signal in every other
//! short turn, and the difference between the turns' gaps is the signals' cost. The sampler's own CPU time is added to
//! that.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::time::ClockId;
use tracewright::analysis::summary::SummaryOptions;
use tracewright::{FlightRecorder, Summary, trace_me};

use crate::measure::{Job, Measurements, cpu_nanos, measurements};

const HZ: u32 = 199;
/// The sampler reads the program's symbols, and looks for new threads more often, for this long after its start.
const SETTLING: Duration = Duration::from_secs(1);
const STEADY: Duration = Duration::from_secs(2);
const TURN: Duration = Duration::from_millis(50);
const PAIRS_OF_TURNS: u32 = 60;
/// A shorter gap is the loop itself. A longer one is the scheduler's or the hypervisor's, and would drown the rest.
const GAPS: std::ops::Range<Duration> = Duration::from_nanos(400)..Duration::from_micros(200);
/// With 256 bytes for each frame, the stack is like a model's.
const DEPTH: u32 = 40;

pub fn cost(_: &Job<'_>) -> Result<Measurements> {
    let recorder = FlightRecorder::builder().vitals(false).counter_tracks(None).sample_hz(HZ).start()?;
    let span = trace_me!("spin");
    let [(_, at_start), (_, steady)] = [SETTLING, STEADY].map(|time| spin(DEPTH, time));
    drop(span);
    verify(&recorder)?;
    let gaps_with_signal = |how| {
        change_signal_mask(how);
        spin(DEPTH, TURN).0
    };
    let in_signals: f64 =
        (0..PAIRS_OF_TURNS).map(|_| gaps_with_signal(libc::SIG_UNBLOCK) - gaps_with_signal(libc::SIG_BLOCK)).sum();
    let signals = 100.0 * in_signals / (TURN * PAIRS_OF_TURNS).as_secs_f64();
    let sampler = 100.0 * steady / STEADY.as_secs_f64();
    Ok(measurements([
        ("signals, %", signals),
        ("sampler's thread, %", sampler),
        ("all, %", signals + sampler),
        ("sampler's first second, ms", 1000.0 * at_start),
    ]))
}

#[allow(unsafe_code)]
fn change_signal_mask(how: i32) {
    // SAFETY: a set is plain data, and each pointer is to one or is null.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGURG);
        libc::pthread_sigmask(how, &set, std::ptr::null_mut());
    }
}

/// Returns the seconds in gaps, and those of the other threads' CPU time.
#[inline(never)]
fn spin(depth: u32, time: Duration) -> (f64, f64) {
    if depth > 0 {
        let frame = black_box([0_u8; 256]);
        return (spin(depth - 1, time), black_box(frame)).0;
    }
    let elsewhere = || (cpu_nanos(ClockId::ProcessCPUTime) - cpu_nanos(ClockId::ThreadCPUTime)) / 1e9;
    let (before, start) = (elsewhere(), Instant::now());
    let (mut last, mut in_gaps) = (start, Duration::ZERO);
    while last - start < time {
        let now = Instant::now();
        in_gaps += Some(now - last).filter(|gap| GAPS.contains(gap)).unwrap_or_default();
        last = now;
    }
    (in_gaps.as_secs_f64(), elsewhere() - before)
}

fn verify(recorder: &FlightRecorder) -> Result<()> {
    let mut options = SummaryOptions::default();
    options.inside = Some("spin".into());
    let inside = Summary::with_options(recorder.snapshot()?.space(), &options)?.inside.context("no samples")?;
    let due = f64::from(HZ) * (SETTLING + STEADY).as_secs_f64();
    ensure!(inside.samples as f64 > 0.8 * due && inside.cut_share < 0.01, "{inside:?}");
    Ok(())
}
