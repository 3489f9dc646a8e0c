//! What tracing costs a launch, and whether that or the memory grows.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use tracewright::{FlightRecorder, Session};
use tracewright_cuda_check::bare;
use tracewright_cupti::internal::cupti;
use tracewright_process::internal::{CpuClock, cpu_time, page_bytes};

use crate::Options;
use crate::gpu::{Gpu, Handle};
use crate::timeline::{layer, work_in};

/// The host waits after so many launches, so that none finds the GPU's queue full.
const BURST: usize = 200;
const BURSTS_IN_A_TURN: usize = 200;
const TURNS: usize = 10;
/// CUPTI's kinds of record for calls of the driver and of the runtime, which PyTorch's profiler asks for.
const API_RECORDS: [u32; 2] = [4, 5];

/// The mean time of a launch on its own thread. The waits between bursts are left out.
pub fn nanos_of_a_launch(gpu: &Gpu, stream: Handle, bursts: usize) -> Result<f64> {
    let mut total = Duration::ZERO;
    for _ in 0..bursts {
        let began = Instant::now();
        (0..BURST).try_for_each(|_| gpu.launch_nothing(stream))?;
        total += began.elapsed();
        gpu.wait_for(stream)?;
    }
    Ok(total.as_nanos() as f64 / (bursts * BURST) as f64)
}

pub fn resident_mib() -> Result<f64> {
    let pages: usize = fs::read_to_string("/proc/self/statm")?.split(' ').nth(1).context("no figure")?.parse()?;
    Ok((pages * page_bytes()) as f64 / f64::from(1 << 20))
}

/// For each turn, the nanoseconds of a launch on its own thread, and those of CPU time on all other threads.
#[derive(Default)]
struct Turns([Vec<f64>; 2]);

impl Turns {
    fn take(&mut self, gpu: &Gpu, stream: Handle) -> Result<()> {
        let elsewhere = || Some(cpu_time(CpuClock::Process)?.as_secs_f64() - cpu_time(CpuClock::Own)?.as_secs_f64());
        let before = elsewhere().context("no CPU clock")?;
        self.0[0].push(nanos_of_a_launch(gpu, stream, BURSTS_IN_A_TURN)?);
        // The last records are read meanwhile.
        thread::sleep(Duration::from_millis(120));
        let seconds = elsewhere().context("no CPU clock")? - before;
        self.0[1].push(seconds * 1e9 / (BURST * BURSTS_IN_A_TURN) as f64);
        Ok(())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Once CUPTI has been used, a launch never again costs as little, so the turns without it all come first.
pub fn of_a_launch(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let stream = gpu.new_stream()?;
    let mut all: [Turns; 6] = Default::default();
    let [off, least, traced, annotated, stopped, with_api_records] = &mut all;
    (0..TURNS).try_for_each(|_| off.take(&gpu, stream))?;
    for _ in 0..TURNS {
        let tracer = bare::Tracer::start(false)?;
        least.take(&gpu, stream)?;
        tracer.stop();
        for (turns, is_annotated) in [(&mut *traced, false), (&mut *annotated, true)] {
            let session = Session::builder().cuda(true).vitals(false).start()?;
            let layers = is_annotated.then(|| [0, 1, 2].map(layer));
            turns.take(&gpu, stream)?;
            drop(layers);
            let profile = session.stop()?;
            ensure!(work_in(profile.space()).len() == BURST * BURSTS_IN_A_TURN, "{:?}", profile.warnings());
        }
        stopped.take(&gpu, stream)?;
    }
    let tracer = bare::Tracer::start(false)?;
    API_RECORDS.into_iter().try_for_each(|kind| cupti()?.enable(kind))?;
    (0..TURNS).try_for_each(|_| with_api_records.take(&gpu, stream))?;
    tracer.stop();

    let names = ["off", "CUPTI alone", "traced", "traced, 3 annotations", "stopped", "CUPTI with API records"];
    let medians = all.map(|turns| turns.0.map(median));
    let mut table = String::from("ns for each launch, on its own thread and on the others");
    for (name, [own, others]) in names.into_iter().zip(medians) {
        table += &format!("\n    {name:<24}{own:>6.0}{:>6.0}", others.max(0.0));
    }
    let [least, traced, annotated] = [1, 2, 3].map(|index| medians[index][0] + medians[index][1]);
    Ok(table
        + &format!("\n    ours, beyond CUPTI alone: {:.0}, and {:.0} annotated", traced - least, annotated - least))
}

/// The ring is full within seconds, so the first fifth of the time is left out.
pub fn growth(options: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let (stream, recorder) = (gpu.new_stream()?, FlightRecorder::builder().cuda(true).start()?);
    let (mut fifths, mut launches) = (Vec::new(), 0);
    for _ in 0..5 {
        let (began, mut turns) = (Instant::now(), Vec::new());
        while began.elapsed() < Duration::from_secs(options.growth_seconds) / 5 {
            // No two layers have the same name, which is the worst for the tables of texts.
            let _layer = layer(launches);
            turns.push(nanos_of_a_launch(&gpu, stream, 1)?);
            launches += BURST as u64;
        }
        fifths.push((median(turns), resident_mib()?));
    }
    let ((early_nanos, early_mib), (late_nanos, late_mib)) = (fifths[1], fifths[4]);
    let snapshot = recorder.snapshot()?;
    let figures = format!(
        "over {} s and {launches} launches, a launch goes from {early_nanos:.0} to {late_nanos:.0} ns and memory from \
         {early_mib:.0} to {late_mib:.0} MiB, with {} lost",
        options.growth_seconds,
        snapshot.lost_events()
    );
    ensure!(late_nanos < 1.25 * early_nanos && late_mib < early_mib + 16.0 && snapshot.lost_events() == 0, "{figures}");
    Ok(figures)
}
