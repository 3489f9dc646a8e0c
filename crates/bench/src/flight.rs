//! Long runs of the flight recorder, with snapshots that are checked all along.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tracewright::{Profile, instant, trace_me};

use crate::measure::{Job, Measurements, measurements, memory, millis_since, nanos_each, two_clock_reads};
use crate::ring::start;

const NAMES: [&str; 3] = ["request", "layer", "matmul"];
const SPANS_IN_A_REQUEST: u64 = 1 + 9 * (1 + 110);
const PAUSE: Duration = Duration::from_millis(200);

fn request(_: u64) {
    let _request = trace_me!("request");
    for _ in 0..9 {
        let _layer = trace_me!("layer");
        (0..110).for_each(|_| drop(trace_me!("matmul")));
    }
}

pub fn one_thread(job: &Job<'_>) -> Result<Measurements> {
    endure(job, |requests| nanos_each(requests, request))
}

/// A thread for each request, eight at a time. Its chunks stay small, and its time includes starting it.
pub fn short_threads(job: &Job<'_>) -> Result<Measurements> {
    endure(job, |requests| {
        let wave = |index| thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(move || request(index)))));
        nanos_each(requests / 8, wave) / 8.0
    })
}

/// `serve` records so many requests without a pause, while this thread takes snapshots and checks each.
fn endure(job: &Job<'_>, serve: fn(u64) -> f64) -> Result<Measurements> {
    let (before, recorder) = (memory("VmRSS")?, start(job)?);
    instant!("quiet");
    let requests = job.spans / SPANS_IN_A_REQUEST;
    let writer = thread::spawn(move || serve(requests) / SPANS_IN_A_REQUEST as f64);
    let (mut resident, mut snapshot_ms) = (Vec::new(), 0.0);
    while !writer.is_finished() {
        thread::sleep(PAUSE);
        let (taking, snapshot) = (Instant::now(), recorder.snapshot()?);
        snapshot_ms += millis_since(taking);
        check(&snapshot)?;
        drop(snapshot);
        resident.push((memory("VmRSS")? - before) / f64::from(1 << 20));
    }
    let each = writer.join().ok().context("the writer panicked")?;
    let last = recorder.snapshot()?;
    ensure!(check(&last)? + last.overwritten_events() == job.spans + 1, "some spans are neither kept nor overwritten");

    let tenths: Vec<_> = resident
        .chunks_exact((resident.len() / 10).max(1))
        .map(|tenth| tenth.iter().sum::<f64>() / tenth.len() as f64)
        .collect();
    ensure!(tenths.len() >= 10, "only {} snapshots were taken", resident.len());
    Ok(measurements([
        ("ns", each),
        ("floor ns", two_clock_reads(job.spans / 100)),
        ("snapshots, all well nested", resident.len() as f64),
        ("snapshot ms", snapshot_ms / resident.len() as f64),
        ("resident MiB, first tenth", tenths[0]),
        ("resident MiB, second tenth", tenths[1]),
        ("resident MiB, last tenth", tenths[tenths.len() - 1]),
        ("resident MiB, peak", (memory("VmHWM")? - before) / f64::from(1 << 20)),
    ]))
}

/// Each span is inside one of the name before its own, and the quiet thread's event is there. Returns the events.
fn check(snapshot: &Profile) -> Result<u64> {
    let (mut events, mut has_quiet) = (0, false);
    for line in snapshot.space().planes()[0].lines() {
        ensure!(!line.is_sibling(), "spans overlap without nesting");
        let mut ends = Vec::new();
        for event in line.events() {
            events += 1;
            let Some(depth) = NAMES.iter().position(|&name| name == event.name()) else {
                has_quiet = true;
                continue;
            };
            let (start, end) = (event.offset_ps(), event.offset_ps() + event.duration_ps());
            ensure!(depth <= ends.len(), "a {} has no parent", event.name());
            let follows_sibling = ends.drain(depth..).all(|before| before <= start);
            ensure!(
                follows_sibling && ends.last().is_none_or(|&parent| end <= parent),
                "a {} is out of place",
                event.name()
            );
            ends.push(end);
        }
    }
    ensure!(has_quiet && snapshot.lost_events() == 0, "events are missing");
    Ok(events)
}
