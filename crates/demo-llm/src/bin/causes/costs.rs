//! What recording costs the server, and what sampling vitals costs any process.

use std::sync::RwLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use tracewright::FlightRecorder;

use crate::server::Server;

const CLIENTS: usize = 4;
const ANSWER_TOKENS: usize = 8;
const SAMPLING_TIME: Duration = Duration::from_secs(10);

/// Serves the same requests in pairs, once with the recorder and once without, taking turns to go first.
pub fn of_recording(server: &Server, pairs: u32) -> Result<()> {
    let tokens_a_second = |is_recorded: bool| -> Result<f64> {
        server.record(is_recorded.then_some(Duration::from_secs(3600)))?;
        let began = Instant::now();
        let tokens = thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| server.generate(1, ANSWER_TOKENS))).collect();
            clients.into_iter().map(|client| Ok(client.join().expect("no panic")?.tokens)).sum::<Result<usize>>()
        })?;
        Ok(tokens as f64 / began.elapsed().as_secs_f64())
    };
    let (count, mut unrecorded, mut losses) = (f64::from(pairs), 0.0, Vec::new());
    for pair in 0..pairs {
        let is_recorded_first = pair % 2 == 0;
        let (first, second) = (tokens_a_second(is_recorded_first)?, tokens_a_second(!is_recorded_first)?);
        let (with, without) = if is_recorded_first { (first, second) } else { (second, first) };
        unrecorded += without / count;
        losses.push(without - with);
    }
    let mean = losses.iter().sum::<f64>() / count;
    let variance = losses.iter().map(|loss| (loss - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let [cost, margin] = [mean, 1.96 * (variance / count).sqrt()].map(|tokens| 100.0 * tokens / unrecorded);
    println!(
        "recording costs {cost:+.2}% ± {margin:.2}% of {unrecorded:.1} tokens a second (95%, {pairs} pairs; target: \
         at most 0.5%, or within the noise)"
    );
    Ok(())
}

/// Runs a flight recorder in this process, and reads the CPU time of its sampler's thread.
pub fn of_vitals() -> Result<()> {
    println!("\n| idle threads | busy threads | vitals, % of a CPU (target: at most 0.5) | ms between samples |");
    println!("|--:|--:|--:|--:|");
    for (idle, busy) in [(0, 0), (0, 2), (500, 0), (500, 2), (484, 16)] {
        let gate = RwLock::new(());
        let (share, period) = thread::scope(|scope| {
            let _closed = gate.write();
            (0..idle).for_each(|_| drop(scope.spawn(|| drop(gate.read()))));
            (0..busy).for_each(|_| drop(scope.spawn(|| while gate.try_read().is_err() {})));
            sample()
        })?;
        println!("| {idle} | {busy} | {:.2} | {:.1} |", 100.0 * share, 1e3 * period.as_secs_f64());
    }
    Ok(())
}

/// The sampler's share of one CPU, its start included, and the mean time between the process's samples.
fn sample() -> Result<(f64, Duration)> {
    let (began, recorder) = (Instant::now(), FlightRecorder::builder().counter_tracks(None).start()?);
    thread::sleep(SAMPLING_TIME);
    let mut threads = fs::read_dir("/proc/self/task")?.flatten().map(|entry| entry.path());
    let is_sampler =
        |thread: &std::path::PathBuf| fs::read(thread.join("comm")).is_ok_and(|name| name == b"samplers\n");
    let schedstat = fs::read_to_string(threads.find(is_sampler).context("no sampler")?.join("schedstat"))?;
    let cpu_time = Duration::from_nanos(schedstat.split(' ').next().unwrap_or_default().parse()?);
    let (elapsed, vitals) = (began.elapsed(), recorder.snapshot()?.summary().vitals);
    let samples = vitals.iter().find(|vital| vital.name == "vitals/cpu").context("no samples")?.samples;
    Ok((cpu_time.div_duration_f64(elapsed), elapsed / u32::try_from(samples)?))
}
